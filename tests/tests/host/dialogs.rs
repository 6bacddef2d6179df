//! Pumping from inside the loop, as a modal dialog does.

use std::future::poll_fn;
use std::panic;
use std::task::Poll;

use futures::FutureExt;
use microtick::host::{Pumped, dispatch, modal, pump};
use microtick::time::sleep;
use microtick::{EventLoop, OnPanic, queue_microtask, set_immediate, spawn};
use microtick_tests::{Log, ms, watchdog};

use crate::toolkit::{AMPLE, Toolkit, hosted, spawn_reader, with_diagnostics};

#[test]
fn a_task_that_pumps_is_not_polled_again_and_nothing_else_runs() {
    hosted(|toolkit| {
        let log = Log::new();
        let (sink, mut is_first) = (log.clone(), true);
        spawn(poll_fn(move |cx| {
            if !std::mem::take(&mut is_first) {
                sink.push("second poll");
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            set_immediate(sink.pusher("macrotask"));
            assert_eq!(pump(AMPLE), Pumped::Reentered);
            sink.push("first poll ends");
            Poll::Pending
        }));
        toolkit.answer();
        assert_eq!(log.take(), ["first poll ends", "second poll", "macrotask"]);
    });
}

#[test]
fn a_reentered_pump_asks_for_no_wake_until_the_outer_call_ends() {
    hosted(|toolkit| {
        let (reader, mut peer) = dispatch(spawn_reader);
        let log = Log::new();
        // This wake is answered only from inside the dialog.
        set_immediate(log.pusher("queued"));
        toolkit.sleep();
        dispatch(|| {
            peer.send();
            spawn(async {});
            for _ in 0..2 {
                assert_eq!(pump(AMPLE), Pumped::Reentered);
                toolkit.assert_not_woken();
            }
        });
        assert!(log.take().is_empty());
        toolkit.finish(&reader);
        assert_eq!(log.take(), ["queued"]);
    });
}

#[test]
fn modal_is_a_macrotask_of_its_own() {
    let event_loop = EventLoop::new().unwrap();
    let log = Log::new();
    event_loop.block_on(async {
        set_immediate(log.pusher("earlier macrotask"));
        queue_microtask(log.pusher("microtask"));
        modal(log.pusher("dialog")).await;
        log.push("resumed");
    });
    assert_eq!(
        log.take(),
        ["microtask", "earlier macrotask", "dialog", "resumed"]
    );
}

/// A dialog that stays open until a timer has fired and a socket has been read behind it.
fn dialog(toolkit: &Toolkit) -> impl FnOnce() -> u8 + use<> {
    let toolkit = toolkit.clone();
    move || {
        let (reader, mut peer) = spawn_reader();
        spawn(async move {
            sleep(ms(5)).await;
            peer.send();
        });
        toolkit.finish(&reader);
        7
    }
}

#[test]
fn tasks_go_on_behind_modal() {
    hosted(|toolkit| {
        let task = spawn(modal(dialog(&toolkit)));
        toolkit.finish(&task);
        assert_eq!(task.now_or_never().unwrap().unwrap(), 7);
        toolkit.finish(&spawn(sleep(ms(5))));
    });
}

#[test]
fn tasks_go_on_behind_modal_inside_block_on() {
    watchdog(|| {
        let (event_loop, toolkit) = Toolkit::host(EventLoop::builder());
        event_loop.block_on(async {
            assert_eq!(modal(dialog(&toolkit)).await, 7);
            let (reader, mut peer) = spawn_reader();
            sleep(ms(5)).await;
            peer.send();
            reader.await.unwrap();
        });
    });
}

#[test]
fn dialogs_nest() {
    hosted(|toolkit| {
        let behind = toolkit.clone();
        let outer = spawn(modal(move || {
            let inner = spawn(modal(dialog(&behind)));
            behind.finish(&inner);
            inner.now_or_never().unwrap().unwrap() + dialog(&behind)()
        }));
        toolkit.finish(&outer);
        assert_eq!(outer.now_or_never().unwrap().unwrap(), 14);
    });
}

#[test]
fn behind_modal_an_idle_loop_is_not_woken_and_handlers_get_checkpoints() {
    hosted(|toolkit| {
        let behind = toolkit.clone();
        let task = spawn(modal(move || {
            behind.assert_not_woken();
            dispatch(|| spawn(async {})).is_finished()
        }));
        toolkit.finish(&task);
        assert!(task.now_or_never().unwrap().unwrap());
    });
}

#[test]
fn dropping_modal_before_it_starts_cancels_it() {
    let _event_loop = EventLoop::new().unwrap();
    let log = Log::new();
    assert_eq!(modal(log.pusher("dialog")).now_or_never(), None);
    pump(AMPLE);
    assert!(log.take().is_empty());
}

#[test]
fn a_dialogs_panic_goes_to_its_task() {
    let (builder, reports) = with_diagnostics();
    let event_loop = builder.build().unwrap();
    let task = spawn(modal::<()>(|| panic::resume_unwind(Box::new("dialog"))));
    assert!(event_loop.block_on(task).unwrap_err().is_panic());
    assert!(reports.take().is_empty());
}

#[test]
fn a_dialogs_panic_is_reported_if_its_task_was_aborted_meanwhile() {
    let (builder, reports) = with_diagnostics();
    let _event_loop = builder.build().unwrap();
    let handles = Log::<microtick::JoinHandle<()>>::new();
    let own = handles.clone();
    handles.push(spawn(modal(move || {
        dispatch(|| own.take()[0].abort());
        panic::resume_unwind(Box::new("in the dialog"))
    })));
    pump(AMPLE);
    let reports = reports.take();
    assert!(
        matches!(&reports[..], [only] if only.ends_with("in the dialog")),
        "{reports:?}"
    );
}

#[test]
fn a_propagating_panic_waits_for_the_dialog_to_close() {
    let event_loop = EventLoop::builder()
        .on_panic(OnPanic::Propagate)
        .build()
        .unwrap();
    let log = Log::new();
    let closed = log.pusher("closed");
    let caught = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        event_loop.block_on(modal(|| {
            set_immediate(|| panic::resume_unwind(Box::new("behind")));
            pump(AMPLE);
            closed();
        }));
    }));
    assert_eq!(caught.unwrap_err().downcast_ref(), Some(&"behind"));
    assert_eq!(log.take(), ["closed"]);
}

#[test]
fn a_loop_dropped_behind_modal_lasts_until_the_outer_pump_returns() {
    watchdog(|| {
        let (event_loop, toolkit) = Toolkit::host(EventLoop::builder());
        let log = Log::new();
        let (sink, dialog) = (log.clone(), dialog(&toolkit));
        spawn(modal(move || {
            dispatch(|| drop(event_loop));
            sink.push(dialog());
        }));
        toolkit.answer();
        assert_eq!(log.take(), [7]);
        assert!(EventLoop::new().is_ok());
    });
}
