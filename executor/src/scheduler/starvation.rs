//! Rule 11: reporting endless microtasks, long turns, and a virtual clock that stands still.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::stopwatch::Sample;
use super::{Caller, Diagnostic, Loop, Origin};
use crate::platform::{IN_MODEL, io};

/// How many origins a report names.
const NAMED: usize = 3;
/// How many origins are told apart. The least busy gives way, so a sample never allocates.
const TALLIED: usize = 8;
/// Starvation takes at least this many samples, so that one long poll is only a long turn.
const FEWEST_SAMPLES: u32 = 4;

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
struct Tally {
    elapsed: Duration,
    /// As `elapsed`, with each sample cut to its cap.
    counted: Duration,
    /// The busiest first.
    origins: [(Duration, Option<Origin>); TALLIED],
    has_reported: bool,
}

impl Tally {
    const EMPTY: Self = Self {
        elapsed: Duration::ZERO,
        counted: Duration::ZERO,
        origins: [const { (Duration::ZERO, None) }; TALLIED],
        has_reported: false,
    };

    fn add(&mut self, origin: Option<&Origin>, time: Duration, cap: Duration) {
        self.elapsed += time;
        let time = time.min(cap);
        self.counted += time;
        let Some(origin) = origin else { return };
        let mut known = self.origins.iter_mut();
        if let Some((total, _)) = known.find(|(_, known)| known.as_ref() == Some(origin)) {
            *total += time;
        } else if time >= self.origins[TALLIED - 1].0 {
            self.origins[TALLIED - 1] = (time, Some(origin.clone()));
        }
        (self.origins).sort_unstable_by_key(|(time, origin)| Reverse((*time, origin.is_some())));
    }

    /// The time so far and the busiest origins, the first time that `limit` has been reached.
    fn report_at(&mut self, limit: Duration) -> Option<(Duration, Vec<Origin>)> {
        let busiest = self.origins.iter().filter_map(|(_, origin)| origin.clone());
        let is_due = self.counted >= limit && !self.has_reported && self.origins[0].1.is_some();
        self.has_reported |= is_due;
        is_due.then(|| (self.elapsed, busiest.take(NAMED).collect()))
    }
}

pub(super) struct Starvation {
    turn: RefCell<Tally>,
    checkpoint: RefCell<Tally>,
    /// The turns that have run at one virtual moment.
    stall: RefCell<Option<(Instant, Tally)>>,
    /// The virtual moment at which blocking jobs hold the clock, and the real time to report that.
    held: Cell<Option<(Instant, Option<Instant>)>>,
    root_has_ended: Cell<bool>,
}

impl Starvation {
    pub(super) const fn new() -> Self {
        Self {
            turn: RefCell::new(Tally::EMPTY),
            checkpoint: RefCell::new(Tally::EMPTY),
            stall: RefCell::new(None),
            held: Cell::new(None),
            root_has_ended: Cell::new(false),
        }
    }

    pub(super) fn forget_turn(&self) {
        self.turn.replace(Tally::EMPTY);
        self.checkpoint.replace(Tally::EMPTY);
    }

    pub(super) fn reset(&self) {
        self.forget_turn();
        self.stall.take();
        self.held.take();
    }

    pub(super) fn set_root_has_ended(&self, has_ended: bool) {
        self.root_has_ended.set(has_ended);
    }
}

impl Loop {
    fn starvation_limit(&self) -> Duration {
        self.settings.get().starvation_limit
    }

    /// Adds a sample to its turn, and to the virtual moment.
    pub(super) fn charge(&self, sample: &Sample) {
        let culprit = match &sample.latest {
            _ if sample.is_in_doubt => &Origin::Microtasks,
            latest => latest.as_ref().unwrap_or(&Origin::Foreign),
        };
        (self.starvation.turn.borrow_mut()).add(Some(culprit), sample.time, Duration::MAX);
        if let Some((_, stall)) = &mut *self.starvation.stall.borrow_mut() {
            let cap = self.starvation_limit() / FEWEST_SAMPLES;
            stall.add(sample.latest.as_ref(), sample.time, cap);
        }
    }

    pub(super) fn judge_checkpoint(&self, sample: &Sample) {
        self.charge(sample);
        // The call that runs this checkpoint would return, if only it ended.
        let is_harmful = self.may_have_work_waiting() || self.starvation.root_has_ended.get();
        let (limit, mut tally) = (
            self.starvation_limit(),
            self.starvation.checkpoint.borrow_mut(),
        );
        tally.add(sample.latest.as_ref(), sample.time, limit / FEWEST_SAMPLES);
        if let Some((elapsed, busiest)) = is_harmful.then(|| tally.report_at(limit)).flatten() {
            drop(tally);
            self.starve(Diagnostic::Starvation { elapsed, busiest });
        }
    }

    pub(super) fn judge_turn(&self, last: &Sample) {
        self.charge(last);
        self.judge_virtual_clock();
        // Whoever allows longer checkpoints has allowed longer turns.
        let limit = self.settings.get().long_turn.max(self.starvation_limit());
        let report = self.starvation.turn.borrow_mut().report_at(limit);
        if let Some((elapsed, mut busiest)) = report
            && !self.starvation.checkpoint.borrow().has_reported
            && (self.may_have_work_waiting() || timers::has_held_off_timeout(elapsed))
        {
            let culprit = busiest.swap_remove(0);
            self.report(Diagnostic::LongTurn { elapsed, culprit });
        }
    }

    fn judge_virtual_clock(&self) {
        // Under a host, standing still is what a virtual clock does.
        let is_awaited = self.entries.is_in_block_on() && !IN_MODEL;
        let is_awaited = is_awaited && (timers::any_armed() || self.next_frame_time().is_some());
        let now = timers::virtual_now().filter(|_| is_awaited);
        let mut stall = self.starvation.stall.borrow_mut();
        let Some((_, tally)) = stall.as_mut().filter(|(moment, _)| Some(*moment) == now) else {
            *stall = now.map(|now| (now, Tally::EMPTY));
            return;
        };
        if let Some((elapsed, busiest)) = tally.report_at(self.starvation_limit()) {
            drop(stall);
            self.starve(Diagnostic::StalledClock { elapsed, busiest });
        }
    }

    /// For a loop that would jump to a timer, were no blocking job out. It says how long to sleep.
    pub(super) fn judge_held_clock(&self) -> Option<Duration> {
        let (now, real_now, limit) = (self.now(), timers::real_now(), self.starvation_limit());
        let held = (self.starvation.held.get()).filter(|&(moment, _)| moment == now);
        let report_at = held.map_or(Some(real_now + limit), |(_, report_at)| report_at)?;
        let is_due = real_now >= report_at && !IN_MODEL;
        (self.starvation.held).set(Some((now, (!is_due).then_some(report_at))));
        if is_due {
            let (elapsed, mut jobs) = (limit + (real_now - report_at), self.inbox.jobs());
            jobs.truncate(NAMED);
            self.report(Diagnostic::ClockHeldByJobs { elapsed, jobs });
        }
        Some(report_at - real_now)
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
