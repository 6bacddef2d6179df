//! Callbacks that run in a checkpoint.

use std::panic::Location;

use crate::scheduler::{self, MicrotaskQueue};
use crate::support::Callback;
use crate::work::require_loop;

/// Calls `f` from the back of the microtask queue: before any timer, I/O or other macrotask.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn queue_microtask(f: impl FnOnce() + 'static) {
    require_loop("`queue_microtask`");
    let callback = Callback::new(Location::caller(), f);
    scheduler::with(|state| state.queue_microtask(MicrotaskQueue::Main, callback));
}

/// Calls `f` ahead of the microtasks, as Node's `process.nextTick` does.
///
/// From a macrotask, that is before any microtask. From a microtask, which is where a task's code
/// runs, it is once the microtask queue has run dry.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn next_tick(f: impl FnOnce() + 'static) {
    require_loop("`next_tick`");
    let callback = Callback::new(Location::caller(), f);
    scheduler::with(|state| state.queue_microtask(MicrotaskQueue::NextTick, callback));
}
