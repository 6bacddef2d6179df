//! A sender's wait for room.

use std::mem;
use std::task::{Poll, Waker, ready};

use super::shared::{Locked, Shared, State};
use crate::observe::waker_via;
use crate::report::Via;
use crate::scheduler::key_of;
use crate::support::Ticket;
use crate::work::budget::{poll_in_order, refuse, would_overtake};

/// One send's place among those that wait for room.
pub(super) struct RoomRequest<'a, T> {
    shared: &'a Shared<T>,
    /// A ticket that has left the queue of an open channel has been given room.
    ticket: Option<Ticket>,
}

impl<'a, T> RoomRequest<'a, T> {
    #[inline]
    pub(super) fn new(shared: &'a Shared<T>) -> Self {
        Self {
            shared,
            ticket: None,
        }
    }

    /// Gives the channel, locked, once it is closed or room has been taken for this sender.
    ///
    /// Only a send that has not waited spends the budget, so that waiters keep their order.
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Locked<'a, T>> {
        let taken = self.take_at_once(waker);
        taken.map_or_else(|state| self.wait(state, waker), Poll::Ready)
    }

    /// Takes room if nothing is in the way. Otherwise the lock is the error, for [`Self::wait`].
    #[inline(always)]
    pub(super) fn take_at_once(&self, waker: &Waker) -> Result<Locked<'a, T>, Locked<'a, T>> {
        let mut state = self.shared.lock();
        if self.ticket.is_some()
            || state.room == 0
            || would_overtake(waker)
            || !state.budget.try_spend()
        {
            return Err(state);
        }
        state.room -= 1;
        Ok(state)
    }

    /// Waits for room or for a turn, whichever is lacking.
    #[inline(never)]
    pub(super) fn wait(&mut self, mut state: Locked<'a, T>, waker: &Waker) -> Poll<Locked<'a, T>> {
        if would_overtake(waker) {
            drop(state);
            ready!(poll_in_order(waker));
            state = self.shared.lock();
        }
        if let Some(ticket) = self.ticket {
            return self.poll_ticket(state, ticket, waker);
        }
        loop {
            if state.is_closed || self.shared.find_room(&mut state) {
                if state.budget.try_spend() {
                    self.shared.take_room(&mut state);
                    return Poll::Ready(state);
                }
                drop(state);
                ready!(refuse(waker));
                state = self.shared.lock();
                state.budget.renew();
            } else if key_of(waker).is_some() {
                // A task's own waker is only a number, so it can be copied under the lock.
                if self
                    .join_waiters(&mut state, waker_via(Via::Room, waker))
                    .is_ok()
                {
                    return Poll::Pending;
                }
            } else {
                drop(state);
                let copy = waker_via(Via::Room, waker);
                let joined = self.join_waiters(&mut self.shared.lock(), copy);
                if joined.is_ok() {
                    return Poll::Pending;
                }
                drop(joined);
                state = self.shared.lock();
            }
        }
    }

    /// Hands `waker` back if there is no need to wait after all.
    #[inline(always)]
    fn join_waiters(&mut self, state: &mut State<T>, waker: Waker) -> Result<(), Waker> {
        if state.is_closed || !self.shared.prepare_to_wait(state) {
            return Err(waker);
        }
        self.ticket = Some(state.waiters.push(waker));
        Ok(())
    }

    fn poll_ticket(
        &mut self,
        mut state: Locked<'a, T>,
        ticket: Ticket,
        waker: &Waker,
    ) -> Poll<Locked<'a, T>> {
        if let Some(stored) = state.waiters.get_mut(ticket) {
            if stored.will_wake(waker) {
                return Poll::Pending;
            }
            drop(state);
            if self.replace_waker(ticket, waker_via(Via::Room, waker)) {
                return Poll::Pending;
            }
            state = self.shared.lock();
        }
        self.ticket = None;
        Poll::Ready(state)
    }

    /// Stores `waker` if this sender is still waiting, and says whether it is.
    #[cold]
    fn replace_waker(&self, ticket: Ticket, mut waker: Waker) -> bool {
        let mut state = self.shared.lock();
        let stored = state.waiters.get_mut(ticket);
        stored.map(|stored| mem::swap(stored, &mut waker)).is_some()
    }

    #[cold]
    fn leave(&self, ticket: Ticket) {
        let mut state = self.shared.lock();
        match state.waiters.remove(ticket) {
            None if !state.is_closed => pass_room_on(state),
            _dropped_outside_the_lock => drop(state),
        }
    }
}

impl<T> Drop for RoomRequest<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.leave(ticket);
        }
    }
}

/// Gives up room that was kept for a sender.
pub(super) fn pass_room_on<T>(mut state: Locked<'_, T>) {
    state.room += 1;
    let admitted = state.admit();
    drop(state);
    admitted.into_iter().for_each(Waker::wake);
}
