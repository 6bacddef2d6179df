//! Rule 12: whatever can stay ready gets 32 operations a turn, and then waits for a macrotask.
//!
//! A budget is plain data, so what holds one can be `Send`. It is renewed by a turn, and not by a
//! checkpoint that has no macrotask.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::pin::Pin;
use std::ptr;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};

use microtick_common::per_thread;

use crate::scheduler::{self, Job, Loop, Priority, When};

/// As many as a socket gets. Fewer would spend the time on turns, and more would delay timers.
const OPERATIONS_PER_TURN: u8 = 32;
/// How often an operation is refused to a waker that seems not to lead to the loop, before it is
/// let through. A combinator that does lead there gives up polling well before this.
const REFUSALS: u8 = 32;

per_thread! {
    static SHARED: Cell<Budget> = Cell::new(Budget::new());
}

std::thread_local! {
    /// The wakers that have a macrotask queued. A task that spends two budgets in each turn must
    /// not queue two, or the queue would grow without end.
    static WAITING: RefCell<BTreeSet<WakerId>> = const { RefCell::new(BTreeSet::new()) };
}

/// Counts one source's operations in the current turn.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Budget {
    turn: u64,
    /// Operations, and past `OPERATIONS_PER_TURN`, refusals.
    spent: u8,
}

impl Budget {
    pub(crate) const fn new() -> Self {
        Self { turn: 0, spent: 0 }
    }

    /// Polls `operation` unless the budget is spent, and counts it if it is ready.
    #[inline]
    pub(crate) fn poll<T>(
        &mut self,
        cx: &mut Context<'_>,
        operation: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        if self.is_spent() {
            ready!(self.after(wait_for_turn(cx.waker())));
        }
        let output = ready!(operation(cx));
        self.spent += 1;
        Poll::Ready(output)
    }

    /// As [`Self::poll`], on the budget that is shared by all that has none of its own.
    #[inline]
    pub(crate) fn poll_shared(cx: &mut Context<'_>) -> Poll<()> {
        let mut budget = SHARED.with(Cell::get);
        let poll = budget.poll(cx, |_| Poll::Ready(()));
        SHARED.with(|shared| shared.set(budget));
        poll
    }

    /// Counts an operation, unless it has to [`wait_for_turn`]. Threads can share a budget, and one
    /// that is not running a loop leaves it alone.
    #[inline]
    pub(crate) fn try_spend(&mut self) -> bool {
        if is_on_loop() {
            if self.is_spent() {
                return false;
            }
            self.spent += 1;
        }
        true
    }

    #[inline]
    pub(crate) fn is_spent(&mut self) -> bool {
        let turn = scheduler::with(Loop::turn_serial);
        if self.turn != turn {
            *self = Self { turn, spent: 0 };
        }
        self.spent >= OPERATIONS_PER_TURN
    }

    /// Takes note of how [`wait_for_turn`] went, and says whether the operation may go ahead.
    pub(crate) fn after(&mut self, wait: Wait) -> Poll<()> {
        match wait {
            Wait::Queued => return Poll::Pending,
            Wait::Retry if self.spent < OPERATIONS_PER_TURN + REFUSALS => {
                self.spent += 1;
                return Poll::Pending;
            }
            Wait::Retry | Wait::NoLoop => self.spent = 0,
        }
        Poll::Ready(())
    }
}

/// What became of a wait for the next turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    /// A macrotask will wake the waker.
    Queued,
    /// The waker may be that of another executor's `block_on`, which keeps the loop from reaching
    /// a macrotask. It has been woken already.
    Retry,
    /// No loop is running here, so there is no turn to wait for and nothing to starve.
    NoLoop,
}

/// Has a macrotask wake `waker`, if that is sure to come. It calls the waker, so hold no lock.
#[cold]
pub(crate) fn wait_for_turn(waker: &Waker) -> Wait {
    if !is_on_loop() {
        return Wait::NoLoop;
    }
    let is_own = scheduler::key_of(waker).is_some();
    if !is_own && with_waiting(|waiting| waiting.contains(&WakerId::of(waker))) {
        return Wait::Queued;
    }
    if !is_own && !wakes_a_task(waker) {
        return Wait::Retry;
    }
    let waker = waker.clone();
    if !with_waiting(|waiting| !waiting.insert(WakerId::of(&waker))) {
        let job = Job::Wake(Arc::new(Listed(waker)).into());
        scheduler::with(|state| state.schedule(job, When::Queued(Priority::UserVisible)));
    }
    Wait::Queued
}

/// Whether the caller is a task or callback of this thread's loop.
#[inline]
pub(crate) fn is_on_loop() -> bool {
    scheduler::with(Loop::is_busy)
}

/// Wakes `waker`, and says whether that reached this loop, as a combinator's waker does.
fn wakes_a_task(waker: &Waker) -> bool {
    let queued = || scheduler::with(|state| state.tasks().queued().len());
    let before = queued();
    waker.wake_by_ref();
    queued() > before
}

/// The set is gone while the thread's locals are destroyed, and then has nothing in it.
fn with_waiting(f: impl FnOnce(&mut BTreeSet<WakerId>) -> bool) -> bool {
    WAITING.try_with(|waiting| f(&mut waiting.borrow_mut())) == Ok(true)
}

/// What `Waker::will_wake` compares, in a form that has an order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct WakerId(usize, usize);

impl WakerId {
    fn of(waker: &Waker) -> Self {
        Self(waker.data().addr(), ptr::from_ref(waker.vtable()).addr())
    }
}

/// A waker in `WAITING`. Its macrotask wakes it, or else the loop does as it goes.
struct Listed(Waker);

impl Wake for Listed {
    fn wake(self: Arc<Self>) {
        with_waiting(|waiting| waiting.remove(&WakerId::of(&self.0)));
        self.0.wake_by_ref();
    }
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
