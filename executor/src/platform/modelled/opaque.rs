//! For users' models: primitives at which loom never switches threads.
//!
//! futures' `Shared` and bounded `mpsc` wake while they hold a `std` mutex. If loom switched inside
//! `wake`, the next thread to take that mutex would block the one real thread, for ever.

pub(crate) use std::sync::atomic::{AtomicU8, AtomicUsize};
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};

use loom::thread::{self, Thread};

pub(super) const IS_OPAQUE: bool = true;

/// Loom's `unpark` also releases a thread that waits for a lock or a join, so it may be called only
/// on one that is parked. The inbox sees to that: nothing switches between `set_unparker` and `park`.
#[derive(Clone)]
pub(crate) struct Parker(Thread);

impl Parker {
    pub(super) fn current() -> Self {
        Self(thread::current())
    }

    pub(super) fn park(&self) {
        thread::park();
    }

    pub(super) fn unpark(&self) {
        self.0.unpark();
    }
}
