//! A model that fails does so with one ordinary panic: no abort, no hang and no pass.

use std::future::{pending, poll_fn};
use std::sync::Mutex;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures::channel::oneshot;
use loom::sync::Arc;
use loom::thread;
use microtick::time::{set_timeout, sleep};
use microtick::{
    EventLoop, Handle, block_on, queue_microtask, spawn, spawn_blocking, yield_microtask, yield_now,
};

use crate::oneshot::{Fault, Oneshot};
use crate::{SECOND, assert_fails};

/// Never ends, and holds things whose destructors call loom.
async fn hold_loom_objects() {
    let _held = (Arc::new(()), Arc::new(()));
    sleep(Duration::MAX).await;
}

/// Has loom report a deadlock from the caller's own code.
fn deadlock() {
    thread::park();
}

#[test]
fn an_assertion_in_the_root_fails_the_model() {
    assert_fails("planted", || {
        block_on(async {
            spawn(hold_loom_objects());
            yield_now().await;
            panic!("planted");
        })
    });
}

#[test]
fn an_assertion_in_a_detached_task_fails_the_model_in_the_one_order_that_trips_it() {
    assert_fails("the sender came first", || {
        let (sender, receiver) = Oneshot::new(Fault::None);
        thread::spawn(move || sender.send(7));
        block_on(async {
            spawn(async {
                let value = microtick::time::timeout(SECOND, receiver.receive()).await;
                assert!(value.is_err(), "the sender came first");
            });
            sleep(2 * SECOND).await;
        });
    });
}

#[test]
fn an_assertion_in_any_callback_fails_the_model() {
    type Way = fn(fn());
    let ways: [Way; 4] = [
        |f| queue_microtask(f),
        |f| _ = set_timeout(SECOND, f),
        |f| Handle::current().post(f).unwrap(),
        |f| drop(spawn_blocking(f)),
    ];
    for way in ways {
        assert_fails("planted", move || {
            let event_loop = EventLoop::new().unwrap();
            way(|| panic!("planted"));
            event_loop.run();
        });
    }
}

#[test]
fn an_assertion_on_another_thread_fails_the_model() {
    assert_fails("planted", || {
        thread::spawn(|| panic!("planted"));
        block_on(hold_loom_objects());
    });
}

#[test]
fn an_assertion_on_another_thread_may_come_in_the_middle_of_a_poll() {
    assert_fails("planted", || {
        block_on(async {
            spawn(async { thread::spawn(|| panic!("planted")).join() });
            hold_loom_objects().await;
        });
    });
}

#[test]
fn an_assertion_may_come_before_a_blocking_job_starts() {
    assert_fails("planted", || {
        block_on(async {
            let held = Arc::new(());
            spawn_blocking(|| drop(held));
            panic!("planted");
        })
    });
}

#[test]
fn a_panic_that_its_join_handle_collects_does_not_fail_the_model() {
    loom::model(|| {
        block_on(async {
            let task = spawn(async {
                let _held = Arc::new(());
                let mut timer = sleep(SECOND);
                assert!(futures::FutureExt::now_or_never(&mut timer).is_some());
            });
            assert!(task.await.unwrap_err().is_panic());
        });
    });
}

#[test]
fn a_future_that_is_never_woken_is_a_deadlock() {
    assert_fails("deadlock", || block_on(pending()));
    assert_fails("deadlock", || {
        block_on(async {
            spawn(hold_loom_objects());
            hold_loom_objects().await;
        });
    });
    assert_fails("deadlock", || {
        // The deadlock is found as this thread ends, not as the loop parks.
        thread::spawn(|| {});
        block_on(hold_loom_objects());
    });
    assert_fails("deadlock", || {
        let event_loop = EventLoop::new().unwrap();
        spawn(hold_loom_objects());
        event_loop.run();
    });
}

#[test]
fn what_is_held_outside_block_on_survives_a_deadlock() {
    assert_fails("deadlock", || {
        let event_loop = EventLoop::new().unwrap();
        let (_wakes_when_dropped, receiver) = oneshot::channel::<()>();
        let _task = spawn(receiver);
        let _remote_task = event_loop.handle().spawn(pending::<()>);
        let mut timer = sleep(Duration::MAX);
        event_loop.block_on(&mut timer);
    });
}

#[test]
fn a_deadlock_inside_a_task_or_job_is_reported_as_one() {
    assert_fails("deadlock", || block_on(async { deadlock() }));
    assert_fails("deadlock", || {
        block_on(async {
            spawn(async { deadlock() });
            hold_loom_objects().await;
        });
    });
    assert_fails("deadlock", || {
        block_on(async { spawn_blocking(deadlock).await.unwrap() });
    });
}

#[test]
fn a_deadlock_that_another_thread_notices_is_reported_as_one() {
    assert_fails("deadlock", || {
        let (sender, receiver) = oneshot::channel::<()>();
        thread::spawn(|| {
            let _wakes_when_dropped = sender;
            deadlock();
        });
        _ = block_on(receiver);
    });
}

#[test]
fn endless_microtasks_meet_looms_limit() {
    assert_fails("exceeded maximum number of branches", || {
        block_on(async {
            loop {
                yield_microtask().await;
            }
        })
    });
}

#[test]
fn a_failed_model_leaves_nothing_for_the_next() {
    static STALE: Mutex<Option<Waker>> = Mutex::new(None);
    assert_fails("deadlock", || {
        thread::spawn(|| {});
        block_on(poll_fn(|cx| {
            *STALE.lock().unwrap() = Some(cx.waker().clone());
            Poll::Pending
        }))
    });
    STALE.lock().unwrap().take().unwrap().wake();
    loom::model(|| block_on(sleep(SECOND)));
}
