//! Those who wait on one direction of a source: first come, first served.
//!
//! Waking a waiter takes its waker but leaves its place, which it gives up only when an operation
//! of its own goes through. So one that wakes to find that others were quicker is still ahead of
//! them. No method here calls or drops a waker: they hand it back.

mod queue;

use std::mem;
use std::task::Waker;

use microtick_common::Serial;

use queue::Queue;

/// The most that one macrotask wakes. Waking a whole crowd for what only a few can get would cost
/// its square.
pub(crate) const BATCH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum WaiterId {
    /// One of our futures, which leaves when it is dropped.
    Future(Serial),
    /// A caller of a `poll_` method, known by its waker's two pointers. It gives no notice of
    /// having been cancelled.
    Poller(usize, usize),
}

impl WaiterId {
    #[inline]
    pub(crate) fn of(waker: &Waker) -> Self {
        let vtable = std::ptr::from_ref(waker.vtable());
        Self::Poller(waker.data().addr(), vtable.addr())
    }
}

/// Wakers to wake once nothing is borrowed. Only several need an allocation.
#[derive(Default)]
#[must_use]
pub(crate) enum Wakers {
    #[default]
    None,
    One(Waker),
    Several(Vec<Waker>),
}

impl Wakers {
    #[inline]
    pub(crate) fn for_each(self, mut wake: impl FnMut(Waker)) {
        match self {
            Self::None => {}
            Self::One(waker) => wake(waker),
            Self::Several(wakers) => wakers.into_iter().for_each(wake),
        }
    }
}

#[derive(Default)]
pub(crate) struct Waiters(Places);

/// Nearly every direction only ever has one waiter, which costs no allocation and no hashing.
#[derive(Default)]
enum Places {
    #[default]
    None,
    One(WaiterId, Option<Waker>),
    Several(Box<Queue>),
}

impl Waiters {
    /// How many have not been woken.
    #[inline]
    pub(crate) fn count(&self) -> usize {
        match &self.0 {
            Places::None => 0,
            Places::One(_, waker) => waker.is_some().into(),
            Places::Several(queue) => queue.count(),
        }
    }

    pub(crate) fn is_waiting(&self, id: WaiterId) -> bool {
        match &self.0 {
            Places::None => false,
            Places::One(only, waker) => *only == id && waker.is_some(),
            Places::Several(queue) => queue.is_waiting(id),
        }
    }

    /// Has `id` wait in the place that it has, or else at the back. It swaps `waker` for the one
    /// that this replaces, and returns those that a sweep for cancelled waiters has to wake.
    #[inline]
    pub(crate) fn wait(&mut self, id: WaiterId, waker: &mut Option<Waker>, turn: u64) -> Wakers {
        match &mut self.0 {
            Places::None => self.0 = Places::One(id, waker.take()),
            Places::One(only, stored) if *only == id => mem::swap(stored, waker),
            _ => return Wakers::Several(self.queue(turn).wait(id, waker, turn)),
        }
        Wakers::None
    }

    fn queue(&mut self, turn: u64) -> &mut Queue {
        if let Places::One(id, waker) = &mut self.0 {
            self.0 = Places::Several(Box::new(Queue::starting_with(*id, waker.take(), turn)));
        }
        match &mut self.0 {
            Places::Several(queue) => queue,
            _ => unreachable!("the first waiter needs no queue"),
        }
    }

    /// Takes the wakers of the first [`BATCH`] waiters.
    #[inline]
    pub(crate) fn wake_batch(&mut self, turn: u64) -> Wakers {
        match &mut self.0 {
            Places::None => Wakers::None,
            Places::One(_, waker) => waker.take().map_or(Wakers::None, Wakers::One),
            Places::Several(queue) => Wakers::Several(queue.wake_batch(turn)),
        }
    }

    /// Takes away the place of a future that has finished or been dropped.
    #[must_use]
    pub(crate) fn remove(&mut self, id: WaiterId) -> Option<Waker> {
        let waker = match &mut self.0 {
            Places::One(only, waker) if *only == id => waker.take(),
            Places::Several(queue) => queue.take_waker(id),
            _ => None,
        };
        self.give_up_place(id);
        waker
    }

    /// Takes away a place, unless its owner waits: one task may have several operations under way.
    #[inline]
    pub(crate) fn give_up_place(&mut self, id: WaiterId) {
        let is_empty = match &mut self.0 {
            Places::None => false,
            Places::One(only, waker) => waker.is_none() && *only == id,
            Places::Several(queue) => {
                queue.give_up_place(id);
                queue.is_empty()
            }
        };
        if is_empty {
            self.0 = Places::None;
        }
    }

    /// Keeps the place of `id`, which has been told of readiness, until it is known whether the
    /// operation that `task` tries next goes through.
    pub(crate) fn reserve_place(&mut self, id: WaiterId, task: WaiterId) {
        self.end_reservation();
        match &mut self.0 {
            Places::Several(queue) => queue.reserve(id, task),
            _ => self.give_up_place(id),
        }
    }

    /// The place that is reserved for `task`, if any.
    pub(crate) fn claim_reservation(&mut self, task: WaiterId) -> Option<WaiterId> {
        match &mut self.0 {
            Places::Several(queue) => queue.take_reservation(|owner| owner == task),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn end_reservation(&mut self) {
        if let Places::Several(queue) = &mut self.0
            && let Some(id) = queue.take_reservation(|_| true)
        {
            self.give_up_place(id);
        }
    }

    pub(crate) fn into_wakers(self) -> Wakers {
        match self.0 {
            Places::None => Wakers::None,
            Places::One(_, waker) => waker.map_or(Wakers::None, Wakers::One),
            Places::Several(queue) => Wakers::Several(queue.into_wakers()),
        }
    }
}
