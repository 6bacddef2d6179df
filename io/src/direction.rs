//! Rule 8 for one direction of a source: when to try an operation, and whom to wake.

use std::task::Waker;

use microtick_common::budget::{self, Budget};

use crate::waiters::{BATCH, WaiterId, Waiters, Wakers};

/// Every look reports every queued source again, and the loop looks for each timer that comes due.
/// So thousands of busy sources beside a fast timer would cost their square. This many reports cost
/// about as much as the two system calls that pause the interest and resume it. Without pausing,
/// 2,000 ready sockets whose tasks each sleep took 14 times the CPU, in a debug build.
const REPEAT_LIMIT: u8 = 16;

/// One false report is common, as when processes share a listener. More mean a lasting state.
const FALSE_REPORT_LIMIT: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

impl Direction {
    pub(crate) const BOTH: [Self; 2] = [Self::Read, Self::Write];
}

/// How much the outcome of a source's operations says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// One of `net`'s: each operation is a system call, whose outcome is noted.
    Socket,
    /// An `Async`: a closure may give `WouldBlock` with data left, and `get_ref` goes unseen.
    Opaque,
}

/// What an operation has to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// A report from the poller.
    Readiness,
    /// A macrotask that is queued at once.
    Turn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// It succeeded or failed, and the next may too.
    Done,
    /// It moved fewer bytes of a stream than it could have, so the next would block.
    Short,
    WouldBlock,
}

/// Why a direction's macrotask is queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The poller reported it, or a waiter needs a turn.
    Ready,
    /// The last one left waiters over. It is cancelled if those it woke use everything up.
    NextBatch,
}

/// The latest news of a direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Latest {
    #[default]
    Nothing,
    Macrotask,
    Operation(Outcome),
}

#[derive(Default)]
pub(crate) struct DirectionState {
    latest: Latest,
    /// An operation found nothing to do since the last macrotask.
    found_empty: bool,
    /// A socket's last write went through whole, and no wait for readiness has ended since.
    may_have_room: bool,
    /// How many macrotasks in a row were followed by `WouldBlock`.
    false_reports: u8,
    /// Which of the source's macrotasks is for this direction.
    queued: Option<(u64, Cause)>,
    /// How often the poller has reported it again while it was queued.
    repeats: u8,
    budget: Budget,
    waiters: Waiters,
}

/// Operations.
impl DirectionState {
    /// Spends one operation of the budget, or says why none is to be tried now.
    #[inline(always)]
    pub(crate) fn begin(&mut self, (kind, direction): (Kind, Direction)) -> Option<Obstacle> {
        // Linux calls a socket writable only when much of its buffer is free, so a write may fit
        // long before the next report.
        let is_always_tried = (kind, direction) == (Kind::Socket, Direction::Write);
        if (is_always_tried || !self.found_empty) && self.budget.try_spend() {
            None
        } else if self.found_empty {
            Some(Obstacle::Readiness)
        } else {
            budget::set_refused(true);
            Some(Obstacle::Turn)
        }
    }

    /// Notes how an operation of `waiter` ended. One with no waiter is a `try_` method's, which
    /// never holds later operations back.
    #[inline(always)]
    pub(crate) fn finish(
        &mut self,
        (kind, direction): (Kind, Direction),
        outcome: Outcome,
        waiter: Option<WaiterId>,
    ) {
        if outcome != Outcome::WouldBlock {
            self.false_reports = 0;
            self.waiters.end_reservation();
        } else if self.latest == Latest::Macrotask && kind == Kind::Socket {
            self.false_reports = self.false_reports.saturating_add(1);
        }
        if outcome != Outcome::Done {
            self.queued.take_if(|(_, cause)| *cause == Cause::NextBatch);
        }
        self.latest = Latest::Operation(outcome);
        self.may_have_room =
            (kind, direction, outcome) == (Kind::Socket, Direction::Write, Outcome::Done);
        if let Some(waiter) = waiter {
            self.found_empty = match outcome {
                Outcome::Done => false,
                Outcome::Short => direction == Direction::Read,
                Outcome::WouldBlock => true,
            };
            if outcome != Outcome::WouldBlock {
                self.waiters.give_up_place(waiter);
            }
        }
    }

    /// Whether the poller keeps calling it ready while operations would block, as it does for
    /// urgent data or a queued error. Only an edge-triggered wait can then sleep.
    #[inline]
    pub(crate) fn is_falsely_ready(&self) -> bool {
        self.false_reports >= FALSE_REPORT_LIMIT
    }

    /// Whether nothing has happened since an operation gave `WouldBlock`.
    pub(crate) fn would_block(&self) -> bool {
        self.latest == Latest::Operation(Outcome::WouldBlock)
    }

    pub(crate) fn is_just_reported(&self) -> bool {
        self.latest == Latest::Macrotask
    }
}

