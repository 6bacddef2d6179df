//! `cancel_scope`. `ways` has the table of all that it cancels.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;
use std::sync::mpsc;
use std::task::Waker;
use std::time::Duration;

use futures::FutureExt;
use microtick::time::{Instant, set_interval, set_timeout, sleep, timeout};
use microtick::{
    Diagnostic, Emitter, EventLoop, Promise, TaskGroup, cancel_scope, channel,
    request_animation_frame, request_idle_callback_with_timeout, spawn, spawn_blocking,
    spawn_blocking_with, yield_microtask, yield_now,
};
use microtick_tests::{
    Log, OnDrop, ms, panic_message, poll_with, reporting_loop, virtual_loop, watchdog,
};

use crate::ways;

/// Holds `value` until it is dropped.
async fn hold(value: impl Sized) {
    let _held = value;
    pending().await
}

/// A scope in which `start` has been called, and that ends when it is dropped.
fn open(start: impl FnOnce() + 'static) -> impl Sized {
    let mut scope = Box::pin(cancel_scope(async {
        start();
        pending::<()>().await
    }));
    assert!(poll_with(Waker::noop(), &mut scope).is_pending());
    scope
}

#[test]
fn scopes_and_values_hold_through_every_way_of_making_work() {
    watchdog(|| {
        for &way in ways::WAYS {
            let event_loop = virtual_loop();
            event_loop.block_on(ways::check(way));
            event_loop.run();
        }
        for check in ways::JOB_CHECKS {
            virtual_loop().block_on(check());
        }
    });
}

#[test]
fn work_is_dropped_in_the_next_checkpoint_in_the_order_in_which_it_was_made() {
    let (event_loop, log, emitter) = (virtual_loop(), Log::new(), Emitter::<()>::new());
    let [a, b, c, d] = [1, 2, 3, 4].map(|step| OnDrop::new(log.pusher(step)));
    let (source, inner) = (emitter.clone(), Rc::new(Cell::new(None)));
    let place = inner.clone();
    let scope = open(move || {
        set_timeout(ms(1000), || drop(a));
        place.set(Some(open(|| _ = spawn(hold(b)))));
        source.once(|()| drop(c));
        spawn(hold(d));
    });
    event_loop.block_on(async {
        drop(scope);
        assert_eq!((log.take(), emitter.listener_count()), (vec![], 0));
        yield_microtask().await;
        assert_eq!(log.take(), [1, 2, 3, 4]);
    });
}

#[test]
fn a_scope_leaves_alone_what_is_round_it_and_beside_it() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let [outer, ended, beside] = ["outer", "ended", "beside"].map(|it| log.pusher(it));
    event_loop.block_on(cancel_scope(async {
        set_timeout(ms(1), outer);
        let _beside = open(|| _ = set_timeout(ms(2), beside));
        drop(open(|| _ = set_timeout(ms(1), ended)));
        sleep(ms(5)).await;
    }));
    assert_eq!(log.take(), ["outer", "beside"]);
}

#[test]
fn nothing_of_a_cancelled_scope_keeps_run_going_or_moves_the_clock() {
    watchdog(|| {
        let (event_loop, start) = (virtual_loop(), Instant::now());
        drop(open(|| {
            spawn(sleep(ms(1000)));
            set_timeout(Duration::MAX, || {});
            set_interval(ms(1), |_| {});
            set_timeout(ms(1), || {}).unref();
            request_animation_frame(|_| {});
            request_idle_callback_with_timeout(ms(1000), |_| {});
        }));
        event_loop.run();
        assert_eq!(Instant::now(), start);
    });
}

