//! The heart of each future that waits for a macrotask: a yield, a frame or idle time.

use std::task::{Context, Poll};

use crate::scheduler::{self, CallbackKey, Job, When};

#[derive(Debug)]
pub(crate) struct Waiter(State);

#[derive(Clone, Copy, Debug)]
enum State {
    Unscheduled,
    Scheduled(CallbackKey),
    Done,
}

impl Waiter {
    pub(crate) const fn new() -> Self {
        Self(State::Unscheduled)
    }

    /// Ready once its macrotask has run. The first poll in each loop schedules that.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>, what: &str, when: When) -> Poll<()> {
        match self.0 {
            State::Done => return Poll::Ready(()),
            State::Scheduled(key) if scheduler::with(|state| state.is_waiting(key)) => {
                scheduler::with(|state| state.replace_waker(key, cx.waker()));
            }
            State::Scheduled(key) if !key.has_outlived_its_loop() => {
                self.0 = State::Done;
                return Poll::Ready(());
            }
            State::Scheduled(_) | State::Unscheduled => {
                scheduler::require_loop(what);
                let job = Job::Wake(cx.waker().clone());
                self.0 = State::Scheduled(scheduler::with(|state| state.schedule(job, when)));
            }
        }
        Poll::Pending
    }
}

impl Drop for Waiter {
    #[inline]
    fn drop(&mut self) {
        if let State::Scheduled(key) = self.0 {
            scheduler::with(|state| state.cancel(key));
        }
    }
}
