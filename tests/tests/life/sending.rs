//! Sleeps, timeouts, intervals and yields on other threads and other loops.

use std::future::pending;
use std::sync::Arc;
use std::task::Waker;
use std::thread;
use std::time::Duration;

use futures::executor::block_on as without_loop;
use microtick::time::{Instant, Sleep, interval, set_timeout, sleep, timeout};
use microtick::{EventLoop, Priority, channel, set_immediate, yield_at, yield_now};
use microtick_tests::{Log, ms, panic_message, poll_with, virtual_loop, waker_fn, watchdog};

const HOUR: Duration = Duration::from_secs(3600);

/// A waker, and what tells whether anything still holds it.
fn counted_waker() -> (Waker, impl Fn() -> bool) {
    let token = Arc::new(());
    let weak = Arc::downgrade(&token);
    (waker_fn(move || _ = &token), move || {
        weak.strong_count() > 0
    })
}

/// Runs `f` on a thread with no loop, while this one's runs. It takes no `Handle`.
fn elsewhere<T: Send + 'static>(
    event_loop: &EventLoop,
    f: impl FnOnce() -> T + Send + 'static,
) -> T {
    let (sender, output) = channel::oneshot();
    thread::spawn(move || _ = sender.send(f()));
    event_loop.block_on(output).unwrap()
}

#[test]
fn a_sleep_takes_three_words() {
    assert_eq!(size_of::<Sleep>(), 24);
}

#[test]
fn a_drop_on_another_thread_frees_the_timer_and_the_macrotask() {
    watchdog(|| {
        let (event_loop, (waker, is_held)) = (EventLoop::new().unwrap(), counted_waker());
        let mut waits = (sleep(Duration::MAX), yield_at(Priority::Background));
        assert!(poll_with(&waker, &mut waits.0).is_pending());
        assert!(poll_with(&waker, &mut waits.1).is_pending());
        drop(waker);
        thread::spawn(|| drop(waits)).join().unwrap();
        assert!(is_held());
        // No background macrotask gets a turn meanwhile.
        event_loop.block_on(async { (yield_now().await, yield_now().await) });
        assert!(!is_held());
    });
}

#[test]
fn a_key_means_nothing_to_another_loop_that_has_the_same_one() {
    watchdog(|| {
        let _event_loop = EventLoop::new().unwrap();
        let mut waits = (sleep(HOUR), yield_now());
        assert!(poll_with(Waker::noop(), &mut waits.0).is_pending());
        assert!(poll_with(Waker::noop(), &mut waits.1).is_pending());
        let other = thread::spawn(|| {
            let (event_loop, log) = (virtual_loop(), Log::new());
            set_timeout(ms(1), log.pusher("timer"));
            set_immediate(log.pusher("immediate"));
            assert!(!waits.0.is_elapsed());
            drop(waits);
            event_loop.run();
            log.take()
        });
        assert_eq!(other.join().unwrap(), ["immediate", "timer"]);
    });
}

#[test]
fn another_loop_takes_them_over_and_the_first_keeps_nothing() {
    watchdog(|| {
        let (first, (waker, is_held)) = (virtual_loop(), counted_waker());
        let (mut nap, mut pause, start) = (sleep(HOUR), yield_now(), Instant::now());
        assert!(poll_with(&waker, &mut nap).is_pending());
        assert!(poll_with(&waker, &mut pause).is_pending());
        drop(waker);
        let second = thread::spawn(move || {
            let (event_loop, log) = (virtual_loop(), Log::new());
            event_loop.block_on(async {
                set_immediate(log.pusher("ahead of the yield"));
                pause.await;
                assert_eq!(log.take().len(), 1);
                nap.await;
                Instant::now()
            })
        });
        assert_eq!(second.join().unwrap(), start + HOUR);
        first.block_on(yield_now());
        assert!(!is_held());
    });
}

#[test]
fn on_a_thread_with_no_loop_the_one_that_made_them_keeps_the_time() {
    watchdog(|| {
        let (event_loop, start) = (EventLoop::new().unwrap(), Instant::now());
        let (mut nap, mut ticks, pause) = (sleep(ms(2)), interval(ms(3)), yield_now());
        let limit = timeout(ms(1), pending::<()>());
        assert!(poll_with(Waker::noop(), &mut nap).is_pending());
        let work = async move {
            (&mut nap).await;
            assert!(nap.is_elapsed() && start.elapsed() >= ms(2));
            nap.reset(start + ms(5));
            nap.await;
            assert!(start.elapsed() >= ms(5));
            for _ in 0..3 {
                assert!(ticks.tick().await <= Instant::now());
            }
            assert!(start.elapsed() >= ms(9));
            pause.await;
            limit.await
        };
        assert!(elsewhere(&event_loop, || without_loop(work)).is_err());
    });
}

#[test]
fn a_sleep_that_is_dropped_on_a_thread_with_no_loop_leaves_no_task() {
    watchdog(|| {
        let (event_loop, mut nap) = (EventLoop::new().unwrap(), sleep(HOUR));
        let nap = elsewhere(&event_loop, move || {
            (poll_with(Waker::noop(), &mut nap), nap).1
        });
        event_loop.block_on(yield_now());
        thread::spawn(|| drop(nap)).join().unwrap();
        event_loop.run();
    });
}

#[test]
fn a_reset_on_another_thread_reaches_the_task_that_waits() {
    watchdog(|| {
        let event_loop = EventLoop::new().unwrap();
        for is_polled_there in [false, true] {
            let (sender, mut wakes) = channel::unbounded();
            let (waker, mut nap) = (waker_fn(move || _ = sender.try_send(())), sleep(HOUR));
            assert!(poll_with(&waker, &mut nap).is_pending());
            let nap = elsewhere(&event_loop, move || {
                assert!(!is_polled_there || poll_with(&waker, &mut nap).is_pending());
                nap.reset(Instant::now());
                nap
            });
            event_loop.block_on(async { (wakes.recv().await.unwrap(), nap.await) });
        }
    });
}

#[test]
fn a_sleep_whose_loop_goes_says_that_it_needs_one() {
    watchdog(|| {
        let (event_loop, mut nap) = (EventLoop::new().unwrap(), sleep(HOUR));
        let nap = elsewhere(&event_loop, move || {
            (poll_with(Waker::noop(), &mut nap), nap).1
        });
        let waiter = thread::spawn(|| panic_message(|| without_loop(nap)));
        drop(event_loop);
        assert!(waiter.join().unwrap().contains("needs an event loop"));
    });
}
