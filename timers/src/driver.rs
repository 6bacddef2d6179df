//! What only the loop calls. Not a public API: `microtick` pins this crate's exact version.

use std::panic::Location;
use std::pin::Pin;
use std::task::Waker;
use std::time::Duration;

use microtick_common::{AsyncContext, Home, Membership};

pub use crate::timers::TimerKey;
use crate::timers::{self, Action};
use crate::{Instant, clock, proxy};

/// Gives `true` at its deadline, or `false` if its loop goes first.
pub type RemoteSleep = Pin<Box<dyn Future<Output = bool> + Send + Sync>>;

/// What timers ask of the loop. Each method is called with nothing borrowed.
pub trait Scheduler: Sync {
    /// When a timer that is armed now for `deadline` becomes ready. That is [`NEVER`] only if
    /// `deadline` is. With `goes_last`, no armed timer is due later.
    fn ready_at(&self, deadline: Instant, goes_last: bool) -> Instant;
    /// Called when a timer has been armed, with the moment at which it becomes ready. This and
    /// the next are left out unless a [seam](microtick_common::seams) is active.
    fn after_arming(&self, key: TimerKey, ready_at: Instant);
    /// Called when a timer that was armed or queued has been removed.
    fn after_cancelling(&self, key: TimerKey);
    /// Has the running code's cancel scope [`cancel`] a callback's timer when it ends.
    fn join_scope(&self, key: TimerKey) -> Option<Membership>;
    /// Called with the latest point of an interval's grid that has passed, as the next is chosen.
    fn after_passing(&self, point: Instant);
    /// Called before [`advance`](crate::advance) moves the virtual clock.
    fn before_advance(&self);
    /// Called when `advance` has moved it.
    fn after_advance(&self);
    /// From any thread: has the loop `home` call `f`, unless it has gone.
    fn post_to(&self, home: Home, f: Box<dyn FnOnce() + Send>);
    /// From any thread: has the loop `home` wait for `deadline`, until the result is dropped.
    fn sleep_at(&self, home: Home, deadline: Instant) -> RemoteSleep;
}

/// Lets this thread set timers.
pub fn start(virtual_time: bool, scheduler: &'static dyn Scheduler) {
    timers::set_scheduler(Some(scheduler));
    proxy::set_scheduler(scheduler);
    clock::set_virtual_now(virtual_time.then(Instant::real_now));
    timers::with(|timers| timers.virtual_start = virtual_now());
}

/// Undoes [`start`]. Call [`drain`] first.
pub fn stop() {
    timers::set_scheduler(None);
    clock::set_virtual_now(None);
}

/// Removes every timer. Calling an item drops a closure, or wakes a sleep so that the next loop
/// polls it.
pub fn drain() -> Vec<impl FnOnce()> {
    let release = |action| {
        move || match action {
            Action::Wake(waker) => waker.wake(),
            Action::Call(callback) => {
                let _entered = callback.context.clone().enter();
                drop(callback);
            }
        }
    };
    let drained = timers::with(timers::Timers::drain);
    drained.into_iter().map(release).collect()
}

/// Later than any clock reads.
pub const NEVER: Instant = Instant::NEVER;

/// As far as a virtual clock can go.
pub const LAST: Instant = Instant::LAST;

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

/// When the loop's clock started, if that is virtual.
pub fn virtual_start() -> Option<Instant> {
    timers::with(|timers| timers.virtual_start)
}

/// Moves the virtual clock forward to `deadline`.
pub fn jump_to(deadline: Instant) {
    clock::set_virtual_now(clock::virtual_now().map(|now| now.max(deadline)));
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

/// A cheap test ahead of [`pop_due`], which finds nothing if this is false.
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

/// Shows `read` the waker of a sleep that has not had its turn. It must not call, clone or drop it.
#[inline]
pub fn read_waker<R>(key: TimerKey, read: impl FnOnce(&Waker) -> Option<R>) -> Option<R> {
    timers::with(|timers| match timers.get_mut(key)? {
        Action::Wake(waker) => read(waker),
        Action::Call(_) => None,
    })
}

/// Removes a callback's timer. Dropping the result drops its closure.
pub fn cancel(key: TimerKey) -> impl Sized {
    timers::cancel(key)
}

/// Where a timer's callback was set, and in what context. A sleep has none.
pub fn callback(key: TimerKey) -> Option<(&'static Location<'static>, AsyncContext)> {
    timers::with(|timers| match timers.get_mut(key)? {
        Action::Call(callback) => Some((callback.location, callback.context.clone())),
        Action::Wake(_) => None,
    })
}

/// Ends a sleep that [`pop_due`] gave, and hands over its waker. A callback has none.
#[inline]
pub fn finish_sleep(key: TimerKey) -> Option<Waker> {
    timers::with(|timers| timers.remove_sleep(key))
}

/// Runs a callback that [`pop_due`] gave, unless it was cancelled since.
pub fn run_callback(key: TimerKey) {
    let run = timers::with(|timers| match timers.get_mut(key)? {
        Action::Call(callback) => Some(callback.run),
        Action::Wake(_) => None,
    });
    run.inspect(|run| run(key));
}
