//! Dropping chains of closures without recursion.
//!
//! A promise's handler owns the means to settle the next promise, which owns the next handler, and
//! so on for as long as the user likes. Listeners, watchers and tasks' outputs form such chains
//! too. So a closure that is let go while another is being dropped waits here for its turn. This
//! needs no loop.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::Location;

use crate::diagnostic::Origin;
use crate::microtask::Callback;
use crate::state::{self, Loop};

pub(crate) struct Disposal {
    waiting: RefCell<VecDeque<Callback>>,
    is_under_way: Cell<bool>,
}

impl Disposal {
    pub(crate) const fn new() -> Self {
        Self {
            waiting: RefCell::new(VecDeque::new()),
            is_under_way: Cell::new(false),
        }
    }
}

impl Loop {
    /// Drops `callback` before the outermost such call returns. A destructor's panic is contained.
    pub(crate) fn dispose_of(&self, callback: Callback) {
        let disposal = &self.disposal;
        if disposal.is_under_way.replace(true) {
            disposal.waiting.borrow_mut().push_back(callback);
            return;
        }
        let mut next = Some(callback);
        while let Some(Callback { location, closure }) = next {
            self.call(Origin::Callback(location), || drop(closure));
            next = disposal.waiting.borrow_mut().pop_front();
        }
        // The state has no destructor, so it must hold no memory when the thread ends.
        disposal.waiting.take();
        disposal.is_under_way.set(false);
    }
}

/// Holds a closure of the user's, and drops it through [`Loop::dispose_of`].
pub(crate) struct Link<F: 'static> {
    closure: Option<F>,
    location: &'static Location<'static>,
}

impl<F> Link<F> {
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

impl<F> Drop for Link<F> {
    fn drop(&mut self) {
        let closure = self.closure.take();
        let owner = Callback::new(self.location, move || drop(closure));
        state::with(|state| state.dispose_of(owner));
    }
}
