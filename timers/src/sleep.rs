//! Waiting for a deadline.

use std::mem::{self, ManuallyDrop};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use microtick_common::{HAS_THREADS, Home, SentKey};

use crate::Instant;
use crate::proxy::{self, Proxy};
use crate::timers::{self, Action, TimerKey};

/// Waits until `delay` after this call.
///
/// Even a zero delay waits for a macrotask. A delay too long to represent never ends.
#[inline]
pub fn sleep(delay: Duration) -> Sleep {
    sleep_until(Instant::now() + delay)
}

/// Waits until `deadline`. Even one in the past waits for a macrotask.
#[inline]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep {
        deadline,
        state: State::Direct(Home::current(), UNARMED),
    }
}

/// The future of [`sleep`] and [`sleep_until`].
///
/// It is armed at its first poll, and completes once its own macrotask has run. Dropping it cancels
/// the timer.
///
/// It is `Send`. If it outlives its loop or moves to another, it is armed afresh by the loop that
/// polls it. On a thread with no loop, the one that made it or last polled it keeps the time.
///
/// # Panics
///
/// If it is polled on a thread that has no event loop, and it has none to go back to.
#[derive(Debug)]
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep {
    deadline: Instant,
    state: State,
}

/// As one enum of four variants, it would make a sleep a word longer.
#[derive(Debug)]
enum State {
    Direct(Home, Timer),
    /// Only `leave_home` drops it. Drop glue would cost each sleep a call.
    Proxied(ManuallyDrop<Box<Proxy>>),
}

#[derive(Clone, Copy, Debug)]
enum Timer {
    Armed(SentKey),
    Idle { has_elapsed: bool },
}

const UNARMED: Timer = Timer::Idle { has_elapsed: false };
const ELAPSED: Timer = Timer::Idle { has_elapsed: true };

// Only the type of a proxy's future hides that they hold.
impl UnwindSafe for Sleep {}
impl RefUnwindSafe for Sleep {}

impl Sleep {
    /// The earliest time at which this sleep completes.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Whether its macrotask has run, so that awaiting it would finish at once. A sleep that has
    /// never been polled has not elapsed, whatever the time. Away from its loop, only a poll can tell.
    pub fn is_elapsed(&self) -> bool {
        match self.state {
            State::Direct(_, Timer::Idle { has_elapsed }) => has_elapsed,
            State::Direct(home, Timer::Armed(key)) => {
                home.is_here() && !crate::driver::is_live(TimerKey::from_sent(key))
            }
            State::Proxied(_) => false,
        }
    }

    /// Starts over with a new deadline, whether or not the sleep has completed.
    ///
    /// A task that is waiting on it is woken at the new deadline, with no need to poll it again.
    pub fn reset(&mut self, deadline: Instant) {
        self.deadline = deadline;
        match self.state {
            State::Direct(home, timer) if home.is_here() => {
                self.state = State::Direct(home, UNARMED);
                if let Some(waker) = timer.key().and_then(cancel) {
                    self.arm(home, waker);
                }
            }
            _ => _ = self.leave_home(true),
        }
    }

    /// Arms a sleep that has elapsed for `deadline`, though nobody waits for it yet.
    pub(crate) fn restart(&mut self, deadline: Instant) {
        self.deadline = deadline;
        match self.state {
            State::Direct(home, _) if home.is_here() => self.arm(home, Waker::noop().clone()),
            _ => _ = self.leave_home(false),
        }
    }

    #[inline]
    fn arm(&mut self, home: Home, waker: Waker) {
        self.state = State::Direct(home, Timer::arm(self.deadline, waker));
    }

    /// Disarms one whose loop is not this thread's, and says which that is. With `wakes`, a task that
    /// waits on it polls it again, which arms it where that task is.
    #[cold]
    fn leave_home(&mut self, wakes: bool) -> Home {
        let home = match &self.state {
            State::Direct(home, _) => *home,
            State::Proxied(proxy) => proxy.home,
        };
        match mem::replace(&mut self.state, State::Direct(home, UNARMED)) {
            State::Direct(_, Timer::Armed(key)) => proxy::cancel_at(home, key, wakes),
            State::Direct(_, Timer::Idle { .. }) => {}
            State::Proxied(proxy) => {
                let proxy = ManuallyDrop::into_inner(proxy);
                wakes.then(|| proxy.waker.wake());
            }
        }
        home
    }

    /// Polls one whose loop is not this thread's.
    #[cold]
    #[track_caller]
    fn poll_away(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_elapsed() {
            return Poll::Ready(());
        }
        let here = Home::current();
        if here.is_here() {
            self.leave_home(false);
            self.arm(here, cx.waker().clone());
            return Poll::Pending;
        }
        if HAS_THREADS && let State::Direct(..) = self.state {
            let homes = [here, self.leave_home(false)];
            if let Some(home) = homes.into_iter().find(|&home| home != Home::NOWHERE) {
                let proxy = Box::new(Proxy::new(home, self.deadline));
                self.state = State::Proxied(ManuallyDrop::new(proxy));
            }
        }
        if HAS_THREADS
            && let State::Proxied(proxy) = &mut self.state
            && ready!(proxy.poll(cx))
        {
            self.state = State::Direct(self.leave_home(false), ELAPSED);
            return Poll::Ready(());
        }
        // A thread that serves a loop drops its tasks as that ends.
        if here == Home::NOWHERE {
            timers::require_loop("waiting for a timer");
        }
        Poll::Pending
    }
}

impl Timer {
    #[inline]
    fn arm(deadline: Instant, waker: Waker) -> Self {
        Self::Armed(timers::set(deadline, Action::Wake(waker)).to_sent())
    }

    #[inline]
    fn key(self) -> Option<TimerKey> {
        match self {
            Self::Armed(key) => Some(TimerKey::from_sent(key)),
            Self::Idle { .. } => None,
        }
    }
}

#[inline]
fn cancel(key: TimerKey) -> Option<Waker> {
    match timers::cancel(key)? {
        Action::Wake(waker) => Some(waker),
        // A sleep's key names no callback, and the code to drop one would keep this from being inlined.
        Action::Call(callback) => (mem::forget(callback), None).1,
    }
}

/// Makes sure that the timer `key` will wake `waker`, or returns `false` if it has fired.
#[inline]
fn refresh(key: TimerKey, waker: &Waker) -> bool {
    let will_wake = timers::with(|timers| match timers.get_mut(key) {
        Some(Action::Wake(stored)) => Some(stored.will_wake(waker)),
        _ => None,
    });
    if will_wake == Some(false) {
        let mut action = Action::Wake(waker.clone());
        timers::with(|timers| {
            if let Some(stored) = timers.get_mut(key) {
                mem::swap(stored, &mut action);
            }
        });
    }
    will_wake.is_some()
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let deadline = self.deadline;
        let timer = match &mut self.state {
            State::Direct(home, timer) if home.is_here() => timer,
            _ => return self.poll_away(cx),
        };
        match *timer {
            Timer::Idle { has_elapsed: false } => *timer = Timer::arm(deadline, cx.waker().clone()),
            Timer::Armed(key) if refresh(TimerKey::from_sent(key), cx.waker()) => {}
            Timer::Armed(_) | Timer::Idle { has_elapsed: true } => {
                *timer = ELAPSED;
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        match self.state {
            State::Direct(_, Timer::Idle { .. }) => {}
            State::Direct(home, Timer::Armed(key)) if home.is_here() => {
                cancel(TimerKey::from_sent(key));
            }
            _ => _ = self.leave_home(false),
        }
    }
}
