//! Rule 11: finding endless microtasks, long turns, and a virtual clock that stands still.
//!
//! Reading the clock round each microtask would cost more than the microtask. So the monitor takes a
//! sample every few milliseconds, and puts the time since the last down to whatever ran last. Only
//! `Builder::long_turn` has it take one after each.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::tally::{NAMED, Tally};
use super::{Diagnostic, Origin, Reporter};
use crate::platform::{Clock, IN_MODEL, job_control};
use crate::support::out_of_line;

const TIME_BETWEEN_SAMPLES: Duration = Duration::from_millis(8);
/// A short starvation limit makes samples come sooner, so that a report rests on this many.
const SAMPLES_FOR_A_REPORT: u32 = 32;
/// Starvation takes at least this many samples, so that one long poll is only a long turn.
const FEWEST_SAMPLES: u32 = 4;
/// A checkpoint checks the time after each of this many microtasks, and then ever less often...
const TIMED_SINGLY: u32 = 16;
/// ...down to once in this many. A prime, so that the samples of tasks that take turns do not all
/// land on the same one.
const LONGEST_STRIDE: u32 = 127;
/// After a sample this long, microtasks are timed singly again.
const SLOW: Duration = Duration::from_millis(20);
/// By then the loop is no short program, and can afford a system call.
const SAMPLES_OF_A_BUSY_LOOP: u32 = 12;
const DEFAULT_LIMIT: Duration = Duration::from_secs(1);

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

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) starvation: Duration,
    pub(crate) on_starvation: OnStarvation,
    /// From `Builder::long_turn`, on the loop's clock.
    pub(crate) long_turn: Option<Duration>,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self {
        starvation: DEFAULT_LIMIT,
        on_starvation: OnStarvation::Report,
        long_turn: None,
    };
}

/// What the loop tells the monitor, whenever that takes a sample.
pub(crate) struct Facts {
    pub(crate) latest_microtask: Option<Origin>,
    /// A program that only computes, with nothing else to do, starves nobody.
    pub(crate) may_have_work_waiting: bool,
    /// Whether `block_on` would return, if only its checkpoint ended.
    pub(crate) has_root_ended: bool,
    /// Whether the loop would move a virtual clock, if only it had nothing to run. A host never does.
    pub(crate) awaits_virtual_clock: bool,
}

pub(crate) struct Monitor {
    /// How many more microtasks may run before the time is checked. Below 0, that is under way.
    countdown: Cell<i32>,
    /// How many microtasks lie between the checkpoint's latest check and its next, and how many before.
    strides: Cell<(u32, u32)>,
    next_sample: Cell<Instant>,
    /// Whether the turn under way has samples.
    is_sampled: Cell<bool>,
    samples: RefCell<Samples>,
}

struct Samples {
    limits: Limits,
    /// The real time and the loop's, at the latest sample.
    latest: (Instant, Instant),
    /// How often the process had been stopped and resumed by then.
    resumptions: u32,
    count: u32,
    turn: Tally,
    checkpoint: Tally,
    /// The turns that have run at the virtual moment `stalled_at`.
    stall: Tally,
    stalled_at: Option<Instant>,
    /// The virtual moment at which blocking jobs hold the clock, and the real time to report that.
    held: Option<(Instant, Option<Instant>)>,
}

impl Samples {
    const fn new() -> Self {
        Self {
            limits: Limits::DEFAULT,
            latest: (timers::NEVER, timers::NEVER),
            resumptions: 0,
            count: 0,
            turn: Tally::EMPTY,
            checkpoint: Tally::EMPTY,
            stall: Tally::EMPTY,
            stalled_at: None,
            held: None,
        }
    }
}

impl Monitor {
    pub(crate) const fn new() -> Self {
        Self {
            countdown: Cell::new(0),
            strides: Cell::new((1, 0)),
            next_sample: Cell::new(timers::NEVER),
            is_sampled: Cell::new(false),
            samples: RefCell::new(Samples::new()),
        }
    }

    pub(crate) fn reset(&self, limits: Limits) {
        let samples = &mut *self.samples.borrow_mut();
        (samples.limits, samples.count) = (limits, 0);
        (samples.stalled_at, samples.held) = (None, None);
        samples.turn.clear();
        samples.checkpoint.clear();
        samples.stall.clear();
        (samples.latest, samples.resumptions) = ((timers::NEVER, timers::NEVER), 0);
    }

