//! What outlives its loop is harmless.

use std::future::pending;
use std::sync::{Barrier, mpsc};
use std::thread;

use futures::poll;
use microtick::time::{interval, set_timeout, sleep};
use microtick::{EventLoop, Priority, block_on, set_immediate, spawn, with_priority, yield_now};
use microtick_tests::{Log, OnDrop, current_waker, ms, virtual_loop, watchdog};

#[test]
fn a_join_handle_reports_cancelled_or_keeps_its_output() {
    let (unfinished, finished) = block_on(async { (spawn(pending::<()>()), spawn(async { 7 })) });
    unfinished.abort();
    assert!(block_on(unfinished).unwrap_err().is_cancelled());
    assert_eq!(block_on(finished).unwrap(), 7);
}

#[test]
fn an_id_does_nothing_with_no_loop_or_in_the_next() {
    let (timer, callback) = block_on(async { (set_timeout(ms(1), || {}), set_immediate(|| {})) });
    let use_ids = || {
        timer.unref();
        timer.cancel();
        callback.cancel();
    };
    use_ids();
    let (event_loop, log) = (virtual_loop(), Log::new());
    set_timeout(ms(1), log.pusher("timer"));
    set_immediate(log.pusher("callback"));
    use_ids();
    event_loop.run();
    assert_eq!(log.take(), ["callback", "timer"]);
}

#[test]
fn a_wait_registers_afresh_with_the_loop_that_next_polls_it() {
    watchdog(|| {
        let start = std::time::Instant::now();
        let mut waits = Box::pin(async {
            let mut ticks = interval(ms(5));
            let relayed = with_priority(Priority::Background, sleep(ms(5)));
            futures::join!(sleep(ms(20)), yield_now(), ticks.tick(), relayed);
        });
        block_on(async { assert!(poll!(&mut waits).is_pending()) });
        block_on(waits);
        assert!(start.elapsed() >= ms(20));
    });
}

#[test]
fn a_handle_hands_its_closure_back() {
    let handle = EventLoop::new().unwrap().handle();
    let _successor = EventLoop::new().unwrap();
    let (sender, receiver) = mpsc::channel();
    let refused = handle.post(move || sender.send(7).unwrap()).unwrap_err();
    assert!(refused.is_closed() && !refused.is_full());
    refused.into_inner()();
    assert_eq!(receiver.try_recv(), Ok(7));
}

#[test]
fn wakers_may_race_the_loop_s_drop() {
    watchdog(|| {
        for _ in 0..200 {
            let (event_loop, log) = (virtual_loop(), Log::new());
            let (dropped_on, wakers) = (log.clone(), Log::new());
            let found = wakers.clone();
            spawn(async move {
                let _guard = OnDrop::new(|| dropped_on.push(thread::current().id()));
                found.push(current_waker().await);
                pending::<()>().await;
            });
            event_loop.block_on(yield_now());
            let (waker, start) = (wakers.take().remove(0), Barrier::new(2));
            thread::scope(|scope| {
                scope.spawn(|| {
                    start.wait();
                    for copy in std::iter::repeat_n(waker, 50) {
                        copy.wake();
                    }
                });
                start.wait();
                drop(event_loop);
            });
            assert_eq!(log.take(), [thread::current().id()]);
        }
    });
}
