//! The heart of each future that waits for a macrotask: a yield, a frame or idle time.

use std::task::{Context, Poll};

use crate::scheduler::{self, Action, ActionKey, Loop};
use crate::work::require_loop;

#[derive(Debug)]
pub(crate) struct Waiter(State);

#[derive(Clone, Copy, Debug)]
enum State {
    New,
    Requested(ActionKey),
    Done,
}

impl Waiter {
    pub(crate) const fn new() -> Self {
        Self(State::New)
    }

    /// Ready once its macrotask has run. The first poll in each loop has `request` see to that.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        what: &str,
        request: impl FnOnce(&Loop, Action) -> ActionKey,
    ) -> Poll<()> {
        let is_waiting = |key| scheduler::with(|state| state.macrotasks().contains(key));
        match self.0 {
            State::Requested(key) if is_waiting(key) => {
                scheduler::with(|state| state.macrotasks().replace_waker(key, cx.waker()));
                Poll::Pending
            }
            State::Requested(key) if !key.has_outlived_its_loop() => {
                self.0 = State::Done;
                Poll::Ready(())
            }
            State::Done => Poll::Ready(()),
            _ => {
                require_loop(what);
                let key = scheduler::with(|state| request(state, Action::waking(cx.waker())));
                self.0 = State::Requested(key);
                Poll::Pending
            }
        }
    }
}

impl Drop for Waiter {
    #[inline]
    fn drop(&mut self) {
        if let State::Requested(key) = self.0 {
            scheduler::with(|state| state.cancel(key));
        }
    }
}
