//! Small structures that know nothing of the loop. The slab is in `microtick-common`.

#[cfg(not(any(loom, target_family = "wasm")))]
mod aligned_copy;
mod list;
pub(crate) mod oneshot;
mod queue;
pub(crate) mod trampoline;
mod wait_queue;

#[cfg(not(any(loom, target_family = "wasm")))]
pub(crate) use aligned_copy::AlignedCopy;
pub(crate) use list::List;
pub(crate) use queue::Queue;
pub(crate) use wait_queue::{Ticket, WaitQueue};

/// Runs on every way out of a scope.
pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
