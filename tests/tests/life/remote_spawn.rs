//! `Handle::spawn`: a local future, started and awaited from another thread.

use std::future::pending;
use std::rc::Rc;
use std::thread;

use futures::channel::oneshot;
use microtick::time::sleep;
use microtick::{Diagnostic, EventLoop, Handle, RemoteJoinHandle, block_on, yield_now};
use microtick_tests::{in_child_process, ms, reporting_loop, watchdog};

/// Runs a loop until `f`, on another thread, has returned.
fn beside_a_loop(f: impl FnOnce(Handle) + Send + 'static) {
    watchdog(|| {
        block_on(async {
            let (handle, (running, ended)) = (Handle::current(), oneshot::channel::<()>());
            let thread = thread::spawn(move || {
                let _running = running;
                f(handle);
            });
            _ = ended.await;
            thread.join().unwrap();
        });
    });
}

#[test]
fn the_future_runs_on_the_loop_s_thread_and_need_not_be_send() {
    beside_a_loop(|handle| {
        let task = handle.spawn(|| async {
            let local = Rc::new(thread::current().id());
            sleep(ms(1)).await;
            *local
        });
        let ran_on = futures::executor::block_on(task.unwrap()).unwrap();
        assert_ne!(ran_on, thread::current().id());
    });
}

#[test]
fn a_panic_and_an_abort_reach_the_other_thread() {
    beside_a_loop(|handle| {
        let panicking = handle.spawn(|| async { panic!("on purpose") }).unwrap();
        assert!(block_on(panicking).unwrap_err().is_panic());
        let endless = handle.spawn(pending::<()>).unwrap();
        endless.abort();
        assert!(block_on(endless).unwrap_err().is_cancelled());
    });
}

#[test]
fn a_task_is_cancelled_with_its_loop_whether_or_not_it_had_started() {
    let event_loop = EventLoop::new().unwrap();
    let handle = event_loop.handle();
    let started = handle.spawn(pending::<()>).unwrap();
    event_loop.block_on(yield_now());
    let unstarted = handle.spawn(pending::<()>).unwrap();
    drop(event_loop);
    for task in [started, unstarted] {
        assert!(block_on(task).unwrap_err().is_cancelled());
    }
    assert!(handle.spawn(pending::<()>).unwrap_err().is_closed());
}

#[test]
fn a_panic_that_nobody_collects_is_reported_once() {
    for is_dropped_first in [true, false] {
        let (event_loop, reports) = reporting_loop(EventLoop::builder());
        let task = event_loop.handle().spawn(|| async { panic!("on purpose") });
        if !is_dropped_first {
            event_loop.run();
        }
        drop(task);
        event_loop.run();
        assert!(matches!(&reports.take()[..], [Diagnostic::Panic { .. }]));
    }
}

#[test]
fn a_panic_is_reported_once_however_its_handle_and_its_loop_go() {
    const ON_THIS_THREAD: fn(RemoteJoinHandle<()>) = drop;
    const ON_ANOTHER: fn(RemoteJoinHandle<()>) =
        |task| thread::spawn(|| drop(task)).join().unwrap();
    for drop_handle in [ON_THIS_THREAD, ON_ANOTHER] {
        for (runs_again, is_full) in [(true, true), (true, false), (false, true), (false, false)] {
            let (event_loop, reports) = reporting_loop(EventLoop::builder().post_limit(1));
            let task = event_loop.handle().spawn(|| async { panic!("on purpose") });
            event_loop.run();
            if is_full {
                event_loop.handle().post(|| {}).unwrap();
            }
            drop_handle(task.unwrap());
            if runs_again {
                event_loop.run();
            }
            drop(event_loop);
            assert!(matches!(&reports.take()[..], [Diagnostic::Panic { .. }]));
        }
    }
}

#[test]
fn a_panic_that_outlives_its_loop_goes_to_standard_error() {
    let output = in_child_process(|| {
        let event_loop = EventLoop::new().unwrap();
        let task = event_loop.handle().spawn(|| async { panic!("on purpose") });
        event_loop.run();
        drop((event_loop, task));
    });
    if let Some(output) = output {
        let stderr = String::from_utf8(output.stderr).unwrap();
        let reports = stderr
            .lines()
            .filter(|line| line.starts_with("microtick: "));
        assert_eq!(reports.filter(|l| l.ends_with("on purpose")).count(), 1);
    }
}