#[test]
fn a_job_that_has_begun_gets_its_flag_and_no_longer_keeps_run_going() {
    watchdog(|| {
        let event_loop = EventLoop::new().unwrap();
        let ((begun, flag), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let scope = open(move || {
            spawn_blocking_with(move |flag| (begun.send(flag.clone()), released.recv()));
        });
        let flag = flag.recv().unwrap();
        drop(scope);
        event_loop.run();
        assert!(flag.is_cancelled());

        // A later job that gets its number, and is only aborted, still does.
        drop(release);
        for _ in 0..20 {
            let ((begun, has_begun), (ended, has_ended)) = (mpsc::channel(), mpsc::channel());
            let job =
                spawn_blocking(move || (begun.send(()), std::thread::sleep(ms(1)), ended.send(())));
            has_begun.recv().unwrap();
            job.abort();
            event_loop.run();
            has_ended.try_recv().unwrap();
        }
    });
}

#[test]
fn handles_groups_and_promises_outside_see_the_cancellation() {
    let (event_loop, reports) = reporting_loop(EventLoop::builder().virtual_time());
    event_loop.block_on(async {
        let mut group = TaskGroup::new();
        let (finished, waiting, promise) = cancel_scope(async {
            let finished = spawn(async { 7 });
            group.spawn(pending::<()>());
            yield_now().await;
            let promise = Promise::<(), ()>::spawn(pending());
            (finished, spawn(pending::<()>()), promise)
        })
        .await;
        assert_eq!(finished.await.unwrap(), 7);
        assert!(waiting.await.unwrap_err().is_cancelled());
        assert!(group.join_next().await.unwrap().unwrap_err().is_cancelled());
        assert!(reports.take().is_empty());
        assert!(timeout(ms(1), promise).await.is_err());
    });
    let reports = reports.take();
    assert!(matches!(reports[..], [Diagnostic::AbandonedPromise { .. }]));
}

#[test]
fn a_promise_that_has_adopted_another_is_abandoned_and_freed_with_its_scope() {
    let (event_loop, held) = (virtual_loop(), Rc::new(()));
    let (shared, resolver) = Promise::<(), ()>::with_resolvers();
    let derived = Rc::new(Cell::new(None));
    let (kept, adopted) = (derived.clone(), shared.clone());
    let scope = open(move || kept.set(Some(Promise::resolved(()).and_then(|()| adopted))));
    event_loop.run();
    let in_handler = held.clone();
    let derived = derived.take().unwrap();
    derived.then(move |()| drop(in_handler));
    drop(scope);
    event_loop.run();
    assert_eq!(Rc::strong_count(&held), 1);
    resolver.resolve(());
    event_loop.run();
    assert!(shared.peek().is_some() && derived.peek().is_none());
}

#[test]
fn dropping_a_group_of_scopes_ends_what_its_tasks_have_started() {
    watchdog(|| {
        let (event_loop, log) = (EventLoop::new().unwrap(), Log::new());
        let ((begun, flag), mut group) = (channel::oneshot(), TaskGroup::new());
        let child = hold(OnDrop::new(log.pusher("dropped")));
        group.spawn(cancel_scope(async {
            spawn(child);
            _ = spawn_blocking_with(|flag| {
                begun.send(flag.clone()).map(|()| {
                    while !flag.is_cancelled() {
                        std::thread::sleep(ms(1))
                    }
                })
            })
            .await;
        }));
        let flag = event_loop.block_on(flag).unwrap();
        drop(group);
        event_loop.run();
        assert!(flag.is_cancelled() && log.take() == ["dropped"]);
    });
}

#[test]
fn a_posted_event_and_a_stream_outlive_the_scope_that_made_them() {
    virtual_loop().block_on(async {
        let emitter = Emitter::new();
        let mut events = cancel_scope(async { (emitter.events(), emitter.post(1)).0 }).await;
        assert_eq!(events.recv().await, Some(1));
    });
}

#[test]
fn a_callback_or_task_can_end_its_own_scope() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let [of_interval, of_task] =
        [(); 2].map(|()| Rc::new(Cell::new(None::<Box<dyn std::any::Any>>)));
    let (own, shared) = (of_interval.clone(), log.clone());
    of_interval.set(Some(Box::new(open(move || {
        set_interval(ms(1), move |_| (own.take(), shared.push("tick")).1);
    }))));
    let (own, shared) = (of_task.clone(), log.clone());
    of_task.set(Some(Box::new(open(move || {
        spawn(async move {
            drop(own.take());
            shared.push("to its next wait");
            yield_microtask().await;
            shared.push("beyond");
        });
    }))));
    event_loop.run();
    assert_eq!(log.take(), ["to its next wait", "tick"]);
}

