//! Rule 12: whatever can stay ready gets 32 operations a turn, and then waits for a macrotask.
//!
//! `microtick_common::budget` counts, and this has what was refused woken. A budget is renewed by a
//! turn, and not by a checkpoint that has no macrotask.

mod foreign;
mod wakes;

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use microtick_common::{budget, per_thread};

use crate::scheduler::{self, key_of};

per_thread! {
    static SHARED: Cell<Budget> = Cell::new(Budget::new());
}

/// Counts one source's operations in the current turn.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Budget(budget::Budget);

impl Budget {
    pub(crate) const fn new() -> Self {
        Self(budget::Budget::new())
    }

    /// Polls `operation` unless it is refused, and counts it if it is ready.
    #[inline]
    pub(crate) fn poll<T>(
        &mut self,
        cx: &mut Context<'_>,
        operation: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        ready!(poll_in_order(cx.waker()));
        if !self.has_remaining() {
            ready!(refuse(cx.waker()));
            *self = Self::new();
        }
        let output = ready!(operation(cx));
        self.0.spend();
        Poll::Ready(output)
    }

    /// As [`Self::poll`], on the budget that is shared by all that has none of its own.
    #[inline]
    pub(crate) fn poll_shared(cx: &mut Context<'_>) -> Poll<()> {
        if Self::with_shared(Self::try_spend) {
            return Poll::Ready(());
        }
        Self::wait_for_shared(cx)
    }

    #[cold]
    fn wait_for_shared(cx: &mut Context<'_>) -> Poll<()> {
        Self::with_shared(|budget| budget.poll(cx, |_| Poll::Ready(())))
    }

    /// Lends the budget of [`Self::poll_shared`].
    #[inline(always)]
    pub(crate) fn with_shared<R>(f: impl FnOnce(&mut Self) -> R) -> R {
        let mut budget = SHARED.with(Cell::get);
        let result = f(&mut budget);
        SHARED.with(|shared| shared.set(budget));
        result
    }

    /// Counts an operation, unless the caller has to [`refuse`] it.
    #[inline(always)]
    pub(crate) fn try_spend(&mut self) -> bool {
        self.0.try_spend()
    }

    #[inline(always)]
    pub(crate) fn has_remaining(&self) -> bool {
        self.0.has_remaining()
    }
}

/// Whether an operation would overtake one that its task has been refused.
#[inline]
pub(crate) fn would_overtake(waker: &Waker) -> bool {
    budget::is_refused() || foreign::is_behind_others(waker)
}

/// Has an operation wait if it [`would_overtake`]. It spends nothing. It may call the waker, so hold
/// no lock.
#[inline]
pub(crate) fn poll_in_order(waker: &Waker) -> Poll<()> {
    if would_overtake(waker) {
        // This does not refuse the rest of the poll, which may hold those that are ahead.
        return wait_for_turn(waker);
    }
    Poll::Ready(())
}

/// Refuses an operation whose budget is spent, and the rest of this poll's, and has a macrotask wake `waker`. It may call
/// the waker, so hold no lock.
///
/// It is ready where no turn could come. The caller then renews its budget and goes ahead.
#[cold]
pub(crate) fn refuse(waker: &Waker) -> Poll<()> {
    let poll = wait_for_turn(waker);
    match poll {
        Poll::Pending => budget::set_refused(true),
        Poll::Ready(()) => foreign::forget_missed_wakes(),
    }
    poll
}

/// Has a macrotask wake `waker`. Where none could come it is ready, and ends the poll's refusal.
#[cold]
fn wait_for_turn(waker: &Waker) -> Poll<()> {
    let poll = match key_of(waker) {
        _ if !is_on_loop() => Poll::Ready(()),
        Some(key) if !foreign::has_waiters() => {
            scheduler::with(|state| wakes::queue_wake_once(state, key));
            Poll::Pending
        }
        _ => foreign::wait(waker),
    };
    poll.map(|()| budget::set_refused(false))
}

/// Whether the caller is a task or callback of this thread's loop.
#[inline]
pub(crate) fn is_on_loop() -> bool {
    scheduler::with(|state| state.status().is_busy())
}

/// Is ready at once, until the turn's budget is spent, and then waits for a macrotask.
///
/// Await it in each round of a long computation, or of a loop over something that is always ready,
/// so that timers and I/O get their turns. The budget is 32 calls a turn, for all tasks together
/// (rule 12). Where no loop is running it never waits.
///
/// ```
/// use std::time::Duration;
/// use microtick::{time::timeout, yield_if_busy};
///
/// let endless = async {
///     loop {
///         yield_if_busy().await;
///     }
/// };
/// let ended = microtick::block_on(async { timeout(Duration::from_millis(1), endless).await });
/// assert!(ended.is_err());
/// ```
#[inline]
pub fn yield_if_busy() -> YieldIfBusy {
    YieldIfBusy(())
}

/// The future of [`yield_if_busy`].
#[derive(Debug)]
#[must_use = "a yield does nothing unless it is awaited"]
pub struct YieldIfBusy(());

impl Future for YieldIfBusy {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Budget::poll_shared(cx)
    }
}
