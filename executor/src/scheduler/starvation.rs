//! Rules 11 and 12: noticing endless microtasks, long turns, and a virtual clock that stands still.
//!
//! The loop compares the time with one deadline after each callback and turn, and now and then in a
//! checkpoint. Every few milliseconds that has passed, and whatever ran last is charged with the
//! time since the last sample.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::panic::Location;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Caller, Diagnostic, Loop, Origin};
use crate::platform::{Clock, IN_MODEL, io};
use crate::task::CALLBACK;
use crate::task::cell::TaskRef;

const TIME_BETWEEN_SAMPLES: Duration = Duration::from_millis(8);
/// A short starvation limit makes them come sooner, so that a report rests on this many.
const SAMPLES_FOR_A_REPORT: u32 = 32;
/// A checkpoint pauses after each of this many microtasks, and then ever less often...
const TIMED_SINGLY: u32 = 16;
/// ...down to once in this many. A prime, so that the samples of tasks that take turns do not all
/// land on the same one.
const LONGEST_STRIDE: u32 = 127;
/// After a sample this long, microtasks are timed singly again.
const SLOW: Duration = Duration::from_millis(20);
/// How many origins a report names.
const NAMED: usize = 3;
/// How many origins are told apart. The least busy gives way, so a sample never allocates.
const TALLIED: usize = 8;

/// What to do when the loop starves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnStarvation {
    /// Report it once as a [`Diagnostic`], and go on in the same order.
    #[default]
    Report,
    /// Panic with the report, out of the call that runs the loop, also if that is a host's.
    Panic,
}

/// Who has used a stretch of real time.
struct Samples {
    elapsed: Duration,
    /// The busiest first.
    tally: [(Duration, Option<Origin>); TALLIED],
    has_reported: bool,
}

impl Samples {
    const NONE: Self = Self {
        elapsed: Duration::ZERO,
        tally: [const { (Duration::ZERO, None) }; TALLIED],
        has_reported: false,
    };

    fn add(&mut self, origin: Option<&Origin>, time: Duration) {
        self.elapsed += time;
        let Some(origin) = origin else { return };
        let mut known = self.tally.iter_mut();
        if let Some((total, _)) = known.find(|(_, known)| known.as_ref() == Some(origin)) {
            *total += time;
        } else if time >= self.tally[TALLIED - 1].0 {
            self.tally[TALLIED - 1] = (time, Some(origin.clone()));
        }
        self.tally.sort_unstable_by_key(|(time, _)| Reverse(*time));
    }

    /// The time so far and the busiest origins, the first time that `limit` has been reached.
    fn report_at(&mut self, limit: Duration) -> Option<(Duration, Vec<Origin>)> {
        let busiest = self.tally.iter().filter_map(|(_, origin)| origin.clone());
        let is_due = self.elapsed >= limit && !self.has_reported && self.tally[0].1.is_some();
        self.has_reported |= is_due;
        is_due.then(|| (self.elapsed, busiest.take(NAMED).collect()))
    }
}

pub(super) struct Stopwatch {
    clock: Clock,
    /// Not before the end of the latest turn or sleep.
    bound: Cell<Instant>,
    sampled_at: Cell<Instant>,
    next_sample: Cell<Instant>,
    period: Cell<Duration>,
    /// How many microtasks had run at the checkpoint's latest pause, and how many until its next.
    strides: Cell<(u32, u32)>,
    /// The index of the task that was polled last, or `CALLBACK`.
    latest: Cell<u32>,
    latest_callback: Cell<Option<&'static Location<'static>>>,
    latest_ended: Cell<Option<TaskRef>>,
    root_has_ended: Cell<bool>,
    /// Whether the turn under way has samples.
    is_sampled: Cell<bool>,
    turn: RefCell<Samples>,
    checkpoint: RefCell<Samples>,
    /// The turns that have run at one virtual moment.
    stall: RefCell<Option<(Instant, Samples)>>,
    /// The virtual moment at which blocking jobs hold the clock, and the real time to report that.
    held: Cell<Option<(Instant, Option<Instant>)>>,
}

impl Stopwatch {
    pub(super) const fn new() -> Self {
        Self {
            clock: Clock::new(),
            bound: Cell::new(timers::NEVER),
            sampled_at: Cell::new(timers::NEVER),
            next_sample: Cell::new(timers::NEVER),
            period: Cell::new(TIME_BETWEEN_SAMPLES),
            strides: Cell::new((0, 1)),
            latest: Cell::new(CALLBACK),
            latest_callback: Cell::new(None),
            latest_ended: Cell::new(None),
            root_has_ended: Cell::new(false),
            is_sampled: Cell::new(false),
            turn: RefCell::new(Samples::NONE),
            checkpoint: RefCell::new(Samples::NONE),
            stall: RefCell::new(None),
            held: Cell::new(None),
        }
    }

