//! Idle callbacks: rule 10.

use std::cell::Cell;
use std::marker::PhantomData;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use microtick_timers::{Instant, set_timeout};

use super::with_window;
use crate::scheduler::{self, Action, ActionKey, Loop};
use crate::support::OnDrop;
use crate::work::{CallbackId, OffLoop, Waiter, request_callback};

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
    request_callback("`request_idle_callback`", callback, add_to_idle)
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
    // The idle callback owns `f` and a guard that cancels the timer. Whichever of the two comes
    // first takes both.
    let unclaimed = Rc::new(Cell::new(None));
    let (when_idle, when_late) = (unclaimed.clone(), Rc::downgrade(&unclaimed));
    let on_idle = move || call_once(&when_idle, IdleDeadline::of_this_period);
    let what = "`request_idle_callback_with_timeout`";
    let id = request_callback(what, on_idle, add_to_idle);
    let timer = set_timeout(timeout, move || {
        if let Some(unclaimed) = when_late.upgrade() {
            id.cancel();
            call_once(&unclaimed, IdleDeadline::timed_out);
        }
    });
    unclaimed.set(Some((f, OnDrop(move || timer.cancel()))));
    id
}

fn call_once<F: FnOnce(IdleDeadline), G>(
    unclaimed: &Cell<Option<(F, G)>>,
    deadline: fn() -> IdleDeadline,
) {
    if let Some((f, timer_guard)) = unclaimed.take() {
        // First, so that the callback's own timer does not end its period.
        drop(timer_guard);
        f(deadline());
    }
}

fn add_to_idle(_: &Loop, action: Action) -> ActionKey {
    with_window(|window, state| window.add_to_idle(state, action))
}

/// Resumes when nothing else is queued, as [`request_idle_callback`] would call back.
///
/// For a timeout, wrap it in [`time::timeout`](crate::time::timeout).
pub fn idle() -> Idle {
    Idle(Waiter::new(), PhantomData)
}

/// The future of [`idle`]. Its first poll makes the request.
///
/// # Panics
///
/// If it is polled on a thread that has no event loop.
#[derive(Debug)]
#[must_use = "no idle time is requested unless it is awaited"]
pub struct Idle(Waiter, PhantomData<*const ()>);

impl Future for Idle {
    type Output = IdleDeadline;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<IdleDeadline> {
        let poll = self.0.poll(cx, &OffLoop::Panics("`idle`"), add_to_idle);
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
        let end = || with_window(|window, state| window.update_idle_period(state));
        let end = if scheduler::exists() { end() } else { None };
        Self {
            deadline: end.unwrap_or_else(Instant::now),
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
