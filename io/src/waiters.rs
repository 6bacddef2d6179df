//! The wakers that wait on one direction of a source.

use std::task::Waker;

/// Names a waiter that takes itself off the list when its operation is cancelled.
pub(crate) type Ticket = u64;

/// How many waiters without a ticket gather before the first roll call.
const FIRST_ROLL_CALL: usize = 64;
/// Each roll call makes room for this many more, so a real crowd is soon left in peace.
const ROLL_CALL_STEP: usize = 4;

/// Every waiter is kept: waking one to make room for another would never end under a strict
/// checkpoint.
///
/// `poll_read` and its like give no notice of cancellation, so their wakers would pile up on a
/// quiet source. When there are many, a *roll call* wakes them all, and the live ones come back.
#[derive(Default)]
pub(crate) struct Waiters {
    /// In the order they came.
    list: Vec<(Option<Ticket>, Waker)>,
    next_ticket: Ticket,
    ticketless: usize,
    roll_calls: usize,
}

impl Waiters {
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(crate) fn issue_ticket(&mut self) -> Ticket {
        self.next_ticket += 1;
        self.next_ticket
    }

    /// Whether `waker` is among the latest to wait here without a ticket. Searching all of a crowd
    /// would cost more than a duplicate does, which the next roll call removes.
    pub(crate) fn contains(&self, waker: &Waker) -> bool {
        let mut latest = self.list.iter().rev().take(FIRST_ROLL_CALL);
        latest.any(|waiter| waiter.0.is_none() && waiter.1.will_wake(waker))
    }

    /// Adds a waiter, and returns the wakers of a roll call if one is due.
    #[must_use]
    pub(crate) fn push(&mut self, ticket: Option<Ticket>, waker: Waker) -> Vec<Waker> {
        let mut called = Vec::new();
        if ticket.is_none() {
            if self.ticketless >= FIRST_ROLL_CALL + self.roll_calls * ROLL_CALL_STEP {
                let ticketless = self.list.extract_if(.., |waiter| waiter.0.is_none());
                called.extend(ticketless.map(|waiter| waiter.1));
                self.ticketless = 0;
                self.roll_calls += 1;
            }
            self.ticketless += 1;
        }
        if self.list.capacity() == 0 {
            // Nearly every direction only ever has one.
            self.list.reserve_exact(1);
        }
        self.list.push((ticket, waker));
        called
    }

    #[must_use]
    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Waker> {
        let position = (self.list.iter()).rposition(|waiter| waiter.0 == Some(ticket))?;
        Some(self.list.remove(position).1)
    }

    /// Moves every waker to `woken`.
    pub(crate) fn drain_into(&mut self, woken: &mut Vec<Waker>) {
        // Keep only the room that this crowd needed.
        self.roll_calls = self.roll_calls.min(self.ticketless);
        self.ticketless = 0;
        woken.extend(self.list.drain(..).map(|waiter| waiter.1));
    }
}
