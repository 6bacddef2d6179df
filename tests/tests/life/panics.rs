//! A panic is collected, reported once or propagated, and harms no other task.

use std::future::pending;
use std::panic::panic_any;

use microtick::time::{set_interval, set_timeout, sleep};
use microtick::{
    Diagnostic, EventLoop, Handle, OnPanic, block_on, next_tick, queue_microtask, set_immediate,
    spawn, spawn_blocking, spawn_named, yield_now,
};
use microtick_tests::{
    Log, OnDrop, in_child_process, ms, panic_message, poll_with, reporting_loop, virtual_loop,
    waker_fn, watchdog,
};

fn boom() {
    panic!("boom");
}

fn messages(reports: &Log<Diagnostic>) -> Vec<String> {
    let message = |report| match report {
        Diagnostic::Panic { message, .. } => message,
        other => panic!("not a panic: {other}"),
    };
    reports.take().into_iter().map(message).collect()
}

/// Each sets up one panic that nobody will collect.
const SOURCES: [fn(); 12] = [
    || drop(spawn(async { boom() })),
    || drop(spawn(async { OnDrop::new(boom) })),
    || queue_microtask(boom),
    || next_tick(boom),
    || _ = set_immediate(boom),
    || _ = set_timeout(ms(1), boom),
    || Handle::current().post(boom).unwrap(),
    || drop(spawn_blocking(boom)),
    || {
        let task = spawn(async { boom() });
        set_immediate(|| drop(task));
    },
    || {
        let guard = OnDrop::new(boom);
        spawn(async { drop(guard) }).abort();
    },
    || {
        let guard = OnDrop::new(boom);
        // The closure, and so the guard, goes only when the finished future is dropped.
        spawn(std::future::poll_fn(move |_| {
            let _held = &guard;
            std::task::Poll::Ready(())
        }));
    },
    || {
        let mut nap = sleep(ms(1));
        assert!(poll_with(&waker_fn(boom), &mut nap).is_pending());
        set_timeout(ms(2), || drop(nap));
    },
];

#[test]
fn an_uncollected_panic_is_reported_once_and_the_loop_goes_on() {
    for (number, source) in SOURCES.into_iter().enumerate() {
        watchdog(move || {
            let (event_loop, reports) = reporting_loop(EventLoop::builder().virtual_time());
            let bystander = spawn(sleep(ms(5)));
            source();
            event_loop.run();
            event_loop.block_on(bystander).unwrap();
            drop(event_loop);
            assert_eq!(messages(&reports), ["boom"], "source {number}");
        });
    }
}

#[test]
fn with_propagate_an_uncollected_panic_unwinds_and_loses_nothing_that_was_queued() {
    for (number, source) in SOURCES.into_iter().enumerate() {
        watchdog(move || {
            let builder = EventLoop::builder().virtual_time();
            let (event_loop, reports) = reporting_loop(builder.on_panic(OnPanic::Propagate));
            source();
            let bystander = spawn(sleep(ms(5)));
            assert_eq!(
                panic_message(|| event_loop.run()),
                "boom",
                "source {number}"
            );
            event_loop.block_on(bystander).unwrap();
            assert!(reports.take().is_empty(), "source {number}");
        });
    }
}

#[test]
fn a_collected_panic_is_not_reported() {
    watchdog(|| {
        let (event_loop, reports) = reporting_loop(EventLoop::builder());
        event_loop.block_on(async {
            let error = spawn_named("bomb", async { boom() }).await.unwrap_err();
            assert!(error.is_panic() && !error.is_cancelled());
            let text = error.to_string();
            assert!(
                text.contains("\"bomb\"") && text.ends_with("boom"),
                "{text}"
            );

            let error = spawn_blocking(|| panic_any(7_u8)).await.unwrap_err();
            assert_eq!(error.try_into_panic().unwrap().downcast_ref(), Some(&7_u8));
        });
        assert!(reports.take().is_empty());
    });
}

#[test]
fn the_root_s_panic_always_unwinds_and_the_loop_still_works() {
    let (event_loop, reports) = reporting_loop(EventLoop::builder().virtual_time());
    let root = async {
        yield_now().await;
        boom();
    };
    assert_eq!(panic_message(|| event_loop.block_on(root)), "boom");
    event_loop.block_on(sleep(ms(1)));
    assert!(reports.take().is_empty());
}

#[test]
fn the_root_s_panic_goes_ahead_of_one_that_its_unwinding_lets_go() {
    let (event_loop, reports) = reporting_loop(EventLoop::builder().on_panic(OnPanic::Propagate));
    let root = async {
        let _uncollected = spawn(async { boom() });
        yield_now().await;
        panic!("root");
    };
    assert_eq!(panic_message(|| event_loop.block_on(root)), "root");
    assert_eq!(messages(&reports), ["boom"]);
}

#[test]
fn block_on_drops_its_future_before_another_task_s_panic_leaves_it() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let root = async {
        let _guard = OnDrop::new(|| log.push("root dropped"));
        queue_microtask(boom);
        pending::<()>().await;
    };
    assert_eq!(panic_message(|| event_loop.block_on(root)), "boom");
    assert_eq!(log.take(), ["root dropped"]);
    event_loop.run();
}

#[test]
fn an_interval_goes_on_after_a_panic() {
    let (event_loop, reports) = reporting_loop(EventLoop::builder().virtual_time());
    set_interval(ms(10), |_| boom());
    event_loop.block_on(sleep(ms(35)));
    assert_eq!(messages(&reports), ["boom"; 3]);
}

#[test]
fn a_payload_whose_destructor_panics_is_contained() {
    let (event_loop, reports) = reporting_loop(EventLoop::builder());
    queue_microtask(|| panic_any(OnDrop::new(boom)));
    event_loop.run();
    assert_eq!(messages(&reports).len(), 1);
}

#[test]
fn destructors_that_panic_as_the_loop_goes_are_each_reported() {
    let (event_loop, reports) = reporting_loop(EventLoop::builder());
    for _ in 0..2 {
        let (in_task, in_timer) = (OnDrop::new(boom), OnDrop::new(boom));
        spawn(async { drop(in_task) });
        set_timeout(ms(1), || drop(in_timer));
    }
    drop(event_loop);
    assert_eq!(messages(&reports), ["boom"; 4]);
}

#[test]
fn a_panic_in_the_diagnostic_handler_unwinds_out_of_run() {
    let builder = EventLoop::builder().on_diagnostic(|_| panic!("no diagnostics, please"));
    let event_loop = builder.build().unwrap();
    queue_microtask(boom);
    assert_eq!(panic_message(|| event_loop.run()), "no diagnostics, please");
}

#[test]
fn reports_go_to_standard_error_by_default() {
    let child =
        in_child_process(|| block_on(async { drop(spawn_named("bomb", async { boom() })) }));
    if let Some(output) = child {
        let text = String::from_utf8_lossy(&output.stderr);
        assert_eq!(text.matches("microtick: the task \"bomb\"").count(), 1);
    }
}
