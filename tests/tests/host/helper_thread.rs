//! The helper thread's life, and who has the poller.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc;
use std::{panic, thread};

use microtick::host::{dispatch, pump};
use microtick::time::{Instant, set_timeout, sleep};
use microtick::{EventLoop, set_immediate, spawn};
use microtick_tests::{Log, OnDrop, ms, watchdog};

use crate::toolkit::{AMPLE, HOUR, Toolkit, hosted, spawn_reader};

#[test]
fn block_on_takes_the_poller_back_while_it_lasts() {
    watchdog(|| {
        let (event_loop, toolkit) = Toolkit::host(EventLoop::builder());
        let (reader, mut peer) = dispatch(spawn_reader);
        event_loop.block_on(async {
            sleep(ms(5)).await;
            peer.send();
            reader.await.unwrap();
        });
        toolkit.assert_not_woken();

        let (reader, mut peer) = event_loop.block_on(async { spawn_reader() });
        peer.send();
        toolkit.finish(&reader);
    });
}

#[test]
fn run_takes_the_poller_back_while_it_lasts() {
    watchdog(|| {
        let (event_loop, toolkit) = Toolkit::host(EventLoop::builder());
        let (reader, mut peer) = dispatch(spawn_reader);
        set_timeout(ms(5), move || peer.send());
        toolkit.sleep();
        event_loop.run();
        assert!(reader.is_finished());

        // The wake from before is still owed its pump.
        pump(AMPLE);
        toolkit.assert_not_woken();
        toolkit.finish(&spawn(sleep(ms(5))));
    });
}

/// Enough for a test to lose a race with the helper, if its outcome depends on one.
const ROUNDS: usize = 20;

#[test]
fn a_pump_that_nobody_asked_for_runs_the_io_that_is_ready() {
    for _ in 0..ROUNDS {
        hosted(|_| {
            let (reader, mut peer) = dispatch(spawn_reader);
            peer.send();
            pump(AMPLE);
            assert!(reader.is_finished());
        });
    }
}

#[test]
fn data_that_came_during_a_slow_handler_beats_its_timeout() {
    let wrappers: [fn(&mut dyn FnMut()); 2] = [|handler| dispatch(handler), |handler| handler()];
    for wrap in wrappers.repeat(ROUNDS) {
        hosted(move |toolkit| {
            let (reader, mut peer) = dispatch(spawn_reader);
            let log = Log::new();
            let sink = log.clone();
            let mut on_timeout = Some(move || sink.push(reader.is_finished()));
            wrap(&mut || {
                peer.send();
                set_timeout(ms(1), on_timeout.take().unwrap());
                // Busy, so that the helper may get no time.
                let stalled = Instant::now();
                while stalled.elapsed() < ms(2) {}
                set_immediate(|| {});
            });
            toolkit.answer();
            assert_eq!(log.take(), [true]);
        });
    }
}

#[test]
fn dropping_the_loop_drops_its_tasks_and_ends_the_helper() {
    thread_local!(static LAST_WORDS: Cell<Option<mpsc::Sender<()>>> = const { Cell::new(None) });
    watchdog(|| {
        let (woken, wakes) = mpsc::channel();
        let event_loop = EventLoop::builder().host(move || {
            LAST_WORDS.set(Some(woken.clone()));
            woken.send(()).unwrap();
        });
        let event_loop = event_loop.build().unwrap();
        let log = Log::new();
        let guard = OnDrop::new(log.pusher("dropped"));
        spawn(async move {
            let _guard = guard;
            sleep(HOUR).await;
        });
        wakes.recv().unwrap();
        pump(AMPLE);
        drop(event_loop);
        assert_eq!(log.take(), ["dropped"]);
        // The last sender was in a thread-local of the helper's.
        // Windows cannot wait for more than the end of the helper's work.
        #[cfg(windows)]
        assert_eq!(wakes.recv(), Err(mpsc::RecvError));
        assert_eq!(wakes.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    });
}

#[test]
fn a_loop_dropped_in_a_pump_goes_when_that_returns_and_wakes_no_more() {
    watchdog(|| {
        let (event_loop, toolkit) = Toolkit::host(EventLoop::builder());
        set_immediate(|| drop(event_loop));
        toolkit.answer();
        assert!(toolkit.is_dismissed());
        assert!(EventLoop::new().is_ok());
    });
}

#[test]
fn a_wake_that_panics_does_not_end_the_helper() {
    watchdog(|| {
        let (woken, wakes) = mpsc::channel();
        let event_loop = EventLoop::builder().host(move || {
            woken.send(()).unwrap();
            panic::resume_unwind(Box::new("a broken toolkit"));
        });
        let _event_loop = event_loop.build().unwrap();
        let runs = Rc::new(Cell::new(0));
        for expected in 1..=3 {
            let count = runs.clone();
            set_immediate(move || count.set(count.get() + 1));
            wakes.recv().unwrap();
            pump(AMPLE);
            assert_eq!(runs.get(), expected);
        }
    });
}

#[test]
fn a_thread_may_end_with_its_hosted_loop_in_a_thread_local() {
    thread_local!(static LOOP: Cell<Option<EventLoop>> = const { Cell::new(None) });
    watchdog(|| {
        let (alive, gone) = mpsc::channel::<()>();
        let thread = thread::spawn(|| {
            let event_loop = EventLoop::builder().host(move || _ = alive.send(()));
            LOOP.set(Some(event_loop.build().unwrap()));
            dispatch(|| spawn(sleep(HOUR)));
        });
        thread.join().unwrap();
        assert_eq!(gone.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    });
}
