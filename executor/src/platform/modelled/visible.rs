//! For what users' code synchronises through: primitives that every model sees inside of.
//!
//! A channel's ends are dropped as a failed model unwinds, when a call to loom would abort the
//! process. So these go on working without it.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LockResult, PoisonError};
use std::task::{Wake, Waker};

use loom::sync::Notify;

use super::hooks::switch;
use super::model::has_stopped;

pub(crate) struct Mutex<T> {
    modelled: Option<loom::sync::Mutex<()>>,
    /// Never contended, because `modelled` is taken first.
    value: std::sync::Mutex<T>,
}

pub(crate) struct MutexGuard<'a, T> {
    value: std::sync::MutexGuard<'a, T>,
    _modelled: Option<loom::sync::MutexGuard<'a, ()>>,
}

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            modelled: Some(loom::sync::Mutex::new(())),
            value: std::sync::Mutex::new(value),
        }
    }

    pub(crate) fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        let lock = |mutex| loom::sync::Mutex::lock(mutex).unwrap_or_else(PoisonError::into_inner);
        let lock = |mutex| unless_stopped(|| lock(mutex));
        let modelled = self.modelled.as_ref().and_then(lock);
        Ok(MutexGuard {
            value: self.value.lock().unwrap_or_else(PoisonError::into_inner),
            _modelled: modelled,
        })
    }
}

/// Waiting longer for a lock adds no interleaving to a model.
pub(crate) fn lock_with_backoff<T>(mutex: &Mutex<T>) -> LockResult<MutexGuard<'_, T>> {
    mutex.lock()
}

/// A mutex that loom does not see. Nothing may switch threads while it is held.
pub(crate) fn hidden_mutex<T>(value: T) -> Mutex<T> {
    Mutex {
        modelled: None,
        value: std::sync::Mutex::new(value),
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// Once loom has stopped, it reads as 0.
pub(crate) struct AtomicUsize(loom::sync::atomic::AtomicUsize);

impl AtomicUsize {
    pub(crate) fn new(value: usize) -> Self {
        Self(loom::sync::atomic::AtomicUsize::new(value))
    }

    pub(crate) fn load(&self, order: Ordering) -> usize {
        unless_stopped(|| self.0.load(order)).unwrap_or(0)
    }

    pub(crate) fn store(&self, value: usize, order: Ordering) {
        unless_stopped(|| self.0.store(value, order));
    }

    pub(crate) fn swap(&self, value: usize, order: Ordering) -> usize {
        unless_stopped(|| self.0.swap(value, order)).unwrap_or(0)
    }

    pub(crate) fn fetch_or(&self, value: usize, order: Ordering) -> usize {
        unless_stopped(|| self.0.fetch_or(value, order)).unwrap_or(0)
    }
}

/// Not loom's `park`, whose `unpark` would also release a thread that has gone on to a lock.
pub(crate) fn parker() -> (Waker, impl Fn()) {
    let bell = Arc::<Bell>::default();
    (bell.clone().into(), move || switch(|| bell.0.wait()))
}

/// A waker that ends a wait on its `Notify`.
#[derive(Default)]
pub(super) struct Bell(pub(super) Notify);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        unless_stopped(|| self.0.notify());
    }
}

fn unless_stopped<R>(call: impl FnOnce() -> R) -> Option<R> {
    let mut result = None;
    if !has_stopped() {
        switch(|| result = Some(call()));
    }
    result
}
