//! Ticking on a grid.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_core::{FusedStream, Stream};

use crate::{Instant, Sleep, sleep_until, timers};

/// The points `start + k × period`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub(crate) start: Instant,
    pub(crate) period: Duration,
}

impl Grid {
    /// With a zero period, every moment is on the grid and the answer is `now`.
    pub(crate) fn first_point_after(self, now: Instant) -> Instant {
        let elapsed = (now - self.start).as_nanos();
        let Some(past_point) = elapsed.checked_rem(self.period.as_nanos()) else {
            return now;
        };
        // The remainder is at most the distance between two instants, which fits.
        let passed = now - Duration::from_nanos(past_point as u64);
        if let Some(scheduler) = timers::try_scheduler() {
            scheduler.after_passing(passed);
        }
        passed + self.period
    }
}

/// Ticks at each multiple of `period` from now. Unlike tokio's, the first tick is not immediate.
///
/// Points that pass while a tick is waiting to be taken are dropped, so there is neither drift nor
/// a burst after a stall.
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now() + period, period)
}

/// As [`interval`], but ticks at `first` and at each multiple of `period` from then.
///
/// `interval_at(Instant::now(), period)` ticks at once, as tokio's `interval` does.
pub fn interval_at(first: Instant, period: Duration) -> Interval {
    Interval {
        grid: Grid {
            start: first,
            period,
        },
        sleep: sleep_until(first),
    }
}

/// The endless stream of [`interval`]. Each item is the point for which its tick was due.
#[derive(Debug)]
#[must_use = "an interval does nothing unless it is polled"]
pub struct Interval {
    grid: Grid,
    sleep: Sleep,
}

impl Interval {
    /// Waits for the next tick, and returns the point for which it was due.
    ///
    /// Cancelling the wait loses no tick.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// Starts a new grid, whose first tick is one period from now. A tick that is waiting to be
    /// taken is dropped.
    pub fn reset(&mut self) {
        self.reset_after(self.grid.period);
    }

    /// As [`reset`](Self::reset), but the first tick is due now.
    pub fn reset_immediately(&mut self) {
        self.reset_at(Instant::now());
    }

    /// As [`reset`](Self::reset), but the first tick is `delay` from now.
    pub fn reset_after(&mut self, delay: Duration) {
        self.reset_at(Instant::now() + delay);
    }

    /// As [`reset`](Self::reset), but the first tick is at `first`.
    pub fn reset_at(&mut self, first: Instant) {
        self.grid.start = first;
        self.sleep.reset(first);
    }

    /// The point for which the next tick is due.
    pub fn deadline(&self) -> Instant {
        self.sleep.deadline()
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.grid.period
    }

    /// One step of [`tick`](Self::tick), for implementing futures and streams.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.sleep).poll(cx));
        let due = self.sleep.deadline();
        // Armed as this run starts, like `set_interval`.
        let next = self.grid.first_point_after(Instant::now());
        self.sleep.restart(next);
        Poll::Ready(due)
    }
}

impl Stream for Interval {
    type Item = Instant;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.poll_tick(cx).map(Some)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::MAX, None)
    }
}

impl FusedStream for Interval {
    fn is_terminated(&self) -> bool {
        false
    }
}