    pub(super) fn set_limit(&self, limit: Duration) {
        (self.period).set(TIME_BETWEEN_SAMPLES.min(limit / SAMPLES_FOR_A_REPORT));
    }

    pub(super) fn reset(&self) {
        self.bound.set(timers::NEVER);
        self.latest_ended.take();
        self.forget_turn();
        self.stall.take();
        self.held.take();
    }

    /// The loop runs again, and the time in which it did not is nobody's.
    pub(super) fn restart(&self) {
        self.lap();
        self.forget_turn();
    }

    fn forget_turn(&self) {
        if self.is_sampled.take() {
            self.turn.replace(Samples::NONE);
            self.checkpoint.replace(Samples::NONE);
        }
    }

    pub(super) fn restart_if_sample_is_due(&self) {
        if self.is_sample_due() {
            self.restart();
        }
    }

    /// Reads the clock, and gives the time since the last lap.
    fn lap(&self) -> Duration {
        let now = self.clock.read();
        self.bound.set(now);
        self.next_sample.set(now + self.period.get());
        now - self.sampled_at.replace(now)
    }

    #[inline]
    pub(super) fn upper_bound(&self) -> Instant {
        self.clock.upper_bound()
    }

    #[inline(always)]
    fn is_sample_due(&self) -> bool {
        self.bound.set(self.clock.upper_bound());
        self.bound.get() > self.next_sample.get()
    }

    #[inline]
    pub(super) fn begin_checkpoint(&self) {
        self.strides.set((0, 1));
    }

    #[inline]
    pub(super) fn note_task(&self, index: u32) {
        self.latest.set(index);
    }

    pub(super) fn latest(&self) -> u32 {
        self.latest.get()
    }

    pub(super) fn note_callback(&self, location: &'static Location<'static>) {
        self.latest.set(CALLBACK);
        self.latest_callback.set(Some(location));
    }

    /// Keeps the task's cell, which has its name, until the next one ends.
    #[inline]
    pub(super) fn note_ended(&self, task: TaskRef) {
        self.latest_ended.replace(Some(task));
    }

    pub(super) fn set_root_has_ended(&self, has_ended: bool) {
        self.root_has_ended.set(has_ended);
    }
}

impl Loop {
    /// The time on the loop's clock.
    pub(super) fn now(&self) -> Instant {
        timers::virtual_now().unwrap_or_else(|| self.stopwatch.clock.read())
    }

    /// Between turns, a real time that is not in the past.
    #[inline]
    pub(super) fn bound_since_last_turn(&self) -> Instant {
        self.stopwatch.bound.get()
    }

    /// Call it after a macrotask that has run code of the user's.
    pub(crate) fn time_macrotask(&self, origin: impl FnOnce() -> Origin) {
        if self.stopwatch.is_sample_due() {
            self.sample(Some(&origin()), 1);
        }
    }

    /// Call it at a pause in a checkpoint. It says how many microtasks may run before the next.
    pub(super) fn time_checkpoint(&self) -> u32 {
        let (before, stride) = self.stopwatch.strides.get();
        let mut count = before.saturating_add(stride);
        if self.stopwatch.is_sample_due() && self.sample_checkpoint(before == 0) >= SLOW {
            count = 1;
        }
        let stride = match self.is_watched() {
            true => 1,
            false => (count / TIMED_SINGLY + 1).min(LONGEST_STRIDE),
        };
        self.stopwatch.strides.set((count, stride));
        stride
    }

    #[inline(always)]
    pub(super) fn time_turn(&self) {
        if self.stopwatch.is_sample_due() | self.stopwatch.is_sampled.get() {
            self.end_sampled_turn();
        }
    }

    /// Charges `origin`, the last of `count` things to run, with the time since the last sample.
    #[cold]
    fn sample(&self, origin: Option<&Origin>, count: u32) -> Duration {
        let time = self.stopwatch.lap();
        self.stopwatch.is_sampled.set(true);
        let culprit = match count > 1 && time >= SLOW {
            true => Some(&Origin::Microtasks),
            false => origin,
        };
        self.stopwatch.turn.borrow_mut().add(culprit, time);
        if let Some((_, samples)) = &mut *self.stopwatch.stall.borrow_mut() {
            // One long turn is not a stalled clock.
            samples.add(origin, time.min(self.settings.get().starvation_limit / 4));
        }
        time
    }

