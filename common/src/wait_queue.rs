//! Wakers that wait their turn, first come, first served.

use std::num::NonZeroU64;
use std::task::Waker;
use std::{iter, mem};

/// A queue with room for more than this many gives memory back once only [`FEW`] wait in it.
const KEPT_CAPACITY: usize = 256;
const FEW: usize = 8;

/// The link at the end of a list. No entry has this index.
const END: usize = usize::MAX;

/// A position in a [`WaitQueue`]. It is never issued twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    /// Counts the arrivals. It also tells this waiter from a later one with the same index.
    number: NonZeroU64,
    index: usize,
}

/// A linked list in the order of its tickets, so a waker can leave from anywhere in constant time.
///
/// It never clones, wakes or drops a waker, so it can be used under a lock. It is not built on the
/// `slab` crate, with which a push and a pop take about 30 more instructions.
#[derive(Debug)]
pub struct WaitQueue {
    entries: Vec<Entry>,
    len: usize,
    front: usize,
    back: usize,
    /// The vacant entries make a second list, through `next`.
    first_vacant: usize,
    /// Where [`Self::put_back`] last inserted, which is where its next search starts.
    last_put_back: usize,
    issued: u64,
}

#[derive(Debug, Default)]
struct Entry {
    /// Its ticket's number and its waker, unless it is vacant.
    waiter: Option<(NonZeroU64, Waker)>,
    previous: usize,
    next: usize,
}

impl Default for WaitQueue {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            len: 0,
            front: END,
            back: END,
            first_vacant: END,
            last_put_back: END,
            issued: 0,
        }
    }
}

impl WaitQueue {
    /// How many wakers there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds `waker` at the back.
    #[inline]
    pub fn push(&mut self, waker: Waker) -> Ticket {
        let number = NonZeroU64::MIN.saturating_add(self.issued);
        self.issued = number.get();
        self.link(number, waker, self.back, END)
    }

    /// Puts `waker` where this queue's `ticket` stands, even if that has left. Returns the ticket to
    /// hold from now on, and the waker that was there.
    ///
    /// A ticket that was popped is older than all that never were, so the search passes only others
    /// that were put back. It passes none if they return in the order in which they were popped.
    pub fn put_back(&mut self, ticket: Ticket, waker: Waker) -> (Ticket, Option<Waker>) {
        if let Some(stored) = self.get_mut(ticket) {
            return (ticket, Some(mem::replace(stored, waker)));
        }
        let is_older = |index| self.number_at(index).is_some_and(|it| it < ticket.number);
        let (mut previous, mut next) = (END, self.front);
        if is_older(self.last_put_back) {
            next = self.last_put_back;
        }
        while is_older(next) {
            (previous, next) = (next, self.entries[next].next);
        }
        let ticket = self.link(ticket.number, waker, previous, next);
        self.last_put_back = ticket.index;
        (ticket, None)
    }

    /// Whether the waker with this ticket is still in the queue.
    #[inline]
    pub fn contains(&self, ticket: Ticket) -> bool {
        self.number_at(ticket.index) == Some(ticket.number)
    }

    /// Takes the waker at the front.
    #[inline]
    pub fn pop(&mut self) -> Option<Waker> {
        self.unlink(self.front)
    }

    /// The waker with this ticket, unless it has left the queue.
    #[inline]
    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Waker> {
        let (number, waker) = self.entries.get_mut(ticket.index)?.waiter.as_mut()?;
        (*number == ticket.number).then_some(waker)
    }

    /// Takes the waker with this ticket, unless it has left the queue.
    pub fn remove(&mut self, ticket: Ticket) -> Option<Waker> {
        self.get_mut(ticket)?;
        self.unlink(ticket.index)
    }

    /// Lends each waker to `visit`, oldest first.
    pub fn for_each(&mut self, mut visit: impl FnMut(Ticket, &mut Waker)) {
        let mut index = self.front;
        while let Some(entry) = self.entries.get_mut(index)
            && let Some((number, ref mut waker)) = entry.waiter
        {
            visit(Ticket { number, index }, waker);
            index = entry.next;
        }
    }

