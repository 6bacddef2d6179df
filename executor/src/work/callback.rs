//! Callbacks that get a macrotask of their own.

use std::panic::Location;

use crate::scheduler::{self, Callback, CallbackKey, Job, Priority, When};

/// Calls `f` in a macrotask of its own, behind those that are ready now.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn set_immediate(f: impl FnOnce() + 'static) -> CallbackId {
    scheduler::require_loop("`set_immediate`");
    post_task(Priority::UserVisible, f)
}

/// Calls `f` in a macrotask of its own, at `priority`, as `scheduler.postTask` does.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn post_task(priority: Priority, f: impl FnOnce() + 'static) -> CallbackId {
    schedule("`post_task`", f, When::Queued(priority))
}

#[track_caller]
pub(crate) fn schedule(what: &str, f: impl FnOnce() + 'static, when: When) -> CallbackId {
    scheduler::require_loop(what);
    let job = Job::Call(Callback::new(Location::caller(), f));
    CallbackId(scheduler::with(|state| state.schedule(job, when)))
}

/// Names a callback that is waiting for a macrotask, a frame or idle time.
///
/// Dropping it cancels nothing. Once the callback has run or its loop has gone, it is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallbackId(CallbackKey);

impl CallbackId {
    /// Drops the callback without calling it, unless it has already started.
    pub fn cancel(self) {
        scheduler::with(|state| state.cancel(self.0));
    }
}
