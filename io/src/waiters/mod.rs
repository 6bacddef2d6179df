//! Those who wait on one direction of a source: first come, first served.
//!
//! A waiter's ticket is its position in the queue. A wake takes the waiter out, but it keeps the
//! ticket until an operation of its own goes through. So one that wakes to find that others were
//! quicker returns ahead of them. A future holds its own ticket, and [`Waiters`] holds those of the
//! *callers* of `poll_` methods. No method here calls, clones or drops a waiter's waker.

mod callers;

use std::task::Waker;

use microtick_common::{Ticket, WaitQueue};

use crate::reactor;
use callers::Callers;

/// Tells one waiter from another by its waker's two pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WakerId(usize, usize);

impl WakerId {
    #[inline]
    pub(crate) fn of(waker: &Waker) -> Self {
        let vtable = std::ptr::from_ref(waker.vtable());
        Self(waker.data().addr(), vtable.addr())
    }
}

#[derive(Default)]
pub(crate) struct Waiters {
    pub(crate) queue: WaitQueue,
    /// Nearly every direction has one caller at a time, which this spares the hashing.
    only_caller: Option<(WakerId, Ticket)>,
    /// Takes the place of `only_caller` once there have been two at a time.
    callers: Option<Box<Callers>>,
    /// The ticket of the task that was last told of readiness. Its wait is over, but if its
    /// operation then finds nothing, its next wait gets this ticket.
    pub(crate) reserved: Option<(WakerId, Ticket)>,
}

impl Waiters {
    /// Queues `waker`, by the ticket that it holds if it has waited before. Returns the ticket to
    /// hold now, and the waker that it replaces.
    #[inline(always)]
    pub(crate) fn add(&mut self, held: Option<Ticket>, waker: Waker) -> (Ticket, Option<Waker>) {
        let is_own = |reserved: &mut (WakerId, _)| reserved.0 == WakerId::of(&waker);
        match held.or_else(|| Some(self.reserved.take_if(is_own)?.1)) {
            Some(ticket) => self.queue.put_back(ticket, waker),
            None => (self.queue.push(waker), None),
        }
    }

    /// As [`Self::add`], but holds the ticket on the caller's behalf.
    #[inline(always)]
    pub(crate) fn add_caller(&mut self, waker: Waker) -> Option<Waker> {
        let caller = WakerId::of(&waker);
        if self.callers.is_some() || self.only_caller.is_some_and(|only| only.0 != caller) {
            return self.add_one_of_several(waker);
        }
        let (ticket, replaced) = self.add(self.only_caller.map(|only| only.1), waker);
        self.only_caller = Some((caller, ticket));
        replaced
    }

    #[cold]
    fn add_one_of_several(&mut self, waker: Waker) -> Option<Waker> {
        let (caller, mut callers) = (WakerId::of(&waker), self.callers.take().unwrap_or_default());
        let (first, task) = (self.only_caller.take(), reactor::running_task());
        callers
            .tickets
            .extend(first.map(|(first, ticket)| (first, (ticket, None))));
        let (ticket, replaced) = self.add(callers.arrive(caller, task), waker);
        callers.tickets.insert(caller, (ticket, task));
        self.callers = Some(callers);
        replaced
    }

    /// Takes away the ticket of a caller that has been served. One that is still in the queue keeps
    /// it, because a task may have several operations under way.
    #[inline]
    pub(crate) fn release(&mut self, caller: WakerId) -> Option<Ticket> {
        if let Some(callers) = &mut self.callers {
            return callers.release(caller, &self.queue);
        }
        let is_served = |only: &mut (_, _)| only.0 == caller && !self.queue.contains(only.1);
        Some(self.only_caller.take_if(is_served)?.1)
    }

    /// Whether the wakers of cancelled callers may have piled up.
    #[inline]
    pub(crate) fn is_sweep_due(&self) -> bool {
        let callers = self.callers.as_ref();
        callers.is_some_and(|callers| callers.is_sweep_due(&self.queue))
    }

    /// Returns the callers' wakers, and the index of the one to give to [`Self::keep_sample`].
    pub(crate) fn sweep(&mut self) -> (Vec<Waker>, usize) {
        self.callers.get_or_insert_default().sweep(&mut self.queue)
    }

    /// Keeps the latest sweep's sample, and returns the waker that is no longer needed.
    pub(crate) fn keep_sample(&mut self, waker: Waker) -> Option<Waker> {
        self.callers.get_or_insert_default().keep_sample(waker)
    }
}
