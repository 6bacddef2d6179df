//! Callbacks that get a macrotask of their own.

use std::panic::Location;

use crate::scheduler::{self, Action, ActionKey, Loop, Macrotask, Priority};
use crate::support::Callback;
use crate::work::{keep_in_scope, require_loop};

/// Calls `f` in a macrotask of its own, behind those that are ready now.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn set_immediate(f: impl FnOnce() + 'static) -> CallbackId {
    require_loop("`set_immediate`");
    post_task(Priority::UserVisible, f)
}

/// Calls `f` in a macrotask of its own, at `priority`, as `scheduler.postTask` does.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn post_task(priority: Priority, f: impl FnOnce() + 'static) -> CallbackId {
    request_callback("`post_task`", f, |state, action| {
        queue_action(state, priority, action)
    })
}

/// Hands `f` to `request`, which sees that it gets a turn.
#[track_caller]
pub(crate) fn request_callback(
    what: &str,
    f: impl FnOnce() + 'static,
    request: impl FnOnce(&Loop, Action) -> ActionKey,
) -> CallbackId {
    require_loop(what);
    let keep = |callback| scheduler::with(|state| request(state, Action::Call(callback)));
    let take_back = |key| {
        move || match scheduler::with(|state| state.cancel(key))? {
            Action::Call(callback) => Some(callback),
            Action::Wake(_) => None,
        }
    };
    let callback = Callback::new(Location::caller(), f);
    CallbackId(keep_in_scope(callback, keep, take_back))
}

/// Gives `action` a macrotask, behind those of `priority` that are ready now.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub(crate) fn queue_action(state: &Loop, priority: Priority, action: Action) -> ActionKey {
    let key = state.macrotasks().insert(action);
    state.queue_macrotask(priority, Macrotask::Callback(key));
    key
}

/// Names a callback that is waiting for a macrotask, a frame or idle time.
///
/// Dropping it cancels nothing. Once the callback has run or its loop has gone, it is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallbackId(ActionKey);

impl CallbackId {
    /// Drops the callback without calling it, unless it has already started.
    pub fn cancel(self) {
        scheduler::with(|state| state.cancel(self.0));
    }
}
