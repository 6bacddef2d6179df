//! A program's own account of the microtask queue, to hold the loop against.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use super::Tally;

#[derive(Default)]
pub(super) struct Ledger {
    queued: RefCell<VecDeque<u64>>,
    /// Tasks that were aborted, and whose futures have not been dropped yet.
    pub(super) aborted: RefCell<BTreeSet<u64>>,
    latest_number: Cell<u64>,
    pub(super) tally: RefCell<Tally>,
}

impl Ledger {
    pub(super) fn next_number(&self) -> u64 {
        self.latest_number.update(|number| number + 1);
        self.latest_number.get()
    }

    /// Call it just as a microtask is queued.
    pub(super) fn queue_microtask(self: &Rc<Self>) -> Ticket {
        let number = self.next_number();
        self.queued.borrow_mut().push_back(number);
        Ticket(self.clone(), number)
    }

    /// Call it from a macrotask, or from the task that one has just woken.
    #[track_caller]
    pub(super) fn start_macrotask(&self) {
        let (queued, aborted) = (self.queued.borrow(), self.aborted.borrow());
        assert!(queued.is_empty(), "rule 1: {queued:?} have not run");
        assert!(aborted.is_empty(), "{aborted:?} outlived their checkpoint");
        self.tally.borrow_mut().macrotasks += 1;
    }
}

/// A microtask's place in the queue. An aborted task gives it up by dropping it.
pub(super) struct Ticket(Rc<Ledger>, u64);

impl Ticket {
    #[track_caller]
    pub(super) fn start_microtask(self) {
        let oldest = self.0.queued.borrow().front().copied();
        assert_eq!(oldest, Some(self.1), "rule 2: first in, first out");
        self.0.tally.borrow_mut().microtasks += 1;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut queued = self.0.queued.borrow_mut();
        let place = queued.iter().position(|&number| number == self.1);
        queued.remove(place.expect("a ticket is in the queue until it is dropped"));
    }
}
