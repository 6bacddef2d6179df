//! A budget of tokio's for each of the loop's polls, of which tokio sees many as one.
//!
//! tokio has no call that sets the budget. But the guard of `poll_proceed` puts back, as it is
//! dropped, the budget from before it took its unit. So a guard that was taken from a whole budget
//! can renew it, at any later time.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tokio::task::coop::{RestoreOnPending, poll_proceed, unconstrained};

#[derive(Default)]
pub(super) struct Budget {
    /// For the first poll since tokio polled the loop. That gets all 128 units, as it would on tokio.
    first: Cell<Option<RestoreOnPending>>,
    /// For the others. Each gets 127, since one unit pays for the next guard.
    spare: Cell<Option<RestoreOnPending>>,
}

#[inline]
fn take_guard() -> Option<RestoreOnPending> {
    match poll_proceed(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(guard) => Some(guard),
        Poll::Pending => None,
    }
}

impl Budget {
    /// Call it in a poll by tokio, before anything has spent the budget.
    pub(super) fn new() -> Self {
        Self {
            first: Cell::new(None),
            spare: Cell::new(take_guard()),
        }
    }

    /// Call it whenever tokio polls the loop, before anything has spent the budget.
    #[inline]
    pub(super) fn restock(&self) {
        self.first.set(self.first.take().or_else(take_guard));
    }

    /// Calls `poll` with a new budget, and then puts back the caller's.
    #[inline]
    pub(super) fn lend(&self, poll: &mut dyn FnMut()) {
        let scope = unconstrained(poll_fn(|_| {
            if self.first.take().is_none() {
                drop(self.spare.take());
                self.spare.set(take_guard());
            }
            poll();
            Poll::Ready(())
        }));
        _ = pin!(scope).poll(&mut Context::from_waker(Waker::noop()));
    }
}

impl Drop for Budget {
    /// Otherwise the thread would be left with a budget that nothing renews.
    fn drop(&mut self) {
        let guards = [self.first.take(), self.spare.take()];
        guards.iter().flatten().for_each(|it| it.made_progress());
    }
}
