//! Bugs and orders that a search must reach.

use std::cell::Cell;
use std::rc::Rc;

use microtick::time::{Instant, set_timeout, sleep};
use microtick::{
    EventLoop, Explorer, Handle, JoinHandle, explore, set_immediate, spawn, yield_now,
};
use microtick_tests::ms;

use crate::{failure, outcomes};

/// Types three keys, `pause` ms apart, into a search box whose server takes 50 ms.
async fn search_box(pause: u64, cancels_stale: bool) {
    let shown = Rc::new(Cell::new(""));
    let mut request: Option<JoinHandle<()>> = None;
    for query in ["r", "ru", "rus"] {
        if let Some(stale) = request.take().filter(|_| cancels_stale) {
            stale.abort();
        }
        let shown = shown.clone();
        request = Some(spawn(async move {
            sleep(ms(50)).await;
            shown.set(query);
        }));
        sleep(ms(pause)).await;
    }
    sleep(ms(60_000)).await;
    assert_eq!(shown.get(), "rus", "a stale result is shown");
}

#[test]
fn the_stale_result_hides_from_an_exact_clock() {
    let event_loop = EventLoop::builder().virtual_time().build().unwrap();
    event_loop.block_on(search_box(30, false));
}

#[test]
fn the_stale_result_is_found_within_a_hundred_runs() {
    for pause in 1..100 {
        let message = failure(|| explore(100, || search_box(pause, false)));
        assert!(message.contains("a stale result is shown"), "{message}");
    }
}

#[test]
fn the_mended_search_box_passes_ten_thousand_runs() {
    explore(10_000, || search_box(30, true));
}

#[test]
fn a_wider_race_needs_more_lateness() {
    explore(100, || search_box(500, false));
    let explorer = Explorer::new().max_lateness(ms(2000));
    let message = failure(|| explorer.run(|| search_box(500, false)));
    assert!(message.contains("a stale result is shown"), "{message}");
}

#[microtick::test(explore)]
#[should_panic = "a stale result is shown"]
async fn the_explore_attribute_finds_the_stale_result() {
    search_box(30, false).await;
}

#[test]
fn a_timer_a_callback_and_a_post_come_in_all_six_orders() {
    let orders = outcomes(200, async || {
        let (sender, receiver) = std::sync::mpsc::channel();
        let note = |name| {
            let sender = sender.clone();
            move || sender.send(name).unwrap()
        };
        set_timeout(ms(0), note("timer"));
        set_immediate(note("callback"));
        Handle::current().post(note("post")).unwrap();
        sleep(ms(1000)).await;
        receiver.try_iter().collect::<Vec<_>>()
    });
    assert_eq!(orders.len(), 6, "{orders:?}");
}

#[cfg(unix)]
#[test]
fn two_ready_sockets_come_in_both_orders() {
    use std::io::Write;

    use futures::AsyncReadExt;
    use microtick::net::UnixStream;
    use microtick_tests::Log;

    let orders = outcomes(50, async || {
        let log = Log::new();
        let ends = [1, 2].map(|name| {
            let (reader, writer) = std::os::unix::net::UnixStream::pair().unwrap();
            let (mut reader, note) = (UnixStream::from_std(reader).unwrap(), log.pusher(name));
            let task = spawn(async move {
                reader.read_exact(&mut [0]).await.unwrap();
                note();
            });
            (task, writer)
        });
        yield_now().await;
        for (_, writer) in &ends {
            (&*writer).write_all(b"x").unwrap();
        }
        for (task, _writer) in ends {
            task.await.unwrap();
        }
        log.take()
    });
    assert_eq!(orders, [[1, 2], [2, 1]]);
}

#[test]
fn a_late_timer_fires_somewhere_in_a_chain_of_yields() {
    let lengths = outcomes(200, async || {
        let (has_fired, start) = (Rc::new(Cell::new(false)), Instant::now());
        let flag = has_fired.clone();
        set_timeout(ms(0), move || flag.set(true));
        let mut yields = 0;
        while !has_fired.get() {
            yield_now().await;
            yields += 1;
        }
        assert!(start.elapsed() <= ms(100));
        yields
    });
    assert!(lengths.len() > 10, "{lengths:?}");
}

/// A run lists the sources that it chooses among at each turn, so its allocations follow its work.
#[cfg(target_os = "linux")]
#[test]
fn the_work_of_a_run_grows_as_its_ready_sockets_do() {
    use microtick::net::UnixDatagram;
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let limit = getrlimit(Resource::Nofile);
    let current = limit.maximum;
    setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
    let [few, many] = [200, 800].map(|count| {
        let wait = |_| spawn(async { UnixDatagram::unbound()?.writable().await });
        let test = || async move {
            for task in Vec::from_iter((0..count).map(wait)) {
                task.await.unwrap().unwrap();
            }
        };
        allocation_counter::measure(|| explore(1, test)).bytes_total
    });
    assert!(many < 6 * few, "{few} bytes, and then {many}");
}
