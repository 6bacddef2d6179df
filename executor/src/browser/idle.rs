//! Idle callbacks: rule 10.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use microtick_timers::{Instant, TimerId, set_timeout};

use crate::scheduler::{self, Loop, When};
use crate::work::{CallbackId, Waiter, schedule};

/// Calls `f` in a macrotask when nothing else is queued.
///
/// If an idle period is under way, `f` waits for the next one, so a callback that requests itself
/// does not spin.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn request_idle_callback(f: impl FnOnce(IdleDeadline) + 'static) -> CallbackId {
    let callback = || f(IdleDeadline::of_this_period());
    schedule("`request_idle_callback`", callback, When::Idle)
}

/// As [`request_idle_callback`], but if the loop is not idle within `timeout`, `f` runs as a timer
/// would, and [`IdleDeadline::did_timeout`] tells it so.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn request_idle_callback_with_timeout(
    timeout: Duration,
    f: impl FnOnce(IdleDeadline) + 'static,
) -> CallbackId {
    // Whichever of the two comes first takes `f`, and cancels the other.
    let race = Rc::new(Race {
        f: Cell::new(Some(f)),
        timer: Cell::new(None),
    });
    let (when_idle, when_late) = (race.clone(), Rc::downgrade(&race));
    let on_idle = || when_idle.finish(IdleDeadline::of_this_period);
    let what = "`request_idle_callback_with_timeout`";
    let id = schedule(what, on_idle, When::Idle);
    race.timer.set(Some(set_timeout(timeout, move || {
        if let Some(race) = when_late.upgrade() {
            id.cancel();
            race.finish(IdleDeadline::timed_out);
        }
    })));
    id
}

/// Owned by the idle callback. Dropping it cancels the timer.
struct Race<F> {
    f: Cell<Option<F>>,
    timer: Cell<Option<TimerId>>,
}

impl<F: FnOnce(IdleDeadline)> Race<F> {
    fn finish(self: Rc<Self>, deadline: fn() -> IdleDeadline) {
        let f = self.f.take();
        // First, so that the callback's own timer does not end its period.
        drop(self);
        if let Some(f) = f {
            f(deadline());
        }
    }
}

impl<F> Drop for Race<F> {
    fn drop(&mut self) {
        if let Some(timer) = self.timer.get() {
            timer.cancel();
        }
    }
}

/// Resumes when nothing else is queued, as [`request_idle_callback`] would call back.
///
/// For a timeout, wrap it in [`time::timeout`](crate::time::timeout).
pub fn idle() -> Idle {
    Idle(Waiter::new())
}

/// The future of [`idle`]. Its first poll makes the request.
///
/// # Panics
///
/// If it is polled on a thread that has no event loop.
#[derive(Debug)]
#[must_use = "no idle time is requested unless it is awaited"]
pub struct Idle(Waiter);

impl Future for Idle {
    type Output = IdleDeadline;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<IdleDeadline> {
        let poll = self.0.poll(cx, "`idle`", When::Idle);
        poll.map(|()| IdleDeadline::of_this_period())
    }
}

/// How long an idle callback may work without making a timer or a frame late.
#[derive(Clone, Copy, Debug)]
pub struct IdleDeadline {
    deadline: Instant,
    did_timeout: bool,
}

impl IdleDeadline {
    fn of_this_period() -> Self {
        Self {
            deadline: scheduler::with(Loop::idle_period_end).unwrap_or_else(Instant::now),
            did_timeout: false,
        }
    }

    fn timed_out() -> Self {
        Self {
            deadline: Instant::now(),
            did_timeout: true,
        }
    }

    /// The end of the idle period: the nearest of 50 ms, the next timer and the next frame.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// The time from now to the deadline, or zero if it has passed.
    pub fn time_remaining(&self) -> Duration {
        self.deadline - Instant::now()
    }

    /// Whether the callback runs because its timeout passed. There is then no time remaining.
    pub fn did_timeout(&self) -> bool {
        self.did_timeout
    }
}
