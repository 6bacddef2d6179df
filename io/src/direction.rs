//! Rule 8 for one direction of a source: when to try an operation, and what to wait for otherwise.

use microtick_common::budget::{self, Budget};

use crate::waiters::{Waiters, WakerId};

/// The most waiters that one macrotask wakes. Waking all for what only a few can get would cost the
/// square of their number.
pub(crate) const BATCH: usize = 32;

/// Every look reports every queued source again, and the loop looks for each timer that comes due.
/// So thousands of busy sources beside a fast timer would cost their square. This many reports cost
/// about as much as the two system calls that pause the interest and resume it.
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
pub(crate) enum SourceKind {
    /// A socket of `net`: each operation is a system call, whose outcome is noted.
    Socket,
    /// An `Async`: a closure may give `WouldBlock` with data left, and `get_ref` goes unseen.
    Opaque,
}

/// What an operation has to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitFor {
    /// A report from the poller.
    Readiness,
    /// A macrotask that is queued at once, and renews the budget.
    Turn,
}

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// It succeeded or failed, and the next may too.
    Done,
    /// It moved fewer bytes of a stream than it could have, so the next would block.
    Short,
    WouldBlock,
}

/// The macrotask that is queued for a direction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Queued {
    /// Which of the source's macrotasks it is, counting from 1.
    pub(crate) number: u64,
    /// The macrotask only serves waiters that the last one left over, so it is cancelled if the data runs out.
    pub(crate) is_next_batch: bool,
}

/// The latest thing that happened to a direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Latest {
    #[default]
    Nothing,
    Macrotask,
    Operation(Outcome),
}

#[derive(Default)]
pub(crate) struct DirectionState {
    pub(crate) waiters: Waiters,
    pub(crate) queued: Option<Queued>,
    /// A socket's last write went through whole, and no wait for readiness has ended since.
    pub(crate) may_have_room: bool,
    latest: Latest,
    /// An operation found nothing to do since the last macrotask.
    found_empty: bool,
    /// How many macrotasks in a row were followed by `WouldBlock`.
    false_reports: u8,
    /// How often the poller has reported the direction again while its macrotask was queued.
    repeats: u8,
    budget: Budget,
}

impl DirectionState {
    /// Spends one operation of the budget, or says what to wait for instead.
    #[inline]
    pub(crate) fn begin(&mut self, kind: SourceKind, direction: Direction) -> Option<WaitFor> {
        // Linux calls a socket writable only when much of its buffer is free, so a write may fit
        // long before the next report.
        let is_always_tried = (kind, direction) == (SourceKind::Socket, Direction::Write);
        if (is_always_tried || !self.found_empty) && self.budget.try_spend() {
            None
        } else if self.found_empty {
            Some(WaitFor::Readiness)
        } else {
            budget::set_refused(true);
            Some(WaitFor::Turn)
        }
    }

    /// Notes how an operation of `task` ended. One with no task is a `try_` method's, which never
    /// holds later operations back.
    #[inline(always)]
    pub(crate) fn finish(
        &mut self,
        kind: SourceKind,
        direction: Direction,
        outcome: Outcome,
        task: Option<WakerId>,
    ) {
        if outcome != Outcome::WouldBlock {
            self.false_reports = 0;
            self.waiters.reserved = None;
            task.and_then(|task| self.waiters.release(task));
        } else if self.is_just_reported() && kind == SourceKind::Socket {
            self.false_reports = self.false_reports.saturating_add(1);
        }
        if outcome != Outcome::Done {
            self.queued.take_if(|queued| queued.is_next_batch);
        }
        self.latest = Latest::Operation(outcome);
        self.may_have_room =
            (kind, direction, outcome) == (SourceKind::Socket, Direction::Write, Outcome::Done);
        if task.is_some() {
            self.found_empty = match outcome {
                Outcome::Done => false,
                Outcome::Short => direction == Direction::Read,
                Outcome::WouldBlock => true,
            };
        }
    }

    /// Tells `task` that an operation is worth trying, or says what it has to wait for.
    pub(crate) fn poll_ready(&mut self, kind: SourceKind, task: WakerId) -> Option<WaitFor> {
        let has_worked =
            kind == SourceKind::Socket && self.latest == Latest::Operation(Outcome::Done);
        if has_worked || self.is_just_reported() {
            if kind == SourceKind::Opaque {
                // An `Async`'s `WouldBlock` may go unseen, so each macrotask counts once.
                self.latest = Latest::Nothing;
                self.waiters.release(task);
                return None;
            } else if self.budget.try_spend() {
                if let Some(ticket) = self.waiters.release(task) {
                    self.waiters.reserved = Some((task, ticket));
                }
                return None;
            } else if has_worked || budget::is_refused() {
                budget::set_refused(true);
                return Some(WaitFor::Turn);
            }
            self.latest = Latest::Nothing;
        }
        Some(WaitFor::Readiness)
    }

    /// Notes that an operation is about to wait.
    #[inline]
    pub(crate) fn begin_wait(&mut self) {
        if !self.would_block() {
            // No operation has found nothing, so the task that was told of readiness had its turn.
            self.waiters.reserved = None;
        }
    }

    /// Counts a report from the poller.
    #[inline]
    pub(crate) fn count_report(&mut self) {
        self.repeats = self.queued.map_or(0, |_| self.repeats.saturating_add(1));
    }

    /// Notes that the direction's macrotask runs, and says whether a next batch could be of use.
    /// Unless an operation went through, waiters who always return would get batches for ever.
    #[inline]
    pub(crate) fn fire(&mut self) -> bool {
        let is_first_batch = self.queued.is_some_and(|queued| !queued.is_next_batch);
        let has_worked = self.latest == Latest::Operation(Outcome::Done);
        (self.queued, self.latest, self.found_empty) = (None, Latest::Macrotask, false);
        is_first_batch || has_worked
    }

    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        !self.waiters.queue.is_empty()
    }

    /// Whether one more waiter might be left over by a macrotask, and so depend on the poller.
    #[inline]
    pub(crate) fn has_full_batch(&self) -> bool {
        self.waiters.queue.len() >= BATCH
    }

    /// Whether the direction's becoming ready is worth a macrotask.
    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.found_empty || self.has_waiters()
    }

    /// Whether further reports are best stopped until the direction is next awaited.
    #[inline]
    pub(crate) fn is_reported_too_often(&self) -> bool {
        self.repeats >= REPEAT_LIMIT && !self.has_full_batch()
    }

    /// Whether the poller keeps calling the direction ready while operations would block, as it
    /// does for urgent data or a queued error. Only an edge-triggered wait can then sleep.
    #[inline]
    pub(crate) fn is_falsely_ready(&self) -> bool {
        self.false_reports >= FALSE_REPORT_LIMIT
    }

    /// Whether nothing has happened since an operation gave `WouldBlock`.
    #[inline]
    pub(crate) fn would_block(&self) -> bool {
        self.latest == Latest::Operation(Outcome::WouldBlock)
    }

    /// Whether no operation has ended since the last macrotask.
    #[inline]
    pub(crate) fn is_just_reported(&self) -> bool {
        self.latest == Latest::Macrotask
    }
}