    /// Forgets the time since the last sample, in which the loop slept or was not running.
    pub(crate) fn restart(&self, real_now: Instant) {
        let samples = &mut *self.samples.borrow_mut();
        self.lap(samples, real_now);
        if self.is_sampled.take() {
            samples.turn.clear();
            samples.checkpoint.clear();
        }
    }

    /// Gives the time since the last lap, on the real clock and on the loop's.
    #[inline]
    fn lap(&self, samples: &mut Samples, mut real_now: Instant) -> (Duration, Duration) {
        let resumptions = job_control::resumptions();
        if std::mem::replace(&mut samples.resumptions, resumptions) != resumptions {
            // The stop may have come since the clock was read, and must not fall into the next lap.
            real_now = out_of_line(timers::real_now);
        }
        let now = (real_now, timers::virtual_now().unwrap_or(real_now));
        let then = std::mem::replace(&mut samples.latest, now);
        self.next_sample.set(match samples.limits.long_turn {
            Some(_) => real_now - SLOW,
            None => {
                real_now
                    + TIME_BETWEEN_SAMPLES.min(samples.limits.starvation / SAMPLES_FOR_A_REPORT)
            }
        });
        (now.0 - then.0, now.1 - then.1)
    }

    /// `bound` is a real time that is not in the past.
    #[inline]
    fn is_sample_due(&self, bound: Instant) -> bool {
        bound > self.next_sample.get()
    }

    /// Puts the time since the last sample down to `latest`, the last of `count` things that ran.
    #[cold]
    fn sample(&self, real_now: Instant, latest: Option<&Origin>, count: u32) -> Duration {
        let samples = &mut *self.samples.borrow_mut();
        self.is_sampled.set(true);
        let resumptions = samples.resumptions;
        let (mut real_time, mut time) = self.lap(samples, real_now);
        samples.count = samples.count.saturating_add(1);
        if samples.count == SAMPLES_OF_A_BUSY_LOOP {
            job_control::start_counting();
        }
        if samples.resumptions != resumptions {
            // The process was stopped, as by Ctrl-Z, which is no fault of the code's.
            (real_time, time) = (Duration::ZERO, time.saturating_sub(real_time));
        }
        let is_in_doubt = count > 1 && real_time >= SLOW;
        let culprit = if is_in_doubt {
            &Origin::Microtasks
        } else {
            latest.unwrap_or(&Origin::Foreign)
        };
        let time = samples.limits.long_turn.map_or(real_time, |_| time);
        samples.turn.add(Some(culprit), time, Duration::MAX);
        if samples.stalled_at.is_some() {
            samples.stall.add(
                latest,
                real_time,
                samples.limits.starvation / FEWEST_SAMPLES,
            );
        }
        real_time
    }

    /// Call it after a macrotask that has run code of the user's.
    pub(crate) fn after_macrotask(&self, clock: &Clock, origin: &Origin) {
        if self.is_sample_due(clock.upper_bound()) {
            self.sample(clock.read(), Some(origin), 1);
        }
    }

    pub(crate) fn begin_checkpoint(&self) {
        self.strides.set((1, 0));
        self.countdown.set(1);
    }

    /// Counts a microtask that is about to run, unless [`Self::check_checkpoint`] has to come first.
    #[inline]
    pub(crate) fn try_count_microtask(&self) -> bool {
        self.countdown.update(|left| left - 1);
        self.countdown.get() >= 0
    }

    /// Takes a sample if one is due, and winds the countdown up again.
    #[inline(always)]
    pub(crate) fn check_checkpoint(
        &self,
        clock: &Clock,
        reporter: &Reporter,
        facts: impl FnOnce() -> Facts,
    ) {
        let (stride, before) = self.strides.get();
        let mut count = before.saturating_add(stride);
        if self.is_sample_due(clock.upper_bound()) {
            count = self.sample_checkpoint(clock, reporter, facts, count);
        }
        let stride = (count / TIMED_SINGLY + 1).min(LONGEST_STRIDE);
        self.strides.set((stride, count));
        self.countdown.set(stride.cast_signed());
    }

    /// Gives `count`, the microtasks so far, or 0 if they are to be timed singly again.
    #[cold]
    #[inline(never)]
    fn sample_checkpoint(
        &self,
        clock: &Clock,
        reporter: &Reporter,
        facts: impl FnOnce() -> Facts,
        mut count: u32,
    ) -> u32 {
        let (facts, limits) = (facts(), self.limits());
        let latest = facts.latest_microtask.as_ref();
        let time = self.sample(clock.read(), latest, self.strides.get().0);
        if time >= SLOW || limits.long_turn.is_some() {
            count = 0;
        }
        let mut samples = self.samples.borrow_mut();
        samples
            .checkpoint
            .add(latest, time, limits.starvation / FEWEST_SAMPLES);
        let is_harmful = facts.may_have_work_waiting || facts.has_root_ended;
        let report = is_harmful.then(|| samples.checkpoint.take_report(limits.starvation));
        drop(samples);
        if let Some((elapsed, busiest)) = report.flatten() {
            self.report_starvation(reporter, Diagnostic::Starvation { elapsed, busiest });
        }
        count
    }

