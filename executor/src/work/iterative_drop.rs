//! Dropping chains of closures without recursion.
//!
//! A promise's handler owns the means to settle the next promise, which owns the next handler, and
//! so on for as long as the user likes. Listeners, watchers and tasks' outputs form such chains
//! too. So one that is let go while another is being dropped waits for its turn. This needs no loop.

use std::panic::Location;

use crate::report::Origin;
use crate::scheduler;
use crate::support::trampoline;

/// Drops `value` before the outermost such call returns. A destructor's panic is contained.
pub(crate) fn drop_iteratively<T: 'static>(location: &'static Location<'static>, value: T) {
    trampoline::call(move || {
        scheduler::with(|state| {
            state
                .reporter()
                .call(Origin::Callback(location), || drop(value))
        });
    });
}

/// Holds a closure of the user's, and drops it through [`drop_iteratively`].
pub(crate) struct IterativeDrop<F: 'static> {
    closure: Option<F>,
    location: &'static Location<'static>,
}

impl<F> IterativeDrop<F> {
    pub(crate) fn new(location: &'static Location<'static>, closure: F) -> Self {
        Self {
            closure: Some(closure),
            location,
        }
    }

    pub(crate) fn get(&self) -> &F {
        self.closure.as_ref().expect("only `drop` takes it")
    }
}

impl<F> Drop for IterativeDrop<F> {
    fn drop(&mut self) {
        drop_iteratively(self.location, self.closure.take());
    }
}
