//! A task decides whether a window closes.

use std::cell::Cell;

use microtick::host::{CloseGuard, pump};
use microtick::time::{advance, sleep};
use microtick::{Diagnostic, EventLoop};
use microtick_tests::{Log, ms};

use crate::toolkit::AMPLE;

/// A guard that takes 10 ms over each answer. `None` is a panic.
fn guarded(answers: &'static [Option<bool>]) -> (EventLoop, CloseGuard, Log<&'static str>) {
    let log = Log::new();
    let (reported, asked, next) = (log.clone(), log.clone(), Cell::new(0));
    let builder = EventLoop::builder()
        .virtual_time()
        .on_diagnostic(move |diagnostic| {
            // A busy machine causes others.
            if let Diagnostic::Panic { .. } = diagnostic {
                reported.push("reported");
            }
        });
    let guard = CloseGuard::new(async move || {
        asked.push("asked");
        sleep(ms(10)).await;
        answers[next.replace(next.get() + 1)].expect("the save failed")
    });
    (builder.build().unwrap(), guard, log)
}

fn pass(millis: u64) {
    pump(AMPLE);
    advance(ms(millis));
    pump(AMPLE);
}

#[test]
fn requests_during_the_task_wait_for_its_one_answer_which_is_good_once() {
    let (_event_loop, guard, log) = guarded(&[Some(true)]);
    assert!(!guard.may_close(log.pusher("again")));
    pass(5);
    assert!(!guard.may_close(log.pusher("second")));
    pass(5);
    assert_eq!(log.take(), ["asked", "again"]);
    assert!(guard.may_close(|| {}));
    assert!(!guard.may_close(|| {}));
}

#[test]
fn after_a_refusal_or_a_panic_the_next_request_asks_anew() {
    let (_event_loop, guard, log) = guarded(&[Some(false), None, Some(true)]);
    for expected in [&["asked"][..], &["asked", "reported"], &["asked", "again"]] {
        assert!(!guard.may_close(log.pusher("again")));
        pass(10);
        assert_eq!(log.take(), expected);
    }
}

#[test]
fn a_window_can_be_closed_once_the_loop_has_gone() {
    let (event_loop, guard, log) = guarded(&[]);
    assert!(!guard.may_close(log.pusher("again")));
    drop(event_loop);
    assert!(guard.may_close(|| {}));
    assert!(log.take().is_empty());
}
