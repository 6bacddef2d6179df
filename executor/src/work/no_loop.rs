//! Refusing a call on a thread that has no loop.

use crate::platform::{HOW_TO_GET_A_LOOP, show_panics};
use crate::scheduler;

/// Panics at the caller's line unless this thread has a loop.
#[inline]
#[track_caller]
pub(crate) fn require_loop(what: &str) {
    #[cold]
    #[track_caller]
    fn no_loop(what: &str) -> ! {
        show_panics(describe_running_task);
        panic!("{what} needs an event loop, and this thread has none: {HOW_TO_GET_A_LOOP}")
    }
    if !scheduler::exists() {
        no_loop(what);
    }
}

/// For a panic's message, at which the loop may be in any state.
pub(crate) fn describe_running_task() -> Option<String> {
    // The panic may be the table's own, when it is full.
    scheduler::with(|state| {
        Some(
            state
                .tasks()
                .try_borrow()
                .ok()?
                .running()?
                .info()
                .to_string(),
        )
    })
}
