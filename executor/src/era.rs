//! Telling a callback that has outlived its loop from one that has never had a loop.

use crate::state;

/// A stretch of a thread's life that ends when a loop is dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Era(u64);

impl Era {
    pub(crate) fn current() -> Self {
        Self(state::with(|state| state.serial.get()))
    }

    /// Guards a call that queues a callback which was handed over in this era.
    ///
    /// If that callback's loop has gone, the caller may well be a destructor, and must come to no
    /// harm. If it has yet to have one, the program is set up wrongly, and is told so.
    #[track_caller]
    pub(crate) fn require_loop_unless_past(self, what: &str) {
        if self == Self::current() {
            state::require_loop(what);
        }
    }
}
