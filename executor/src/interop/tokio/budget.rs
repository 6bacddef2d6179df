//! A budget of tokio's for each of the loop's polls, of which tokio sees many as one.
//!
//! tokio has no call that sets the budget. But the guard of `poll_proceed` puts back, as it is
//! dropped, the budget from before it took its unit. So a guard that was taken from a whole budget
//! can renew it, at any later time.

use std::cell::RefCell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tokio::task::coop::{RestoreOnPending, poll_proceed, unconstrained};

use super::inline::poll_fn;

#[derive(Default)]
pub(super) struct Budget {
    /// For the first poll since tokio polled the loop. That gets all 128 units, as it would on tokio.
    first: RefCell<Option<RestoreOnPending>>,
    /// For the others. Each gets 127, since one unit pays for the next guard.
    spare: RefCell<Option<RestoreOnPending>>,
}

#[inline(always)]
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
            first: RefCell::new(None),
            spare: RefCell::new(take_guard()),
        }
    }

    /// Call it whenever tokio polls the loop, before anything has spent the budget.
    #[inline(always)]
    pub(super) fn restock(&self) {
        let mut first = self.first.borrow_mut();
        if first.is_none() {
            *first = take_guard();
        }
    }

    /// Calls `poll` with a new budget, and then puts back the caller's.
    #[inline(always)]
    pub(super) fn lend(&self, poll: impl FnOnce()) {
        let poll = &mut Some(poll);
        let scope = unconstrained(poll_fn(
            #[inline(always)]
            |_| {
                if self.first.take().is_none() {
                    let mut spare = self.spare.borrow_mut();
                    *spare = None;
                    *spare = take_guard();
                }
                if let Some(poll) = poll.take() {
                    poll();
                }
                Poll::Ready(())
            },
        ));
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