#[test]
fn a_scope_may_end_under_a_borrow_that_its_work_needs_to_be_dropped() {
    let (event_loop, app) = (virtual_loop(), Rc::new(RefCell::new((None, 0))));
    let shared = app.clone();
    let count = OnDrop::new(move || shared.borrow_mut().1 += 1);
    let scope: Box<dyn std::any::Any> = Box::new(open(|| _ = set_timeout(ms(1), || drop(count))));
    app.borrow_mut().0 = Some(scope);
    app.borrow_mut().0 = None;
    event_loop.run();
    assert_eq!(app.borrow().1, 1);
}

#[test]
fn a_panic_ends_its_scope_and_a_destructor_s_panic_stops_nothing_else() {
    let ((event_loop, reports), log) = (reporting_loop(EventLoop::builder()), Log::new());
    let guard = OnDrop::new(log.pusher("dropped"));
    let task = spawn(cancel_scope(async {
        let bomb = OnDrop::new(|| panic!("in a destructor"));
        set_timeout(Duration::MAX, || drop(bomb));
        spawn(hold(guard));
        panic!("on purpose")
    }));
    assert!(event_loop.block_on(task).is_err_and(|it| it.is_panic()));
    assert_eq!(log.take(), ["dropped"]);
    let reports = reports.take();
    assert!(
        matches!(&reports[..], [Diagnostic::Panic { message, .. }] if message == "in a destructor")
    );

    // The code that catches a panic is outside the scope again.
    let caught = event_loop.block_on(async {
        let scope = std::panic::AssertUnwindSafe(cancel_scope(async { panic!("on purpose") }));
        assert!(scope.catch_unwind().await.is_err());
        spawn(async { 7 }).await
    });
    assert_eq!(caught.unwrap(), 7);
}

#[test]
fn scopes_nest_to_any_depth_without_recursion() {
    const DEPTH: u32 = 50_000;
    fn nest(left: u32, dropped: Rc<Cell<u32>>, reached: channel::OneshotSender<()>) {
        spawn(cancel_scope(async move {
            match left {
                1 => reached.send(()).unwrap(),
                _ => nest(left - 1, dropped.clone(), reached),
            }
            hold(OnDrop::new(|| dropped.update(|count| count + 1))).await;
        }));
    }
    watchdog(|| {
        let builder = EventLoop::builder().starvation(Duration::MAX, Default::default());
        let (event_loop, dropped) = (builder.build().unwrap(), Rc::new(Cell::new(0)));
        event_loop.block_on(cancel_scope(async {
            let (sender, reached) = channel::oneshot();
            nest(DEPTH, dropped.clone(), sender);
            reached.await.unwrap();
        }));
        assert_eq!(dropped.get(), DEPTH);
    });
}

#[test]
fn a_scope_needs_no_loop_and_may_outlive_one() {
    let (log, emitter) = (Log::new(), Emitter::<()>::new());
    let (source, guard) = (emitter.clone(), OnDrop::new(log.pusher("listener")));
    drop(open(move || _ = source.once(|()| drop(guard))));
    assert_eq!(log.take(), ["listener"]);

    let first = virtual_loop();
    let scope = open(|| _ = (spawn(pending::<()>()), set_timeout(ms(1), || {})));
    drop(first);
    // These take the places that the scope's work had.
    let second = virtual_loop();
    let (task, timer) = (log.pusher("task"), log.pusher("timer"));
    spawn(async { task() });
    set_timeout(ms(1), timer);
    drop(scope);
    second.run();
    assert_eq!(log.take(), ["task", "timer"]);
}

#[test]
fn polling_a_scope_that_has_finished_names_the_remedy() {
    let mut scope = Box::pin(cancel_scope(async {}));
    assert!(poll_with(Waker::noop(), &mut scope).is_ready());
    assert!(panic_message(|| poll_with(Waker::noop(), &mut scope)).contains("keep the output"));
}
