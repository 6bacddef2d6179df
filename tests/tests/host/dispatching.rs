//! `host::dispatch`, and keeping panics from the host.

use std::cell::RefCell;
use std::panic;
use std::rc::Rc;

use microtick::host::{dispatch, frame, pump};
use microtick::time::Instant;
use microtick::{
    EventLoop, OnPanic, Priority, post_task, queue_microtask, request_animation_frame,
    set_immediate, spawn,
};
use microtick_tests::{Log, OnDrop};

use crate::toolkit::{AMPLE, hosted, with_diagnostics};

#[test]
fn a_handler_runs_between_two_checkpoints_and_ahead_of_the_queue() {
    hosted(|toolkit| {
        let log = Log::new();
        post_task(Priority::UserBlocking, log.pusher("queued"));
        queue_microtask(log.pusher("pending"));
        let mut borrowed = 1;
        let result = dispatch(|| {
            let chained = log.pusher("its chain");
            spawn(async { queue_microtask(chained) });
            log.push("handler");
            borrowed += 1;
            "result"
        });
        assert_eq!((result, borrowed), ("result", 2));
        assert_eq!(log.take(), ["pending", "handler", "its chain"]);
        toolkit.answer();
        assert_eq!(log.take(), ["queued"]);
    });
}

#[test]
fn with_no_loop_dispatch_only_calls_the_handler() {
    assert!(dispatch(EventLoop::new).is_ok());
}

type Emit = Box<dyn FnOnce()>;

#[test]
fn a_signal_emitted_inside_the_loop_runs_no_task_under_the_emitters_borrow() {
    let emitters: [fn(Emit); 5] = [
        |emit| dispatch(emit),
        |emit| _ = spawn(async { emit() }),
        |emit| _ = set_immediate(emit),
        |emit| queue_microtask(emit),
        |emit| microtick::block_on(async { emit() }),
    ];
    for emitter in emitters {
        let _event_loop = EventLoop::new().unwrap();
        let state = Rc::new(RefCell::new(Vec::new()));
        let shared = state.clone();
        emitter(Box::new(move || {
            let mut held = shared.borrow_mut();
            let shared = shared.clone();
            dispatch(|| spawn(async move { shared.borrow_mut().push("task") }));
            held.push("emitter");
        }));
        pump(AMPLE);
        assert_eq!(*state.borrow(), ["emitter", "task"]);
    }
}

#[test]
fn a_destructor_may_dispatch_while_the_loop_is_dropped() {
    let event_loop = EventLoop::new().unwrap();
    let log = Log::new();
    let handler = log.pusher("handler");
    let guard = OnDrop::new(|| dispatch(handler));
    set_immediate(|| drop(guard));
    queue_microtask(log.pusher("never run"));
    drop(event_loop);
    assert_eq!(log.take(), ["handler"]);
}

fn fail(place: &'static str) {
    panic::resume_unwind(Box::new(place));
}

#[test]
fn no_tasks_panic_unwinds_into_the_host() {
    for action in [OnPanic::Report, OnPanic::Propagate] {
        let (builder, reports) = with_diagnostics();
        let builder = builder.on_panic(action).frames(|| {});
        let _event_loop = builder.on_render(|_| fail("render")).build().unwrap();
        spawn(async { fail("before") });
        dispatch(|| _ = spawn(async { fail("after") }));
        set_immediate(|| fail("pump"));
        pump(AMPLE);
        request_animation_frame(|_| fail("frame"));
        frame(Instant::now());

        let reports = reports.take();
        let places = reports
            .iter()
            .map(|report| report.rsplit(' ').next().unwrap());
        assert_eq!(
            Vec::from_iter(places),
            ["before", "after", "pump", "frame", "render"]
        );
    }
}

#[test]
fn no_panic_of_the_diagnostic_handler_unwinds_into_the_host() {
    let builder = EventLoop::builder().on_diagnostic(|_| fail("handler"));
    let _event_loop = builder.build().unwrap();
    let log = Log::new();
    set_immediate(|| fail("callback"));
    set_immediate(log.pusher("next"));
    pump(AMPLE);
    assert_eq!(log.take(), ["next"]);
}

#[test]
fn a_handlers_own_panic_unwinds_and_its_microtasks_get_a_pump() {
    hosted(|toolkit| {
        let log = Log::new();
        let microtask = log.pusher("microtask");
        let caught = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            dispatch(|| {
                queue_microtask(microtask);
                fail("handler");
            });
        }));
        assert_eq!(caught.unwrap_err().downcast_ref(), Some(&"handler"));
        toolkit.answer();
        assert_eq!(log.take(), ["microtask"]);
    });
}
