//! Idle callbacks: rule 10.

use std::cell::Cell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use microtick_timers::driver as timers;
use microtick_timers::{Instant, TimerId, set_timeout};

use crate::callback::{self, CallbackId, CallbackKey, Waiter};
use crate::macrotask::Macrotask;
use crate::probe::Event;
use crate::state::{self, Loop};

/// As in browsers: input that comes just as a period starts is still answered within 100 ms.
const LONGEST_PERIOD: Duration = Duration::from_millis(50);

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
    callback::add("`request_idle_callback`", callback, Loop::add_to_idle)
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
    let id = callback::add(what, on_idle, Loop::add_to_idle);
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
    Idle(Waiter::Unqueued)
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
        let poll = self.0.poll(cx, "`idle`", Loop::add_to_idle);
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
            deadline: state::with(Loop::idle_period_end).unwrap_or_else(Instant::now),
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

pub(crate) struct IdleQueue {
    /// Requested before the latest period began.
    runnable: VecDeque<CallbackKey>,
    /// Requested since.
    waiting: VecDeque<CallbackKey>,
    /// `None` once the loop has seen the latest period end.
    period_end: Option<Instant>,
}

impl IdleQueue {
    pub(crate) const fn new() -> Self {
        Self {
            runnable: VecDeque::new(),
            waiting: VecDeque::new(),
            period_end: None,
        }
    }
}

impl Loop {
    fn add_to_idle(&self, key: CallbackKey) {
        self.push_key(&mut self.idle.borrow_mut().waiting, key);
        self.probe(|| Event::Requested(Macrotask::Idle(key)));
        self.host.notice_work();
    }

    /// When the period under way ends. A timer or frame that has been set for within it ends it.
    fn idle_period_end(&self) -> Option<Instant> {
        let idle = &mut *self.idle.borrow_mut();
        let (end, now) = (idle.period_end?, Instant::now());
        let others = [
            timers::exact_deadline_before(end),
            self.expected_frame_time(now),
        ];
        let end = others.into_iter().flatten().fold(end, Instant::min);
        idle.period_end = (now < end).then_some(end);
        idle.period_end
    }

    /// A timer or a frame has come due, perhaps with the loop too busy to have seen it coming.
    pub(crate) fn end_idle_period(&self) {
        self.idle.borrow_mut().period_end = None;
    }

    pub(crate) fn has_ready_idle_callback(&self) -> bool {
        let idle = &mut *self.idle.borrow_mut();
        self.has_live_key(&mut idle.runnable)
            || (self.has_live_key(&mut idle.waiting)
                && idle.period_end.is_none_or(|end| end <= Instant::now()))
    }

    /// The idle callback to run now that nothing else is queued. It may start a period.
    pub(crate) fn take_idle_callback(&self) -> Option<CallbackKey> {
        let is_in_period = self.idle_period_end().is_some();
        let idle = &mut *self.idle.borrow_mut();
        if !is_in_period && !idle.waiting.is_empty() {
            idle.runnable.append(&mut idle.waiting);
        }
        if !self.has_live_key(&mut idle.runnable) {
            return None;
        }
        if !is_in_period {
            idle.period_end = Some(Instant::now() + LONGEST_PERIOD);
        }
        idle.runnable.pop_front()
    }

    /// When the callbacks that were requested during this period may run.
    pub(crate) fn next_idle_period(&self) -> Option<Instant> {
        let end = self.idle_period_end();
        // The period may have ended since the loop last looked.
        (self.has_live_key(&mut self.idle.borrow_mut().waiting))
            .then(|| end.unwrap_or_else(Instant::now))
    }
}
