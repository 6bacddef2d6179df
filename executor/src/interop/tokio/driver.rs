//! Running tokio between the loop's turns, and sleeping in it for both.

use std::future;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Phase, Runner, Tokio};
use crate::scheduler::{Action, Driver, Look, Loop, Priority};
use crate::support::OnDrop;
use crate::work::queue_action;

impl Tokio {
    pub(super) fn runs_tokio(&self) -> bool {
        matches!(*self.runner.borrow(), Runner::Loop(..)) && self.context.is_usable()
    }

    /// Runs a batch of tokio's tasks, and has its driver look for events.
    fn look_in_tokio(&self, state: &Loop) {
        let began = Instant::now();
        self.run_tokio(state, |_| false);
        state.note_look(began);
    }

    /// Runs tokio until the loop has work, `timeout` has passed or `end` has finished.
    pub(super) fn sleep_in_tokio(
        &self,
        state: &Loop,
        timeout: Option<Duration>,
        end: impl Future<Output = ()>,
    ) {
        let mut end = pin!(end);
        self.run_tokio(state, |cx| {
            let Runner::Loop(poller, _) = &*self.runner.borrow() else {
                unreachable!("the loop is running tokio");
            };
            timeout != Some(Duration::ZERO)
                && end.as_mut().poll(cx).is_pending()
                && super::poller::watch(poller.as_ref(), cx, timeout)
                && state.inbox().shared().set_unparker(cx.waker().clone())
        });
        state.note_look(Instant::now());
    }

    /// `may_sleep` gets the waker that ends the call.
    fn run_tokio(&self, state: &Loop, may_sleep: impl FnOnce(&mut Context<'_>) -> bool) {
        let Runner::Loop(poller, runtime) = &*self.runner.borrow() else {
            unreachable!("the loop is running tokio");
        };
        let mut may_sleep = Some(may_sleep);
        let on_return = OnDrop(|| self.phase.set(Phase::Loop));
        runtime.block_on(future::poll_fn(|cx| {
            let Some(may_sleep) = may_sleep.take() else {
                return Poll::Ready(());
            };
            self.interrupter.set(Some(cx.waker().clone()));
            self.phase.set(Phase::Tokio);
            if !may_sleep(cx) {
                // Its wake comes once the driver has looked.
                _ = pin!(tokio::task::yield_now()).poll(cx);
            }
            Poll::Pending
        }));
        drop(on_return);

        match poller {
            Some(poller) => poller.collect(state),
            None => self.inner.look(state, Look::Routine),
        }
        if self.needs_turn.take() {
            queue_action(
                state,
                Priority::UserBlocking,
                Action::Wake(Waker::noop().clone()),
            );
        }
    }
}

impl Driver for Tokio {
    fn look(&self, state: &Loop, look: Look) {
        if !self.runs_tokio() {
            self.inner.look(state, look);
        } else if look == Look::Required {
            // It may come in the middle of a turn, where tokio's tasks must not run.
            self.inner.look(state, look);
            state.looks().look_soon();
        } else {
            self.look_in_tokio(state);
            if self.is_pumped.get() {
                // For the tasks that the first look woke.
                self.look_in_tokio(state);
            }
        }
    }

    fn park(&self, state: &Loop, timeout: Option<Duration>) {
        if !self.runs_tokio() {
            return self.inner.park(state, timeout);
        }
        #[cfg(feature = "tokio-virtual-time")]
        if let Some(clock) = self.clock.as_ref().filter(|_| state.inbox().has_jobs()) {
            return clock.hold(self, state, timeout);
        }
        self.sleep_in_tokio(state, timeout, future::pending());
    }

    #[cfg_attr(not(feature = "tokio-virtual-time"), expect(unused_variables))]
    fn jump(&self, state: &Loop, deadline: Instant) {
        #[cfg(feature = "tokio-virtual-time")]
        if let Some(clock) = self.clock.as_ref().filter(|_| self.runs_tokio()) {
            return clock.jump(self, state, deadline);
        }
        timers::jump_to(deadline);
    }
}
