//! Timers that call a closure: `setTimeout` and `setInterval`.

use std::panic::Location;
use std::time::Duration;

use microtick_common::{AsyncContext, Membership};

use crate::Instant;
use crate::interval::Grid;
use crate::timers::{self, Action, TimerKey};

/// Calls `f` in a macrotask of its own, no sooner than `delay` from now.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn set_timeout(delay: Duration, f: impl FnOnce() + 'static) -> TimerId {
    timers::require_loop("`set_timeout`");
    let mut f = Some(f);
    let once = move |_| f.take().map_or((), |f| f());
    set(Instant::now() + delay, None, Box::new(once))
}

/// Calls `f` in a macrotask at each multiple of `period` from now, until it is cancelled.
///
/// Points that pass while a run is waiting for its turn are dropped, so there is neither drift
/// nor a burst after a stall. `f` gets the timer's id, to cancel it with.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn set_interval(period: Duration, f: impl FnMut(TimerId) + 'static) -> TimerId {
    timers::require_loop("`set_interval`");
    let start = Instant::now();
    set(start + period, Some(Grid { start, period }), Box::new(f))
}

#[track_caller]
fn set(deadline: Instant, grid: Option<Grid>, closure: Closure) -> TimerId {
    let context = AsyncContext::current();
    let is_in_scope = context.scope().is_some();
    let callback = Callback {
        closure: Some(closure),
        grid,
        referenced: true,
        location: Location::caller(),
        context,
        membership: None,
        run,
    };
    timers::with(|timers| timers.referenced += 1);
    let key = timers::set(deadline, Action::Call(Box::new(callback)));
    if is_in_scope {
        join_scope(key);
    }
    TimerId(key)
}

#[cold]
fn join_scope(key: TimerKey) {
    let membership = timers::scheduler().join_scope(key);
    timers::with(|timers| {
        if let Some(Action::Call(callback)) = timers.get_mut(key) {
            callback.membership = membership;
        }
    });
}

/// Names a timer made by [`set_timeout`] or [`set_interval`].
///
/// Dropping it cancels nothing. Once the timer or its loop has gone, its methods do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TimerId(TimerKey);

impl TimerId {
    /// Stops the timer and drops its closure, even if its macrotask is already queued.
    pub fn cancel(self) {
        timers::cancel(self.0);
    }

    /// Lets `EventLoop::run` return while this timer is pending. It still fires if the loop runs.
    pub fn unref(self) {
        timers::with(|timers| {
            if let Some(Action::Call(callback)) = timers.get_mut(self.0)
                && std::mem::take(&mut callback.referenced)
            {
                timers.referenced -= 1;
            }
        });
    }
}

type Closure = Box<dyn FnMut(TimerId)>;

pub(crate) struct Callback {
    /// `None` while it runs.
    closure: Option<Closure>,
    /// Set for an interval.
    grid: Option<Grid>,
    pub(crate) referenced: bool,
    pub(crate) location: &'static Location<'static>,
    pub(crate) context: AsyncContext,
    membership: Option<Membership>,
    /// Always [`run`], which a program that only sleeps then does not link.
    pub(crate) run: fn(TimerKey),
}

/// Runs the macrotask of the callback timer `key`. If its context was cancelled, that only drops it.
fn run(key: TimerKey) {
    let taken = timers::with(|timers| match timers.get_mut(key)? {
        Action::Call(it) => Some((it.closure.take(), it.grid, it.context.clone())),
        Action::Wake(_) => None,
    });
    let Some((closure, grid, context)) = taken else {
        return;
    };
    let is_cancelled = !context.is_live();
    let _entered = context.enter();
    let mut running = Running { key, closure };
    match grid.filter(|_| !is_cancelled) {
        Some(grid) => timers::arm(key, grid.first_point_after(Instant::now())),
        None => drop(timers::with(|timers| timers.remove(key))),
    }
    if let Some(closure) = running.closure.as_mut().filter(|_| !is_cancelled) {
        closure(TimerId(key));
    }
}

/// Gives an interval its closure back, also after a panic, unless it was cancelled meanwhile.
struct Running {
    key: TimerKey,
    closure: Option<Closure>,
}

impl Drop for Running {
    fn drop(&mut self) {
        timers::with(|timers| {
            if let Some(Action::Call(callback)) = timers.get_mut(self.key) {
                std::mem::swap(&mut callback.closure, &mut self.closure);
            }
        });
    }
}