    /// Takes every waker, oldest first.
    pub fn take_all(&mut self) -> impl Iterator<Item = Waker> + use<> {
        let mut taken = mem::take(self);
        self.issued = taken.issued;
        iter::from_fn(move || taken.pop())
    }

    #[inline]
    fn number_at(&self, index: usize) -> Option<NonZeroU64> {
        Some(self.entries.get(index)?.waiter.as_ref()?.0)
    }

    #[inline]
    fn link(&mut self, number: NonZeroU64, waker: Waker, previous: usize, next: usize) -> Ticket {
        if self.first_vacant == END {
            self.grow();
        }
        let index = self.first_vacant;
        let entry = &mut self.entries[index];
        self.first_vacant = mem::replace(&mut entry.next, next);
        entry.previous = previous;
        // It is vacant, so there is nothing to drop.
        mem::forget(entry.waiter.replace((number, waker)));
        self.set_next(previous, index);
        self.set_previous(next, index);
        self.len += 1;
        Ticket { number, index }
    }

    #[cold]
    fn grow(&mut self) {
        self.first_vacant = self.entries.len();
        self.entries.push(Entry {
            next: END,
            ..Entry::default()
        });
    }

    #[inline]
    fn unlink(&mut self, index: usize) -> Option<Waker> {
        let entry = self.entries.get_mut(index)?;
        let (previous, next) = (entry.previous, entry.next);
        let (_, waker) = entry.waiter.take()?;
        entry.next = mem::replace(&mut self.first_vacant, index);
        self.set_next(previous, next);
        self.set_previous(next, previous);
        self.len -= 1;
        if self.entries.len() > KEPT_CAPACITY && self.len <= FEW {
            self.shrink();
        }
        Some(waker)
    }

    /// Tickets hold indices, so only what lies past the last waiter can go.
    #[cold]
    fn shrink(&mut self) {
        let mut needed = 0;
        self.for_each(|ticket, _| needed = needed.max(ticket.index + 1));
        if needed > self.entries.len() / 2 {
            return;
        }
        self.entries.truncate(needed);
        self.entries.shrink_to_fit();
        self.first_vacant = END;
        for (index, entry) in self.entries.iter_mut().enumerate().rev() {
            if entry.waiter.is_none() {
                entry.next = mem::replace(&mut self.first_vacant, index);
            }
        }
    }

    #[inline]
    fn set_next(&mut self, index: usize, next: usize) {
        match self.entries.get_mut(index) {
            Some(entry) => entry.next = next,
            None => self.front = next,
        }
    }

    #[inline]
    fn set_previous(&mut self, index: usize, previous: usize) {
        match self.entries.get_mut(index) {
            Some(entry) => entry.previous = previous,
            None => self.back = previous,
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn tickets_stay_in_order_whatever_leaves_and_is_put_back() {
        let mut queue = WaitQueue::default();
        let (mut queued, mut left) = (Vec::new(), Vec::new());
        for step in 0..7000 {
            let random = crate::mix(step, 0) as usize;
            // It grows past the capacity that it keeps, and is all but emptied, by turns.
            let is_draining = step % 3000 > 2000 && queued.len() > 3;
            let (action, pick) = (random % if is_draining { 2 } else { 5 }, random / 5);
            match action {
                0 if !queued.is_empty() => {
                    assert!(queue.pop().is_some());
                    left.push(queued.remove(0));
                }
                1 if !queued.is_empty() => {
                    let ticket = queued.remove(pick % queued.len());
                    assert!(queue.remove(ticket).is_some());
                    left.push(ticket);
                }
                2 if !left.is_empty() => {
                    let old = left.swap_remove(pick % left.len());
                    let (ticket, replaced) = queue.put_back(old, Waker::noop().clone());
                    assert!(replaced.is_none() && ticket.number == old.number);
                    queued.push(ticket);
                    queued.sort();
                }
                _ => queued.push(queue.push(Waker::noop().clone())),
            }
            let mut found = Vec::new();
            queue.for_each(|ticket, _| found.push(ticket));
            assert_eq!(found, queued);
            assert!(!left.iter().any(|&ticket| queue.contains(ticket)));
        }
        assert_eq!(queue.take_all().count(), queued.len());
        assert!(queue.push(Waker::noop().clone()) > queued[queued.len() - 1]);
    }
}