/// Waits for readiness, whose callers make the operation themselves.
impl DirectionState {
    /// What a wait for the next macrotask is to wait for.
    pub(crate) fn obstacle_to_readiness(&self) -> Obstacle {
        match self.may_have_room {
            true => Obstacle::Turn,
            false => Obstacle::Readiness,
        }
    }

    /// The place that `task` had, if it was told of readiness only to find nothing left.
    pub(crate) fn reclaim_place(&mut self, task: WaiterId) -> Option<WaiterId> {
        if !self.would_block() {
            self.waiters.end_reservation();
        }
        self.waiters.claim_reservation(task)
    }

    /// Whether a macrotask has woken `waiter`, which has waited.
    pub(crate) fn is_woken(&self, waiter: WaiterId) -> bool {
        !self.waiters.is_waiting(waiter)
    }

    /// Ends the wait of `waiter`, unless it has not been woken yet.
    pub(crate) fn end_wait(&mut self, waiter: WaiterId, task: WaiterId) -> bool {
        let is_woken = self.is_woken(waiter);
        if is_woken {
            self.may_have_room = false;
            self.waiters.reserve_place(waiter, task);
        }
        is_woken
    }

    /// Tells `task` that an operation is worth trying, or says what it has to wait for.
    pub(crate) fn poll_ready(&mut self, kind: Kind, task: WaiterId) -> Option<Obstacle> {
        let has_worked = kind == Kind::Socket && self.latest == Latest::Operation(Outcome::Done);
        if has_worked || self.is_just_reported() {
            if kind == Kind::Opaque {
                // Its `WouldBlock` may go unseen, so each macrotask counts once.
                self.latest = Latest::Nothing;
                self.waiters.give_up_place(task);
                return None;
            } else if self.budget.try_spend() {
                self.waiters.claim_reservation(task);
                self.waiters.reserve_place(task, task);
                return None;
            } else if has_worked || budget::is_refused() {
                budget::set_refused(true);
                return Some(Obstacle::Turn);
            }
            self.latest = Latest::Nothing;
        }
        self.reclaim_place(task);
        Some(Obstacle::Readiness)
    }
}

/// Waiters and macrotasks.
impl DirectionState {
    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        self.waiters.count() > 0
    }

    /// Whether one more waiter might be left over by a macrotask, and so depend on the poller.
    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        self.waiters.count() >= BATCH
    }

    /// Whether its becoming ready is worth a macrotask.
    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.found_empty || self.has_waiters()
    }

    /// See [`Waiters::wait`].
    #[inline]
    pub(crate) fn wait(
        &mut self,
        id: WaiterId,
        waker: &mut Option<Waker>,
        turn: u64,
        has_ended: impl Fn(WaiterId) -> bool,
    ) -> Wakers {
        self.waiters.wait(id, waker, turn, has_ended)
    }

    /// See [`Waiters::wait_alone`].
    #[inline(always)]
    pub(crate) fn wait_alone(&mut self, id: WaiterId, waker: &mut Option<Waker>) -> bool {
        self.waiters.wait_alone(id, waker)
    }

    #[inline(always)]
    pub(crate) fn is_shared(&self) -> bool {
        self.waiters.has_queue()
    }

    #[must_use]
    pub(crate) fn cancel(&mut self, id: WaiterId) -> Option<Waker> {
        self.waiters.remove(id)
    }

    pub(crate) fn into_wakers(self) -> Wakers {
        self.waiters.into_wakers()
    }

    /// Counts a report from the poller, and says whether further ones are best stopped.
    #[inline(always)]
    pub(crate) fn count_report(&mut self) -> bool {
        self.repeats = match self.queued {
            Some(_) => self.repeats.saturating_add(1),
            None => 0,
        };
        self.repeats >= REPEAT_LIMIT && !self.is_crowded()
    }

    /// The number of the macrotask that is queued for it.
    #[inline]
    pub(crate) fn macrotask(&self) -> Option<u64> {
        Some(self.queued?.0)
    }

    #[inline]
    pub(crate) fn set_macrotask(&mut self, number: u64, cause: Cause) {
        self.queued = Some((number, cause));
    }

    /// Runs its macrotask. Returns whom to wake, and whether a next batch could be of use: without
    /// an operation that went through, waiters who always come back would get batches for ever.
    pub(crate) fn fire(&mut self, turn: u64) -> (Wakers, bool) {
        let is_first_batch = matches!(self.queued, Some((_, Cause::Ready)));
        let is_flowing = is_first_batch || self.latest == Latest::Operation(Outcome::Done);
        self.note_macrotask();
        (self.waiters.wake_batch(turn), is_flowing)
    }

    /// As [`Self::fire`], for a direction that is not shared.
    #[inline(always)]
    pub(crate) fn fire_alone(&mut self) -> Option<Waker> {
        self.note_macrotask();
        self.waiters.wake_only()
    }

    #[inline(always)]
    fn note_macrotask(&mut self) {
        (self.queued, self.latest, self.found_empty) = (None, Latest::Macrotask, false);
    }
}
