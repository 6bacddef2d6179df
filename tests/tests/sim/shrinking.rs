//! A failure keeps only the deviations that it needs, and tells of them.

use std::cell::Cell;

use microtick::net::TcpStream;
use microtick::time::{set_timeout, sleep, timeout};
use microtick::{Explorer, sim, spawn_named};
use microtick_tests::{Log, ms};

use crate::support::{assert_has, echo, exchange, simulator, stale_reply, story};

#[test]
fn the_story_has_the_panic_the_deviation_and_the_token() {
    for explorer in [simulator(), simulator().exhaustive(2)] {
        let failure = explorer.check(stale_reply).unwrap_err();
        assert_eq!(failure.deviations(), 1);
        let replay = format!("replay it with MICROTICK_REPLAY={}", failure.token());
        let parts = [
            "1 deviation: a stale reply",
            "store",
            "to port 7",
            "took 999.001ms",
        ];
        assert_has(&failure.to_string(), &parts);
        assert_has(&failure.to_string(), &["sim/support.rs", &replay]);
    }
}

#[test]
fn a_deviation_names_its_task_machine_and_time() {
    let story = story(simulator().exhaustive(1), async || {
        let worker = sim::machine("worker", || async {});
        let pick = async {
            sleep(ms(30)).await;
            assert!(sim::choose(3) != 2, "planted");
        };
        let task = worker.spawn(async { spawn_named("picker", pick).await });
        task.await.unwrap().unwrap();
    });
    let parts = ["at 30ms, `choose(3)`", "gave 2", "\"picker\"", "on worker"];
    assert_has(&story, &parts);
}

#[test]
fn needless_deviations_before_and_between_are_left_out() {
    let most = Cell::new(0);
    let test = || async {
        echo("store");
        let stream = TcpStream::connect("store:7").await.unwrap();
        let (mut noise, mut delays) = (0, 0);
        for _ in 0..4 {
            noise += sim::choose(2);
            // Going on would only lengthen the search for a failure with fewer deviations.
            if sim::choose(2) == 0 {
                return;
            }
            // Its deviations change how many turns, reads and writes come before the next choice.
            let start = microtick::time::Instant::now();
            exchange(&stream, b"some noise").await.unwrap();
            delays += u32::from(start.elapsed() > ms(2));
        }
        most.set(most.get().max(noise.min(delays)));
        panic!("planted");
    };
    for seed in 0..4 {
        let search = simulator().first_seed(seed << 32).runs(100_000);
        assert_eq!(search.check(test).unwrap_err().deviations(), 4);
    }
    assert!(most.get() > 0, "there was nothing to leave out");
}

#[test]
fn delays_that_only_add_up_become_one() {
    let failure = simulator().runs(1000).check(|| async {
        echo("store");
        let stream = TcpStream::connect("store:7").await.unwrap();
        let requests = async {
            for _ in 0..20 {
                exchange(&stream, b"?").await.unwrap();
            }
        };
        timeout(ms(5020), requests).await.unwrap();
    });
    assert_eq!(failure.unwrap_err().deviations(), 1);
}

#[test]
fn a_failure_that_needs_two_delays_keeps_both() {
    let test = || async {
        echo("store");
        let mut timeouts = 0;
        for _ in 0..2 {
            let request = async { exchange(&TcpStream::connect("store:7").await?, b"?").await };
            timeouts += u32::from(timeout(ms(100), request).await.is_err());
        }
        assert!(timeouts < 2);
    };
    assert!(simulator().exhaustive(1).check(test).is_ok());
    for explorer in [simulator().runs(1000), simulator().exhaustive(3)] {
        assert_eq!(explorer.check(test).unwrap_err().deviations(), 2);
    }
}

#[test]
fn a_search_that_simulates_nothing_shrinks_its_failure() {
    let test = || async {
        let log = Log::new();
        for number in 0..50 {
            set_timeout(ms(number * 10), log.pusher(number));
        }
        sleep(ms(1000)).await;
        let order = log.take();
        let place = |number| order.iter().position(|&it| it == number);
        assert!(place(30) < place(33), "planted");
    };
    let failure = Explorer::new().check(test).unwrap_err();
    assert_eq!(failure.deviations(), 1);
    let parts = ["MICROTICK_SEED=", "a timer for 300ms was 30.001ms late"];
    assert_has(&failure.to_string(), &parts);
    let replayed = Explorer::new().replay(&failure.token()).check(test);
    assert_has(&replayed.unwrap_err().to_string(), &["planted"]);
}

#[test]
fn a_story_stays_short_whatever_happened() {
    let story = story(simulator().exhaustive(0), async || {
        let machine = echo("store");
        (0..100).for_each(|_| machine.restart());
        panic!("{}", "a long message\n".repeat(100));
    });
    let parts = ["no deviation", "store crashed", "store restarted", "more"];
    assert_has(&story, &parts);
}
