//! Noting what ran, and in which order.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

/// Shorthand for [`Duration::from_millis`].
pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// A list that its clones share.
#[derive(Debug)]
pub struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T: 'static> Log<T> {
    /// An empty log.
    pub fn new() -> Self {
        Self(Rc::default())
    }

    /// Adds an entry.
    pub fn push(&self, entry: T) {
        self.0.borrow_mut().push(entry);
    }

    /// A callback that adds an entry.
    pub fn pusher(&self, entry: T) -> impl FnOnce() + use<T> {
        let log = self.clone();
        move || log.push(entry)
    }

    /// Removes and returns the entries so far.
    pub fn take(&self) -> Vec<T> {
        self.0.take()
    }
}

impl<T: 'static> Default for Log<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Calls a closure when it is dropped.
#[derive(Debug)]
pub struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> OnDrop<F> {
    /// Wraps `f`.
    pub fn new(f: F) -> Self {
        Self(Some(f))
    }
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        if let Some(f) = self.0.take() {
            f();
        }
    }
}
