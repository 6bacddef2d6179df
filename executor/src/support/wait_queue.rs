//! Wakers that wait their turn, first come, first served.

use std::collections::VecDeque;
use std::task::Waker;

/// An empty queue with room for more than this many gives its memory back.
const KEPT_CAPACITY: usize = 256;

/// A place in a [`WaitQueue`]. It is never issued twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

/// It never clones, wakes or drops a waker, so it can be used under a lock.
#[derive(Default)]
pub(crate) struct WaitQueue {
    /// In the order of their tickets. One that was removed leaves a gap, but never at the front.
    places: VecDeque<(Ticket, Option<Waker>)>,
    gaps: usize,
    issued: u64,
}

impl WaitQueue {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    #[inline]
    pub(crate) fn push(&mut self, waker: Waker) -> Ticket {
        self.issued += 1;
        self.places.push_back((Ticket(self.issued), Some(waker)));
        Ticket(self.issued)
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Waker> {
        let (_, waker) = self.places.pop_front()?;
        if self.gaps > 0 || self.places.capacity() > KEPT_CAPACITY {
            self.tidy();
        }
        waker
    }

    /// The waker with this ticket, unless it has left the queue.
    #[inline]
    pub(crate) fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Waker> {
        self.place(ticket)?.as_mut()
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Waker> {
        let waker = self.place(ticket)?.take()?;
        self.gaps += 1;
        self.tidy();
        Some(waker)
    }

    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = Waker> + use<> {
        self.gaps = 0;
        let places = std::mem::take(&mut self.places);
        places.into_iter().filter_map(|(_, waker)| waker)
    }

    #[inline]
    fn place(&mut self, ticket: Ticket) -> Option<&mut Option<Waker>> {
        if ticket < self.places.front()?.0 {
            return None;
        }
        let index = self.places.binary_search_by_key(&ticket, |place| place.0);
        Some(&mut self.places[index.ok()?].1)
    }

    /// Closing the gaps only once they are half of the queue takes constant time for each.
    fn tidy(&mut self) {
        while self.places.front().is_some_and(|place| place.1.is_none()) {
            self.places.pop_front();
            self.gaps -= 1;
        }
        if self.gaps > self.places.len() / 2 {
            self.places.retain(|place| place.1.is_some());
            self.gaps = 0;
        }
        if self.places.capacity() > KEPT_CAPACITY.max(4 * self.places.len()) {
            self.places.shrink_to(2 * self.places.len());
        }
    }
}
