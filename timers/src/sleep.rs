//! Waiting for a deadline.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::Instant;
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
        state: State::Unarmed,
    }
}

/// The future of [`sleep`] and [`sleep_until`].
///
/// It is armed at its first poll, and completes once its own macrotask has run. Dropping it cancels
/// the timer. If it outlives its loop, it is armed afresh by the next loop that polls it.
///
/// # Panics
///
/// If it is polled on a thread that has no event loop.
#[derive(Debug)]
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep {
    deadline: Instant,
    state: State,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Unarmed,
    Armed(TimerKey),
    Elapsed,
}

impl Sleep {
    /// The earliest time at which this sleep completes.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Whether its macrotask has run, so that awaiting it would finish at once. A sleep that has
    /// never been polled has not elapsed, whatever the time.
    pub fn is_elapsed(&self) -> bool {
        match self.state {
            State::Unarmed => false,
            State::Armed(key) => {
                !key.has_outlived_its_loop() && timers::with(|timers| timers.get_mut(key).is_none())
            }
            State::Elapsed => true,
        }
    }

    /// Starts over with a new deadline, whether or not the sleep has completed.
    ///
    /// A task that is waiting on it is woken at the new deadline, with no need to poll it again.
    pub fn reset(&mut self, deadline: Instant) {
        self.deadline = deadline;
        if let Some(waker) = self.disarm() {
            self.arm(waker);
        }
    }

    #[inline]
    pub(crate) fn arm(&mut self, waker: Waker) {
        self.state = State::Armed(timers::set(self.deadline, Action::Wake(waker)));
    }

    #[inline]
    fn disarm(&mut self) -> Option<Waker> {
        match std::mem::replace(&mut self.state, State::Unarmed) {
            State::Armed(key) => match timers::cancel(key)? {
                Action::Wake(waker) => Some(waker),
                Action::Call(_) => None,
            },
            State::Unarmed | State::Elapsed => None,
        }
    }

    /// Learns whether the timer `key` has fired, and if not makes sure that it will wake `waker`.
    #[inline]
    fn refresh(&mut self, key: TimerKey, waker: &Waker) {
        let is_other_waker = timers::with(|timers| {
            if let Some(Action::Wake(stored)) = timers.get_mut(key) {
                return !stored.will_wake(waker);
            }
            self.state = if key.has_outlived_its_loop() {
                State::Unarmed
            } else {
                State::Elapsed
            };
            false
        });
        if is_other_waker {
            let mut action = Action::Wake(waker.clone());
            timers::with(|timers| {
                if let Some(stored) = timers.get_mut(key) {
                    std::mem::swap(stored, &mut action);
                }
            });
        }
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if let State::Armed(key) = self.state {
            self.refresh(key, cx.waker());
        }
        match self.state {
            State::Elapsed => return Poll::Ready(()),
            State::Armed(_) => {}
            State::Unarmed => {
                timers::require_loop("waiting for a timer");
                self.arm(cx.waker().clone());
            }
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        self.disarm();
    }
}
