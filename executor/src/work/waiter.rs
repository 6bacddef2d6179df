//! The heart of each future that waits for a macrotask: a yield, a frame or idle time.

use std::task::{Context, Poll, Waker};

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
            State::Scheduled(key) if has_run(key) => self.0 = State::Done,
            State::Done => {}
            _ => {
                self.wait(cx.waker(), what, when);
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }

    #[inline(always)]
    #[track_caller]
    fn wait(&mut self, waker: &Waker, what: &str, when: When) {
        scheduler::require_loop(what);
        scheduler::with(
            #[inline(always)]
            |state| match self.0 {
                State::Scheduled(key) if state.is_waiting(key) => state.replace_waker(key, waker),
                _ => self.0 = State::Scheduled(state.schedule(Job::waking(waker), when)),
            },
        );
    }
}

#[inline(always)]
fn has_run(key: CallbackKey) -> bool {
    !scheduler::with(|state| state.is_waiting(key)) && !key.has_outlived_its_loop()
}

impl Drop for Waiter {
    #[inline]
    fn drop(&mut self) {
        if let State::Scheduled(key) = self.0 {
            scheduler::with(|state| state.cancel(key));
        }
    }
}
