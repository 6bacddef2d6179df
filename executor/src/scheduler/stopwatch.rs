//! Timing the loop for next to nothing.
//!
//! The loop compares the time with one deadline after each callback and turn, and now and then in a
//! checkpoint. Every few milliseconds that has passed, and whatever ran last is charged with the
//! time since the last sample. `starvation.rs` judges the samples.

use std::cell::Cell;
use std::panic::Location;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Loop, Origin};
use crate::platform::Clock;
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

pub(super) struct Sample {
    pub(super) time: Duration,
    /// What ran last, if any code of the user's has run.
    pub(super) latest: Option<Origin>,
    /// It may well have been one of those before the last that took the time.
    pub(super) is_in_doubt: bool,
}

pub(super) struct Stopwatch {
    clock: Clock,
    /// Not before the end of the latest turn or sleep.
    bound: Cell<Instant>,
    period: Cell<Duration>,
    sampled_at: Cell<Instant>,
    next_sample: Cell<Instant>,
    /// Whether the turn under way has samples.
    is_sampled: Cell<bool>,
    /// How many microtasks had run at the checkpoint's latest pause, and how many until its next.
    strides: Cell<(u32, u32)>,
    /// The index of the task that was polled last, or `CALLBACK`.
    latest: Cell<u32>,
    latest_callback: Cell<Option<&'static Location<'static>>>,
    latest_ended: Cell<Option<TaskRef>>,
}

impl Stopwatch {
    pub(super) const fn new() -> Self {
        Self {
            clock: Clock::new(),
            bound: Cell::new(timers::NEVER),
            period: Cell::new(TIME_BETWEEN_SAMPLES),
            sampled_at: Cell::new(timers::NEVER),
            next_sample: Cell::new(timers::NEVER),
            is_sampled: Cell::new(false),
            strides: Cell::new((0, 1)),
            latest: Cell::new(CALLBACK),
            latest_callback: Cell::new(None),
            latest_ended: Cell::new(None),
        }
    }

    pub(super) fn set_limit(&self, limit: Duration) {
        (self.period).set(TIME_BETWEEN_SAMPLES.min(limit / SAMPLES_FOR_A_REPORT));
    }

    pub(super) fn reset(&self) {
        self.bound.set(timers::NEVER);
        self.latest_ended.take();
    }

    /// A real time that is not in the past.
    #[inline]
    pub(super) fn upper_bound(&self) -> Instant {
        self.clock.upper_bound()
    }

    /// The same, for free, between turns.
    #[inline]
    pub(super) fn bound_since_last_turn(&self) -> Instant {
        self.bound.get()
    }

    #[inline(always)]
    pub(super) fn is_sample_due(&self) -> bool {
        self.bound.set(self.clock.upper_bound());
        self.bound.get() > self.next_sample.get()
    }

    /// Reads the clock, and gives the time since the last lap.
    fn lap(&self) -> Duration {
        let now = self.clock.read();
        self.bound.set(now);
        self.next_sample.set(now + self.period.get());
        now - self.sampled_at.replace(now)
    }

    /// `latest` is the last of `count` things that have run.
    #[cold]
    fn sample(&self, latest: Option<Origin>, count: u32) -> Sample {
        self.is_sampled.set(true);
        let time = self.lap();
        Sample {
            time,
            latest,
            is_in_doubt: count > 1 && time >= SLOW,
        }
    }

    #[inline]
    pub(super) fn begin_checkpoint(&self) {
        self.strides.set((0, 1));
    }

    pub(super) fn latest(&self) -> u32 {
        self.latest.get()
    }

    #[inline]
    pub(super) fn note_task(&self, index: u32) {
        self.latest.set(index);
    }

    pub(super) fn note_callback(&self, location: &'static Location<'static>) {
        self.latest.set(CALLBACK);
        self.latest_callback.set(Some(location));
    }

    /// Keeps the task's cell, which has its name, until the next one ends.
    #[inline]
    pub(super) fn note_ended(&self, task: TaskRef) {
        self.latest_ended.set(Some(task));
    }
}

impl Loop {
    /// The time on the loop's clock.
    pub(super) fn now(&self) -> Instant {
        timers::virtual_now().unwrap_or_else(|| self.stopwatch.clock.read())
    }

    /// No turn is under way, and the time since the last sample is nobody's.
    pub(super) fn restart_stopwatch(&self) {
        self.stopwatch.lap();
        if self.stopwatch.is_sampled.take() {
            self.starvation.forget_turn();
        }
    }

    /// Call it after a macrotask that has run code of the user's.
    pub(crate) fn time_macrotask(&self, origin: impl FnOnce() -> Origin) {
        if self.stopwatch.is_sample_due() {
            self.charge(&self.stopwatch.sample(Some(origin()), 1));
        }
    }

    /// Call it at a pause in a checkpoint. It says how many microtasks may run before the next.
    pub(super) fn time_checkpoint(&self) -> u32 {
        let (before, stride) = self.stopwatch.strides.get();
        let mut count = before.saturating_add(stride);
        if self.stopwatch.is_sample_due() {
            let sample = self.stopwatch.sample(self.latest_microtask(), stride);
            self.judge_checkpoint(&sample);
            if sample.time >= SLOW {
                count = 0;
            }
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

    #[cold]
    fn end_sampled_turn(&self) {
        let (_, stride) = self.stopwatch.strides.get();
        let count = stride.saturating_sub(self.microtasks.countdown());
        let latest = self.latest_microtask().filter(|_| count > 0);
        self.judge_turn(&self.stopwatch.sample(latest, count));
        self.restart_stopwatch();
    }

    fn latest_microtask(&self) -> Option<Origin> {
        match self.stopwatch.latest() {
            CALLBACK => self.stopwatch.latest_callback.get().map(Origin::Callback),
            index => {
                let ended = || Some(self.stopwatch.latest_ended.take()?.info());
                self.tasks().info(index).or_else(ended).map(Origin::Task)
            }
        }
    }
}
