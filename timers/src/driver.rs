//! What only the loop calls. Not a public API: `microtick` pins this crate's exact version.

use std::panic::Location;
use std::task::Waker;
use std::time::Duration;

pub use crate::timers::TimerKey;
use crate::timers::{self, Action};
use crate::{Instant, callback, clock};

/// How the loop hears of changes. Each is called with nothing borrowed.
#[derive(Clone, Copy, Debug)]
pub struct Hooks {
    /// Called before a timer is armed or the virtual clock is advanced.
    pub before_change: Option<fn()>,
    /// Says how late the timer that is ready at this moment shall be.
    pub lateness: Option<fn(Instant) -> Duration>,
    /// Called after each change.
    pub on_event: Option<fn(Event)>,
}

/// A change to the timers or their clock.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// With the moment at which the timer becomes ready.
    Armed(TimerKey, Instant),
    /// The timer was armed or queued.
    Cancelled(TimerKey),
    /// By [`advance`](crate::advance).
    ClockAdvanced,
}

impl Hooks {
    pub(crate) const NONE: Self = Self {
        before_change: None,
        lateness: None,
        on_event: None,
    };
}

/// Lets this thread set timers.
pub fn start(virtual_time: bool) {
    timers::with(|timers| timers.has_loop = true);
    clock::set_virtual_now(virtual_time.then(Instant::real_now));
}

/// Undoes [`start`] and [`change_hooks`]. Call [`drain`] first.
pub fn stop() {
    timers::with(|timers| timers.has_loop = false);
    timers::set_hooks(Hooks::NONE);
    clock::set_virtual_now(None);
}

/// Sets or clears hooks.
pub fn change_hooks(change: impl FnOnce(&mut Hooks)) {
    let mut hooks = timers::hooks();
    change(&mut hooks);
    timers::set_hooks(hooks);
}

/// Removes every timer. Calling an item drops a closure, or wakes a sleep so that the next loop
/// polls it.
pub fn drain() -> Vec<impl FnOnce()> {
    let release = |action| {
        move || match action {
            Action::Wake(waker) => waker.wake(),
            Action::Call(callback) => drop(callback),
        }
    };
    let drained = timers::with(timers::Timers::drain);
    drained.into_iter().map(release).collect()
}

/// Later than any clock reads.
pub const NEVER: Instant = Instant::NEVER;

/// As `+`, without the cost of a `Duration`, for a sum that is known to be in range.
#[inline]
pub fn add_nanos(instant: Instant, nanos: u64) -> Instant {
    instant.add_nanos(nanos)
}

/// As `-`, without the cost of a `Duration`.
#[inline]
pub fn nanos_between(earlier: Instant, later: Instant) -> u64 {
    later.to_nanos().saturating_sub(earlier.to_nanos())
}

/// The real time, whichever clock the loop has.
#[inline]
pub fn real_now() -> Instant {
    Instant::real_now()
}

/// The time on the loop's clock, if that is virtual.
#[inline]
pub fn virtual_now() -> Option<Instant> {
    clock::virtual_now()
}

/// Moves the virtual clock forward to `deadline`.
pub fn jump_to(deadline: Instant) {
    clock::set_virtual_now(clock::virtual_now().map(|now| now.max(deadline)));
}

/// Promises that [`pop_due`] dates no timer that is armed from here on before `now`.
#[inline]
pub fn note_time(now: Instant) {
    timers::with(|timers| timers.noted_time = now.to_nanos());
}

/// Whether any timer is waiting to come due.
#[inline]
pub fn any_armed() -> bool {
    timers::with(|timers| timers.any_armed())
}

/// Whether any timer keeps `run` going.
pub fn any_referenced() -> bool {
    timers::with(|timers| timers.referenced > 0)
}

/// How many timers are armed or queued.
pub fn count() -> usize {
    timers::with(|timers| timers.len())
}

/// How many timers fit without allocating.
#[inline]
pub fn capacity() -> usize {
    timers::with(|timers| timers.capacity())
}

/// Gives back what memory it can.
pub fn shrink_to_fit() {
    timers::with(timers::Timers::shrink_to_fit);
}

/// Whether the latest future to beat its timeout ran past the deadline, within the last `stretch`.
pub fn has_held_off_timeout(stretch: Duration) -> bool {
    let now = Instant::now();
    (now - stretch..now).contains(&crate::timeout::latest_beaten())
}

/// When to call [`pop_due`] next. Among many timers, that may find none due yet.
pub fn next_deadline() -> Option<Instant> {
    timers::with(|timers| timers.next_deadline())
}

/// The first deadline, if it is before `limit`. Among many timers, that may take a pass over them.
pub fn exact_deadline_before(limit: Instant) -> Option<Instant> {
    timers::with(|timers| timers.exact_deadline_before(limit))
}

/// If not, [`pop_due`] would find nothing. It is much the cheaper.
#[inline]
pub fn may_be_due(by: Instant) -> bool {
    timers::with(|timers| timers.may_be_due(by))
}

/// The first timer that was ready by `by`, which is not in the future, and when it became ready.
/// It can still be cancelled.
#[inline]
pub fn pop_due(by: Instant) -> Option<(TimerKey, Instant)> {
    timers::with(|timers| timers.pop_due(by))
}

/// Whether a timer has neither fired nor been cancelled.
#[inline]
pub fn is_live(key: TimerKey) -> bool {
    timers::with(|timers| timers.get_mut(key).is_some())
}

/// Removes a callback's timer, and drops its closure.
pub fn cancel(key: TimerKey) {
    timers::cancel(key);
}

/// Where a timer's callback was set. A sleep has none.
#[inline]
pub fn location(key: TimerKey) -> Option<&'static Location<'static>> {
    timers::with(|timers| match timers.get_mut(key)? {
        Action::Call(callback) => Some(callback.location),
        Action::Wake(_) => None,
    })
}

/// Lends the waker of a sleep to `read`, which must not call into this crate.
#[inline]
pub fn read_waker<R>(key: TimerKey, read: impl FnOnce(&Waker) -> Option<R>) -> Option<R> {
    timers::with(|timers| match timers.get_mut(key)? {
        Action::Wake(waker) => read(waker),
        Action::Call(_) => None,
    })
}

/// Ends a sleep that [`pop_due`] gave, and hands over its waker. A callback has none.
#[inline]
pub fn finish_sleep(key: TimerKey) -> Option<Waker> {
    timers::with(|timers| timers.remove_sleep(key))
}

/// Runs a callback that [`pop_due`] gave, unless it was cancelled since.
pub fn run_callback(key: TimerKey) {
    callback::run(key);
}
