//! Small structures that know nothing of the loop. The slab and `WaitQueue` are in `microtick-common`.

#[cfg(not(any(loom, target_family = "wasm")))]
mod aligned_copy;
mod callback;
mod guarded;
mod io_error;
mod list;
pub(crate) mod oneshot;
mod queue;
mod rc_cell;
mod shrinker;
pub(crate) mod trampoline;

#[cfg(not(any(loom, target_family = "wasm")))]
pub(crate) use aligned_copy::AlignedCopy;
pub(crate) use callback::Callback;
pub(crate) use guarded::Guarded;
pub(crate) use io_error::io_error;
pub(crate) use list::List;
pub(crate) use microtick_common::{Ticket, WaitQueue};
pub(crate) use queue::{Queue, push_and_retain};
pub(crate) use rc_cell::RcCell;
pub(crate) use shrinker::Shrinker;

/// Runs on every way out of a scope.
pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Calls `f`, which is seldom needed, so that it takes no registers from the code round it.
#[cold]
#[inline(never)]
pub(crate) fn out_of_line<R>(f: impl FnOnce() -> R) -> R {
    f()
}

/// The lesser of those that are there. Chaining the two would cost each wait dozens of instructions.
#[inline]
pub(crate) fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        (one, other) => one.or(other),
    }
}
