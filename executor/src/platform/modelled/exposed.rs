//! For this crate's own models: primitives whose every step loom sees.

use std::sync::Arc;
use std::task::Waker;

pub(crate) use loom::sync::atomic::AtomicU8;
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};

use super::visible::Bell;

pub(super) const IS_OPAQUE: bool = false;

// Like a real parker or poller, it can be rung early or late, and can return for no reason.
loom::thread_local!(static BELL: Arc<Bell> = Arc::default());

pub(super) fn unparker() -> Waker {
    BELL.with(Arc::clone).into()
}

pub(super) fn park() {
    BELL.with(Arc::clone).0.wait();
}