    fn latest_microtask(&self) -> Option<Origin> {
        match self.stopwatch.latest.get() {
            CALLBACK => self.stopwatch.latest_callback.get().map(Origin::Callback),
            index => {
                let ended = || Some(self.stopwatch.latest_ended.take()?.info());
                self.tasks().info(index).or_else(ended).map(Origin::Task)
            }
        }
    }

    /// The time of the first microtask does not count: one long poll is not starvation.
    #[cold]
    fn sample_checkpoint(&self, is_first: bool) -> Duration {
        let origin = self.latest_microtask();
        let time = self.sample(origin.as_ref(), self.stopwatch.strides.get().1);
        // The call that runs this checkpoint would return, if only it ended.
        let is_harmful = self.may_have_work_waiting() || self.stopwatch.root_has_ended.get();
        let mut samples = self.stopwatch.checkpoint.borrow_mut();
        if !is_first {
            samples.add(origin.as_ref(), time);
        }
        let limit = self.settings.get().starvation_limit;
        if let Some((elapsed, busiest)) = is_harmful.then(|| samples.report_at(limit)).flatten() {
            drop(samples);
            self.starve(Diagnostic::Starvation { elapsed, busiest });
        }
        time
    }

    #[cold]
    fn end_sampled_turn(&self) {
        let count = (self.stopwatch.strides.get().1).saturating_sub(self.microtasks.countdown());
        self.sample(
            self.latest_microtask().filter(|_| count > 0).as_ref(),
            count,
        );
        self.watch_virtual_clock();
        // Whoever allows longer checkpoints has allowed longer turns.
        let limit = (self.settings.get().long_turn).max(self.settings.get().starvation_limit);
        let report = self.stopwatch.turn.borrow_mut().report_at(limit);
        if let Some((elapsed, mut busiest)) = report
            && !self.stopwatch.checkpoint.borrow().has_reported
            && (self.may_have_work_waiting() || timers::has_held_off_timeout(elapsed))
        {
            let culprit = busiest.swap_remove(0);
            self.report(Diagnostic::LongTurn { elapsed, culprit });
        }
        self.stopwatch.restart();
    }

    /// For a loop that would jump to a timer, were no blocking job out. It says how long to sleep.
    pub(super) fn watch_held_clock(&self) -> Option<Duration> {
        let (now, real_now) = (self.now(), timers::real_now());
        let limit = self.settings.get().starvation_limit;
        let held = self
            .stopwatch
            .held
            .get()
            .filter(|&(moment, _)| moment == now);
        let report_at = held.map_or(Some(real_now + limit), |(_, report_at)| report_at)?;
        let is_due = real_now >= report_at && !IN_MODEL;
        (self.stopwatch.held).set(Some((now, (!is_due).then_some(report_at))));
        if is_due {
            let (elapsed, mut jobs) = (limit + (real_now - report_at), self.inbox.jobs());
            jobs.truncate(NAMED);
            self.report(Diagnostic::ClockHeldByJobs { elapsed, jobs });
        }
        Some(report_at - real_now)
    }

    fn watch_virtual_clock(&self) {
        // Under a host, standing still is what a virtual clock does.
        let is_awaited = self.entries.is_in_block_on() && !IN_MODEL;
        let is_awaited = is_awaited && (timers::any_armed() || self.next_frame_time().is_some());
        let now = timers::virtual_now().filter(|_| is_awaited);
        let mut stall = self.stopwatch.stall.borrow_mut();
        let Some((_, samples)) = stall.as_mut().filter(|(moment, _)| Some(*moment) == now) else {
            *stall = now.map(|now| (now, Samples::NONE));
            return;
        };
        if let Some((elapsed, busiest)) = samples.report_at(self.settings.get().starvation_limit) {
            drop(stall);
            self.starve(Diagnostic::StalledClock { elapsed, busiest });
        }
    }

    /// A program that only computes, with nothing else to do, starves nobody.
    fn may_have_work_waiting(&self) -> bool {
        timers::any_armed()
            || io::any_watched()
            || self.has_queued_macrotask()
            || self.has_scheduled_jobs()
            || self.is_frame_requested()
            || self.has_blocking_jobs()
            || self.inbox().has_any()
            || self.caller() == Caller::Host
    }

    fn starve(&self, diagnostic: Diagnostic) {
        match self.settings.get().on_starvation {
            OnStarvation::Report => self.report(diagnostic),
            OnStarvation::Panic => self.halt(diagnostic),
        }
    }
}
