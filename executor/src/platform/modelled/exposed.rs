//! For this crate's own models: primitives whose every step loom sees.

use std::sync::Arc;

use loom::sync::Notify;
pub(crate) use loom::sync::atomic::{AtomicU8, AtomicUsize};
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};

pub(super) const IS_OPAQUE: bool = false;

loom::thread_local!(static PARKER: Parker = Parker(Arc::default()));

/// Like a real parker or poller, it can be rung early or late, and can return for no reason.
#[derive(Clone)]
pub(crate) struct Parker(Arc<Notify>);

impl Parker {
    pub(super) fn current() -> Self {
        PARKER.with(Self::clone)
    }

    pub(super) fn park(&self) {
        self.0.wait();
    }

    pub(super) fn unpark(&self) {
        self.0.notify();
    }
}
