//! A sleep that is awaited on a thread with no loop. The loop that it came from keeps the time.

use std::fmt;
use std::sync::OnceLock;
use std::task::{Context, Poll, Waker, ready};

use microtick_common::{HAS_THREADS, Home, SentKey};

use crate::Instant;
use crate::driver::{RemoteSleep, Scheduler};
use crate::timers::{self, Action, TimerKey};

/// The same as each loop's. A thread with no loop has none of its own.
static SCHEDULER: OnceLock<&'static dyn Scheduler> = OnceLock::new();

pub(crate) fn set_scheduler(scheduler: &'static dyn Scheduler) {
    if HAS_THREADS {
        SCHEDULER.get_or_init(|| scheduler);
    }
}

fn scheduler() -> &'static dyn Scheduler {
    *SCHEDULER.get().expect("only a loop gives a sleep a home")
}

/// Cancels a sleep's timer on a loop that is not this thread's, and if it `wakes`, wakes its task.
#[cold]
pub(crate) fn cancel_at(home: Home, key: SentKey, wakes: bool) {
    let cancel = move || match timers::cancel(TimerKey::from_sent(key)) {
        Some(Action::Wake(waker)) if wakes => waker.wake(),
        _ => {}
    };
    if HAS_THREADS {
        scheduler().post_to(home, Box::new(cancel));
    }
}

pub(crate) struct Proxy {
    pub(crate) home: Home,
    /// `None` once that loop has gone.
    sleep: Option<RemoteSleep>,
    /// That of the latest poll, for a reset to wake.
    pub(crate) waker: Waker,
}

impl Proxy {
    pub(crate) fn new(home: Home, deadline: Instant) -> Self {
        Self {
            home,
            sleep: Some(scheduler().sleep_at(home, deadline)),
            waker: Waker::noop().clone(),
        }
    }

    /// Gives `true` once the sleep has ended, or `false` if its loop has gone first.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        self.waker.clone_from(cx.waker());
        let Some(sleep) = &mut self.sleep else {
            return Poll::Ready(false);
        };
        let has_elapsed = ready!(sleep.as_mut().poll(cx));
        self.sleep = None;
        Poll::Ready(has_elapsed)
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").finish_non_exhaustive()
    }
}
