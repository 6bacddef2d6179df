//! Replaying one run.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, fs, hint, thread};

use microtick::inspect::Recording;
use microtick::net::TcpStream;
use microtick::time::timeout;
use microtick::{Explorer, Failure, Report, sim, spawn_blocking};
use microtick_tests::{OnDrop, ms};
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::support::{assert_has, echo, exchange, output_with, simulator, stale_reply};

assert_impl_all!(Failure: Send, Sync, Unpin, Clone, std::error::Error);
assert_impl_all!(Report: Send, Sync, Unpin, Clone);
assert_impl_all!(Explorer: Send, Sync, Unpin, std::panic::UnwindSafe, std::panic::RefUnwindSafe);
assert_impl_all!(sim::Machine: Clone, Unpin);
assert_not_impl_any!(sim::Machine: Send, Sync);

fn trace_of(recording: &Recording) -> Vec<u8> {
    let mut trace = Vec::new();
    recording.write_trace(&mut trace).unwrap();
    trace
}

/// Fails if the store crashes at the wrong moment and a blocking job is slow.
async fn eventful() {
    let store = echo("store");
    microtick::spawn(async move {
        sim::any_moment(ms(50)).await;
        store.restart();
    });
    let request = async { exchange(&TcpStream::connect("store:7").await?, b"ping").await };
    let job = timeout(ms(10), spawn_blocking(thread::yield_now));
    let (reply, job) = futures::join!(request, job);
    assert!(reply.is_ok() || job.is_ok(), "planted");
}

#[test]
fn a_token_replays_the_same_trace_a_thousand_times_under_load() {
    // From one place, which a trace gives as that of the test's task.
    let fail = |explorer: Explorer| explorer.check(eventful).unwrap_err();
    let failure = fail(simulator().runs(10_000));
    assert_eq!(failure.deviations(), 2);
    let (token, trace) = (failure.token(), trace_of(failure.recording().unwrap()));
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let _stop = OnDrop::new(|| IS_DONE.store(true, Relaxed));
    thread::spawn(|| {
        while !IS_DONE.load(Relaxed) {
            hint::spin_loop();
        }
    });
    for _ in 0..1000 {
        let again = fail(simulator().replay(&token));
        assert_eq!(again.token(), token);
        assert!(trace_of(again.recording().unwrap()) == trace);
    }
}

#[test]
fn a_token_of_another_test_is_refused() {
    let first = async || assert!(sim::choose(3) == 0);
    let of_first = simulator().check(first).unwrap_err().token();
    let of_second = simulator().check(stale_reply).unwrap_err().token();
    let plain = simulator().check(async || panic!()).unwrap_err().token();
    let refusals = [
        simulator().replay(&of_first).check(stale_reply),
        simulator().replay(&of_second).check(first),
        simulator().replay(&of_second).check(eventful),
        simulator()
            .replay(&of_first)
            .check(async || _ = sim::choose(4)),
        Explorer::new().replay(&of_second).check(async || {}),
        simulator().replay(&format!("{plain}-1.1")).check(first),
    ];
    for refusal in refusals {
        assert_has(
            &refusal.unwrap_err().to_string(),
            &["refused", "another test"],
        );
    }
}

#[test]
fn a_damaged_token_is_refused() {
    let token = simulator().check(stale_reply).unwrap_err().token();
    let cuts = (0..token.len()).map(|length| &token[..length]);
    for damaged in cuts.chain(["7", "mt1-1.1-", "mt2-1.1", "mt1-é.1"]) {
        let refusal = simulator().replay(damaged).check(stale_reply);
        assert_has(&refusal.unwrap_err().to_string(), &["refused"]);
    }
}

#[test]
fn a_token_needs_no_settings_and_passes_once_the_assertion_holds() {
    let test = async |is_broken: bool| {
        let socket = crate::support::udp(1).await;
        socket.send_to(b"x", "127.0.0.1:1").await.unwrap();
        let is_lost = timeout(ms(9000), socket.recv(&mut [0])).await.is_err();
        assert!(!(is_lost && is_broken), "planted");
    };
    let failure = simulator().datagram_loss(true).check(|| test(true));
    let replay = simulator().replay(&failure.unwrap_err().token());
    let story = replay.check(|| test(true)).unwrap_err().to_string();
    assert_has(&story, &["planted", "was lost"]);
    let report = replay.check(|| test(false)).unwrap();
    assert_eq!((report.runs(), report.is_complete()), (1, false));
}

#[test]
#[ignore = "it fails, for another test to read"]
fn stale() {
    simulator().run(|| {
        println!("a run begins");
        stale_reply()
    });
}

#[test]
fn the_variables_replay_one_run_and_write_its_page() {
    let found = output_with("tokens::stale", &[]);
    assert_eq!(found.matches("panicked at").count(), 2, "{found}");
    let token = found.split("MICROTICK_REPLAY=").nth(1).unwrap();
    let token = token.lines().next().unwrap();

    let path = env::temp_dir().join(format!("microtick-page-{}.html", std::process::id()));
    let page = ("MICROTICK_PAGE", path.to_str().unwrap());
    let replayed = output_with("tokens::stale", &[("MICROTICK_REPLAY", token), page]);
    assert_eq!(replayed.matches("a run begins").count(), 1);
    assert_has(&replayed, &["a stale reply", token, page.1]);
    let page = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    assert_has(&page, &["<html", "store", "took 999.001ms"]);
}

#[test]
fn the_recording_has_machines_and_deviations() {
    let failure = simulator().check(stale_reply).unwrap_err();
    let recording = failure.recording().unwrap();
    let machines = recording.runs().iter().filter_map(|run| run.machine());
    let machines = std::collections::BTreeSet::from_iter(machines);
    assert_eq!(Vec::from_iter(machines), ["store", "test"]);
    let [mark] = recording.marks() else {
        panic!("{:?}", recording.marks());
    };
    assert!(mark.is_deviation() && mark.text().contains("took 999.001ms"));
    let trace = String::from_utf8(trace_of(recording)).unwrap();
    assert_has(&trace, &[r#""machine":"store""#, r#""deviation":true"#]);
}
