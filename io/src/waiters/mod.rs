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

/// Nearly every direction only ever has one waiter, which costs no allocation and no hashing.
#[derive(Default)]
pub(crate) struct Waiters {
    /// The owner of the only place, while there is no queue.
    only: Option<WaiterId>,
    /// Its waker, unless it has been woken.
    waker: Option<Waker>,
    queue: Option<Box<Queue>>,
}

impl Waiters {
    /// How many have not been woken.
    #[inline]
    pub(crate) fn count(&self) -> usize {
        match &self.queue {
            None => self.waker.is_some().into(),
            Some(queue) => queue.count(),
        }
    }

    pub(crate) fn is_waiting(&self, id: WaiterId) -> bool {
        match &self.queue {
            None => self.only == Some(id) && self.waker.is_some(),
            Some(queue) => queue.is_waiting(id),
        }
    }

    /// Has `id` wait in the place that it has, or else at the back. It swaps `waker` for the one
    /// that this replaces, and returns those that a sweep for cancelled waiters has to wake.
    /// `has_ended` tells the sweep of waiters that cannot come back.
    pub(crate) fn wait(
        &mut self,
        id: WaiterId,
        waker: &mut Option<Waker>,
        turn: u64,
        has_ended: impl Fn(WaiterId) -> bool,
    ) -> Wakers {
        if self.wait_alone(id, waker) {
            return Wakers::None;
        }
        let queue = self.queue.get_or_insert_default();
        if let Some(first) = self.only.take() {
            queue.push(first, self.waker.take(), turn);
        }
        Wakers::Several(queue.wait(id, waker, turn, has_ended))
    }

    /// As [`Self::wait`], but does nothing and returns `false` if another has a place.
    #[inline(always)]
    pub(crate) fn wait_alone(&mut self, id: WaiterId, waker: &mut Option<Waker>) -> bool {
        let is_alone = self.queue.is_none() && self.only.is_none_or(|only| only == id);
        if is_alone {
            self.only = Some(id);
            mem::swap(&mut self.waker, waker);
        }
        is_alone
    }

    #[inline(always)]
    pub(crate) fn has_queue(&self) -> bool {
        self.queue.is_some()
    }

    /// Takes the waker of the only waiter, if there is no queue.
    #[inline(always)]
    pub(crate) fn wake_only(&mut self) -> Option<Waker> {
        self.waker.take()
    }

    /// Takes the wakers of the first [`BATCH`] waiters.
    pub(crate) fn wake_batch(&mut self, turn: u64) -> Wakers {
        match &mut self.queue {
            None => self.wake_only().map_or(Wakers::None, Wakers::One),
            Some(queue) => Wakers::Several(queue.wake_batch(turn)),
        }
    }

    /// Takes away the place of a future that has finished or been dropped.
    #[must_use]
    pub(crate) fn remove(&mut self, id: WaiterId) -> Option<Waker> {
        let waker = match &mut self.queue {
            None => self.waker.take_if(|_| self.only == Some(id)),
            Some(queue) => queue.take_waker(id),
        };
        self.give_up_place(id);
        waker
    }

    /// Takes away a place, unless its owner waits: one task may have several operations under way.
    #[inline(always)]
    pub(crate) fn give_up_place(&mut self, id: WaiterId) {
        if self.has_queue() {
            self.give_up_place_in_queue(id);
        } else if self.only == Some(id) && self.waker.is_none() {
            self.only = None;
        }
    }

    #[cold]
    fn give_up_place_in_queue(&mut self, id: WaiterId) {
        self.queue.take_if(|queue| {
            queue.give_up_place(id);
            queue.is_empty()
        });
    }

    /// Keeps the place of `id`, which has been told of readiness, until it is known whether the
    /// operation that `task` tries next goes through.
    pub(crate) fn reserve_place(&mut self, id: WaiterId, task: WaiterId) {
        self.end_reservation();
        match &mut self.queue {
            Some(queue) => queue.reserve(id, task),
            None => self.give_up_place(id),
        }
    }

    /// The place that is reserved for `task`, if any.
    pub(crate) fn claim_reservation(&mut self, task: WaiterId) -> Option<WaiterId> {
        self.queue.as_mut()?.take_reservation(|owner| owner == task)
    }

    #[inline(always)]
    pub(crate) fn end_reservation(&mut self) {
        if let Some(id) = (self.queue.as_mut()).and_then(|queue| queue.take_reservation(|_| true)) {
            self.give_up_place_in_queue(id);
        }
    }

    pub(crate) fn into_wakers(self) -> Wakers {
        match self.queue {
            None => self.waker.map_or(Wakers::None, Wakers::One),
            Some(queue) => Wakers::Several(queue.into_wakers()),
        }
    }
}