    /// Whether `Builder::long_turn` was set.
    #[allow(dead_code, reason = "only a guest needs it")]
    pub(crate) fn times_each_turn(&self) -> bool {
        self.limits().long_turn.is_some()
    }

    fn limits(&self) -> Limits {
        self.samples.borrow().limits
    }

    fn report_starvation(&self, reporter: &Reporter, diagnostic: Diagnostic) {
        match self.limits().on_starvation {
            OnStarvation::Report => reporter.report(diagnostic),
            OnStarvation::Panic => reporter.halt(diagnostic),
        }
    }

    /// Whether [`Self::end_turn`] has anything to do.
    #[inline]
    pub(crate) fn needs_end_of_turn(&self, bound: Instant) -> bool {
        self.is_sample_due(bound) | self.is_sampled.get()
    }

    #[cold]
    pub(crate) fn end_turn(&self, clock: &Clock, reporter: &Reporter, facts: Facts) {
        let count = self
            .strides
            .get()
            .0
            .saturating_sub(self.countdown.get().unsigned_abs());
        self.sample(
            clock.read(),
            facts.latest_microtask.filter(|_| count > 0).as_ref(),
            count,
        );
        self.check_virtual_clock(reporter, facts.awaits_virtual_clock);
        let Limits {
            starvation,
            long_turn,
            ..
        } = self.limits();
        let mut samples = self.samples.borrow_mut();
        // Whoever allows longer checkpoints has allowed longer turns.
        let report = samples
            .turn
            .take_report(long_turn.unwrap_or(starvation.max(DEFAULT_LIMIT)));
        let has_starved = samples.checkpoint.has_reported;
        drop(samples);
        let is_harmful =
            |elapsed| facts.may_have_work_waiting || timers::has_held_off_timeout(elapsed);
        if let Some((elapsed, mut busiest)) = report
            && (long_turn.is_some() || !has_starved && is_harmful(elapsed))
        {
            let culprit = busiest.swap_remove(0);
            reporter.report(Diagnostic::LongTurn { elapsed, culprit });
        }
        self.restart(clock.read());
    }

    fn check_virtual_clock(&self, reporter: &Reporter, is_awaited: bool) {
        let now = timers::virtual_now().filter(|_| is_awaited && !IN_MODEL);
        let mut samples = self.samples.borrow_mut();
        let limit = samples.limits.starvation;
        if std::mem::replace(&mut samples.stalled_at, now) != now {
            samples.stall.clear();
        } else if let Some((elapsed, busiest)) = samples.stall.take_report(limit) {
            drop(samples);
            self.report_starvation(reporter, Diagnostic::StalledClock { elapsed, busiest });
        }
    }

    /// For a loop that would jump to a timer, were `jobs` not out. It says how long to sleep.
    pub(crate) fn check_held_clock(
        &self,
        mut jobs: Vec<&'static Location<'static>>,
        reporter: &Reporter,
    ) -> Option<Duration> {
        let (now, real_now, limit) = (Instant::now(), timers::real_now(), self.limits().starvation);
        let held = self
            .samples
            .borrow()
            .held
            .filter(|&(moment, _)| moment == now);
        let report_at = held.map_or(Some(real_now + limit), |(_, report_at)| report_at)?;
        let is_due = real_now >= report_at && !IN_MODEL;
        self.samples.borrow_mut().held = Some((now, (!is_due).then_some(report_at)));
        if is_due {
            jobs.truncate(NAMED);
            let elapsed = limit + (real_now - report_at);
            reporter.report(Diagnostic::ClockHeldByJobs { elapsed, jobs });
        }
        Some(report_at - real_now)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_stop_just_after_the_clock_was_read_does_not_count_towards_the_next_sample() {
        let (monitor, resumed) = (Monitor::new(), timers::real_now());
        monitor.samples.borrow_mut().resumptions = job_control::resumptions().wrapping_sub(1);
        monitor.restart(resumed - Duration::from_secs(60));
        let now = timers::real_now();
        assert!(monitor.sample(now, None, 1) <= now - resumed);
    }
}
