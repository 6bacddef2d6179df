//! Noticing microtasks that never stop, and a virtual clock that never moves: rule 11.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use crate::diagnostic::{Diagnostic, Origin};
use crate::macrotask::Macrotask;
use crate::microtask::Microtask;
use crate::panics::catch;
use crate::state::Loop;
use crate::sys;

pub(crate) const DEFAULT_LIMIT: Duration = Duration::from_secs(1);

/// The most steps between two readings of the clock. A prime, so that samples of tasks that take
/// turns do not all land on the same one.
const LONGEST_STRIDE: u32 = 127;
/// Strides lengthen while they take less than this.
const BRIEF: Duration = Duration::from_micros(200);
/// How many origins a report names.
const NAMED: usize = 3;
/// How many origins are told apart, which bounds the cost of a sample.
const TALLIED: usize = 64;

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

/// Times one stretch of work by reading the clock now and then, and samples who is doing it.
struct Stopwatch {
    started: Instant,
    last_reading: Instant,
    stride: u32,
    tally: Vec<(Origin, u32)>,
    has_reported: bool,
}

impl Stopwatch {
    fn start() -> Self {
        let now = timers::real_now();
        Self {
            started: now,
            last_reading: now,
            stride: 1,
            tally: Vec::new(),
            has_reported: false,
        }
    }

    fn read(&mut self) -> Duration {
        let now = timers::real_now();
        let was_brief = now - std::mem::replace(&mut self.last_reading, now) < BRIEF;
        self.stride = if was_brief {
            (self.stride * 6 + 1).min(LONGEST_STRIDE)
        } else {
            1
        };
        now - self.started
    }

    fn count(&mut self, origin: Origin) {
        if let Some((_, count)) = self.tally.iter_mut().find(|(known, _)| *known == origin) {
            *count += 1;
        } else if self.tally.len() < TALLIED {
            self.tally.push((origin, 1));
        }
    }

    /// Counts a sample, and gives the busiest origins the first time that `limit` is passed.
    fn sample(&mut self, origin: Origin, limit: Duration) -> Option<(Duration, Vec<Origin>)> {
        self.count(origin);
        let elapsed = self.last_reading - self.started;
        if elapsed < limit {
            return None;
        }
        self.has_reported = true;
        self.tally
            .sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let busiest = self.tally.drain(..).take(NAMED).map(|(origin, _)| origin);
        Some((elapsed, busiest.collect()))
    }

    /// Reads the clock, and says whether it is time to take samples.
    fn wants_sample(&mut self, limit: Duration) -> bool {
        self.read() >= limit / 2 && !self.has_reported
    }
}

/// Turns that have run at one virtual moment.
struct Stall {
    moment: Instant,
    countdown: u32,
    stopwatch: Option<Stopwatch>,
}

pub(crate) struct Starvation {
    pub(crate) limit: Cell<Duration>,
    pub(crate) action: Cell<OnStarvation>,
    /// Whether `checkpoint` is about the one under way.
    is_timing: Cell<bool>,
    checkpoint: RefCell<Option<Stopwatch>>,
    stall: RefCell<Option<Stall>>,
}

impl Starvation {
    pub(crate) const fn new() -> Self {
        Self {
            limit: Cell::new(DEFAULT_LIMIT),
            action: Cell::new(OnStarvation::Report),
            is_timing: Cell::new(false),
            checkpoint: RefCell::new(None),
            stall: RefCell::new(None),
        }
    }

    #[inline]
    pub(crate) fn begin_checkpoint(&self) {
        self.is_timing.set(false);
    }

    pub(crate) fn reset(&self) {
        self.checkpoint.take();
        self.stall.take();
    }
}

impl Loop {
    /// Times the checkpoint, and returns how many microtasks may run before the next call.
    pub(crate) fn watch_checkpoint(&self, next: Microtask) -> u32 {
        if sys::IN_MODEL {
            return u32::MAX;
        }
        let limit = self.starvation.limit.get();
        let mut slot = self.starvation.checkpoint.borrow_mut();
        let stopwatch = match &mut *slot {
            Some(stopwatch) if self.starvation.is_timing.get() => stopwatch,
            slot => {
                self.starvation.is_timing.set(true);
                return slot.insert(Stopwatch::start()).stride;
            }
        };
        let verdict = (stopwatch.wants_sample(limit) && self.may_have_work_waiting())
            .then(|| stopwatch.sample(self.origin_of(next)?, limit));
        let stride = stopwatch.stride;
        drop(slot);
        if let Some((elapsed, busiest)) = verdict.flatten() {
            self.starve(Diagnostic::Starvation { elapsed, busiest });
        }
        stride
    }

    /// A program that only computes, with nothing else to do, starves nobody.
    fn may_have_work_waiting(&self) -> bool {
        timers::any_armed()
            || sys::io::any_watched()
            || self.peek_macrotask().is_some()
            || !self.callbacks.borrow().is_empty()
            || self.is_frame_requested()
            || self.remote.has_jobs_out()
            || self.remote.inbox().has_mail()
            || self.entries.has_waiting_caller()
    }

    /// Times a virtual clock that stands still. Returns `true` if this turn is to be sampled, but
    /// its macrotask only wakes a task.
    pub(crate) fn watch_virtual_clock(&self, macrotask: Macrotask) -> bool {
        let now = Instant::now();
        let mut slot = self.starvation.stall.borrow_mut();
        // Under a host, standing still is what a virtual clock does.
        let is_awaited = self.entries.is_driving() && !sys::IN_MODEL;
        let is_awaited = is_awaited && (timers::any_armed() || self.next_frame_time().is_some());
        let Some(stall) = slot
            .as_mut()
            .filter(|stall| is_awaited && stall.moment == now)
        else {
            *slot = Some(Stall {
                moment: now,
                countdown: 1,
                stopwatch: None,
            });
            return false;
        };
        stall.countdown -= 1;
        if stall.countdown > 0 {
            return false;
        }
        let stopwatch = stall.stopwatch.get_or_insert_with(Stopwatch::start);
        let wants_sample = stopwatch.wants_sample(self.starvation.limit.get());
        stall.countdown = stopwatch.stride;
        drop(slot);
        match wants_sample.then(|| self.location_of(macrotask)) {
            Some(Some(location)) => self.blame_stall_on(Origin::Callback(location)),
            Some(None) => return true,
            None => {}
        }
        false
    }

    #[cold]
    pub(crate) fn blame_stall_on_next_microtask(&self) {
        if let Some(origin) = self.next_microtask().and_then(|next| self.origin_of(next)) {
            self.blame_stall_on(origin);
        }
    }

    fn blame_stall_on(&self, origin: Origin) {
        let verdict = (self.starvation.stall.borrow_mut().as_mut()).and_then(|stall| {
            stall
                .stopwatch
                .as_mut()?
                .sample(origin, self.starvation.limit.get())
        });
        if let Some((elapsed, busiest)) = verdict {
            self.starve(Diagnostic::StalledClock { elapsed, busiest });
        }
    }

    fn starve(&self, diagnostic: Diagnostic) {
        match self.starvation.action.get() {
            OnStarvation::Report => self.report(diagnostic),
            OnStarvation::Panic => {
                let Err(payload) = catch::<Infallible>(|| panic!("{diagnostic}"));
                self.halt(payload);
            }
        }
    }
}
