//! For users' models: primitives at which loom never switches threads.
//!
//! futures' `Shared` and bounded `mpsc` wake while they hold a `std` mutex. If loom switched inside
//! `wake`, the next thread to take that mutex would block the one real thread, for ever.

pub(crate) use std::sync::atomic::AtomicU8;
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};

use std::sync::Arc;
use std::task::{Wake, Waker};

pub(super) use loom::thread::park;
use loom::thread::{self, Thread};

pub(super) const IS_OPAQUE: bool = true;

/// Loom's `unpark` also releases a thread that waits for a lock or a join, so it may be called only
/// on one that is parked. The inbox sees to that: nothing switches between `set_unparker` and `park`.
struct Unparker(Thread);

pub(super) fn unparker() -> Waker {
    Arc::new(Unparker(thread::current())).into()
}

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
