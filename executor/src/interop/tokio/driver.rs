//! Running the loop's turns as the future of tokio's `block_on`.
//!
//! Whenever that future returns `Pending`, tokio makes a *pass*: it runs a batch of its tasks, and
//! its driver looks for events or sleeps. The loop lets it do so only between two steps. So the
//! loop's [`Driver`] never waits: it says what the next pass has to be.

use std::cell::{Cell, RefCell};
use std::future::{self, poll_fn};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;
use tokio::runtime::Runtime;
use tokio::task::coop::unconstrained;

use super::bell::Bell;
use super::poller::NestedPoller;
use super::{Phase, Tokio, poller};
use crate::scheduler::{Driver, Look, Loop, Priority};
use crate::support::OnDrop;
use crate::work::guest::Waits;

/// Rule 8 has a look come within this many turns.
const LONGEST_ROUND: usize = 64;
/// How long tokio's tasks may run before a pump checks its budget.
const SETTLING_SLICE: Duration = Duration::from_millis(1);
/// Passes that come sooner than this share a reading of the clock. It is short beside the millisecond
/// between looks, and the monitor's time between samples.
const READING_LASTS_NANOS: u64 = 400_000;

#[derive(Clone, Copy)]
enum Pass {
    /// One batch, and a look.
    Look,
    /// A look, and then batches until no task is ready.
    Settle,
    Sleep(Option<Duration>),
    /// Moves the virtual clock towards this deadline.
    #[cfg(feature = "tokio-virtual-time")]
    Jump(Instant),
}

/// When the next pass comes, and what the one under way has seen.
#[derive(Default)]
pub(super) struct Passes {
    wanted: Cell<Option<Pass>>,
    /// How many more steps there are in this round, which is of the macrotasks that were queued when
    /// the last pass ended. Any turn may wake a task of tokio's or yield to it, and tokio does not
    /// tell. So a pass goes ahead of whatever those turns queue.
    round: Cell<usize>,
    has_stepped: Cell<bool>,
    /// That of tokio's `block_on`.
    waker: RefCell<Option<Waker>>,
    /// A pass is under way, and goes on until that is woken.
    is_open_ended: Cell<bool>,
    pub(super) inbox_bell: Bell,
    /// The wait under way has no limit, and is on the real clock.
    is_plain_wait: Cell<bool>,
    /// The pass ends, and this is cleared, once tokio has no task ready.
    awaits_idleness: Cell<bool>,
    /// The loop's counts of turns and polls, when tokio last had no task ready.
    settled_at: Cell<Option<(u64, u64)>>,
    has_collected: Cell<bool>,
    /// The real time, at the end of this pass or of a recent one.
    reading: Cell<Option<Instant>>,
    /// A task of tokio's has queued a microtask.
    pub(super) needs_checkpoint: Cell<bool>,
}

impl Passes {
    #[inline]
    pub(super) fn interrupt(&self) {
        if self.is_open_ended.take() {
            self.waker.borrow().iter().for_each(Waker::wake_by_ref);
        }
    }

    pub(super) fn request_settling(&self) {
        self.wanted.set(Some(Pass::Settle));
    }

    pub(super) fn is_settled(&self, state: &Loop) -> bool {
        self.settled_at.get() == Some(progress(state))
    }

    /// The pass that has to come before the next step.
    #[inline]
    fn take_due(&self, state: &Loop, waits: Waits) -> Option<Pass> {
        if let Some(pass) = self.wanted.take() {
            return Some(pass);
        }
        if !self.has_stepped.get() {
            return None;
        }
        let is_look_due = self.round.get() == 0
            || is_time_for(state, |now| state.looks().is_due(state.status().turns, now));
        // Data beats its own timeout, by rule 5. With nothing to run, the sleep will do for a look.
        if is_time_for(state, timers::may_be_due) || is_look_due && state.find_ready_work() {
            return Some(Pass::Look);
        }
        if is_look_due && waits == Waits::WithoutLimit {
            // A step would search for work once more, and then do this.
            self.is_plain_wait.set(timers::virtual_now().is_none());
            state.wait(None);
        }
        self.wanted.take()
    }

    #[inline]
    fn begin_round(&self, steps: usize) {
        self.wanted.take();
        self.round.set(steps.max(1));
        self.has_stepped.set(false);
    }
}

/// Reads the clock only if the bound from the end of the last turn leaves a doubt.
#[inline]
fn is_time_for(state: &Loop, is_due: impl Fn(Instant) -> bool) -> bool {
    match timers::virtual_now() {
        Some(now) => is_due(now),
        None => is_due(state.clock().latest_bound()) && is_due(state.clock().read()),
    }
}

fn progress(state: &Loop) -> (u64, u64) {
    (state.status().turns, state.status().polls)
}

impl Tokio {
    pub(super) fn run_steps(&self, state: &Loop, waits: Waits, step: &mut dyn FnMut() -> bool) {
        self.context.check();
        let passes = &self.passes;
        passes.begin_round(1);
        passes.settled_at.take();
        let mut step = || {
            passes.round.update(|steps| steps.saturating_sub(1));
            passes.has_stepped.set(true);
            self.wakes.begin_step();
            step()
        };
        // A dialog runs the loop from a macrotask, and `block_on` cannot be called inside itself.
        let may_stay_inside = || self.runs_tokio() && Rc::strong_count(&self.dialogs) == 1;
        let mut goes_on = true;
        while goes_on {
            if may_stay_inside() {
                self.inside_tokio(async {
                    while goes_on && may_stay_inside() {
                        match passes.take_due(state, waits) {
                            Some(pass) => self.make_pass(state, pass).await,
                            None => goes_on = step(),
                        }
                    }
                });
            } else if let Some(pass) = self
                .runs_tokio()
                .then(|| passes.take_due(state, waits))
                .flatten()
            {
                self.inside_tokio(self.make_pass(state, pass));
            } else {
                goes_on = step();
            }
        }
    }

    fn inside_tokio(&self, future: impl Future<Output = ()>) {
        let runtime = self.runtime.borrow().clone();
        let runtime: &Runtime = runtime.as_ref().expect("the loop is running tokio");
        // Only polls get a budget, so a callback cannot find it spent.
        let mut future = pin!(unconstrained(future));
        self.is_inside.set(true);
        let _on_return = OnDrop(|| {
            self.is_inside.set(false);
            self.phase.set(Phase::Loop);
        });
        // Each call of `block_on` may have a waker of its own.
        self.passes.waker.take();
        self.passes.inbox_bell.disarm();
        self.poller.with(NestedPoller::forget_waker);
        runtime.block_on(poll_fn(|cx| {
            self.context.budget.restock();
            let poll = future.as_mut().poll(cx);
            // If this is the end, tokio still wakes whatever has yielded since the last pass.
            self.phase.set(Phase::Tokio);
            poll
        }));
    }

    async fn make_pass(&self, state: &Loop, pass: Pass) {
        self.passes.settled_at.take();
        match pass {
            Pass::Look => self.hand_over(state, |_| false).await,
            Pass::Settle => {
                self.hand_over(state, |_| false).await;
                let slice = (self.context.live_tasks() > 0).then_some(SETTLING_SLICE);
                if !self.has_work(state) && self.settle(state, slice).await {
                    self.passes.settled_at.set(Some(progress(state)));
                }
            }
            Pass::Sleep(timeout) => match &self.clock {
                #[cfg(feature = "tokio-virtual-time")]
                Some(clock) if state.inbox().has_jobs() => clock.hold(self, state, timeout).await,
                _ => self.sleep(state, timeout, future::pending()).await,
            },
            #[cfg(feature = "tokio-virtual-time")]
            Pass::Jump(deadline) => {
                let clock = self.clock.as_ref().expect("only a virtual clock jumps");
                clock.jump(self, state, deadline).await;
            }
        }
        let (queues, mut round) = (state.macrotasks(), 0);
        queues.for_each(Priority::UserVisible, LONGEST_ROUND, |_| round += 1);
        self.passes.begin_round(round);
        // Rule 1: tokio's batch stands for a macrotask, so its microtasks go before the next.
        if self.passes.needs_checkpoint.take() {
            state.run_pending_microtasks();
        }
    }

    fn has_work(&self, state: &Loop) -> bool {
        self.passes.needs_checkpoint.get()
            || state.macrotasks().has_queued()
            || state.inbox().shared().has_any()
    }

    /// Runs tokio's tasks until none is ready, unless the loop gets work or `limit` passes first.
    /// Says whether it came to that.
    pub(super) async fn settle(&self, state: &Loop, limit: Option<Duration>) -> bool {
        self.passes.awaits_idleness.set(true);
        self.sleep(state, limit, future::pending()).await;
        !self.passes.awaits_idleness.take() && !self.has_work(state)
    }

    /// Runs tokio until the loop has work, `timeout` has passed or `end` has finished.
    pub(super) async fn sleep(
        &self,
        state: &Loop,
        timeout: Option<Duration>,
        end: impl Future<Output = ()>,
    ) {
        let mut end = pin!(end);
        let set_unparker = |waker| state.inbox().shared().set_unparker(waker);
        let may_sleep = |cx: &mut Context<'_>| {
            timeout != Some(Duration::ZERO)
                && end.as_mut().poll(cx).is_pending()
                && poller::watch(self.poller.get().as_deref(), cx, timeout)
                && self.passes.inbox_bell.arm(cx.waker(), set_unparker)
        };
        self.hand_over(state, may_sleep).await;
    }

    /// Gives tokio the thread. `may_sleep` gets the waker that takes it back. If it says no, that
    /// comes after one batch and a look.
    async fn hand_over(&self, state: &Loop, may_sleep: impl FnOnce(&mut Context<'_>) -> bool) {
        let mut may_sleep = Some(may_sleep);
        let mut may_have_slept = false;
        poll_fn(|cx| {
            let Some(may_sleep) = may_sleep.take() else {
                return Poll::Ready(());
            };
            self.phase.set(Phase::Tokio);
            self.passes.has_collected.set(false);
            may_have_slept = may_sleep(cx);
            self.passes.is_open_ended.set(may_have_slept);
            if may_have_slept {
                let mut waker = self.passes.waker.borrow_mut();
                waker.get_or_insert_with(|| cx.waker().clone());
            } else {
                cx.waker().wake_by_ref();
            }
            self.begin_batch(state, may_have_slept);
            Poll::Pending
        })
        .await;
        self.passes.is_open_ended.set(false);
        self.end_batch(state);
        self.phase.set(Phase::Loop);
        self.keep_clocks_together();

        match self.poller.get() {
            Some(poller) => _ = poller.collect(state),
            None => self.inner.look(state, Look::Routine),
        }
        // The last thing that tokio did was to look.
        let now = self.time_after_pass(state, may_have_slept);
        let now = timers::virtual_now().unwrap_or(now);
        state.looks().note(now, state.status().turns, now);
    }

    /// A real time that has passed, and not long ago. Has the monitor forget any sleep that matters.
    #[inline]
    fn time_after_pass(&self, state: &Loop, may_have_slept: bool) -> Instant {
        let bound = state.clock().update_bound();
        if let Some(reading) = self.passes.reading.get()
            && bound < timers::add_nanos(reading, READING_LASTS_NANOS)
            && !state.monitor().needs_end_of_turn(bound)
        {
            return reading;
        }
        let now = state.clock().read();
        self.passes.reading.set(Some(now));
        if may_have_slept {
            state.monitor().restart(now);
        }
        now
    }

    /// Queues the loop's own sources, if tokio has found any ready in this pass.
    #[inline]
    pub(super) fn collect_sources_once(&self, state: &Loop) {
        if !self.passes.has_collected.get() {
            let has_collected = self.poller.with(|poller| poller.collect(state));
            self.passes.has_collected.set(has_collected);
        }
    }

    /// tokio has no task ready, and is about to sleep.
    #[inline]
    pub(super) fn before_park(&self, state: &Loop) {
        if self.end_batch(state) {
            self.rest_pulse(state);
        }
        if self.passes.awaits_idleness.take() || state.reporter().is_halted() {
            self.passes.interrupt();
        }
    }

    /// It must not end the pass: a paused clock does not advance in the sleep after such a wake.
    #[inline]
    pub(super) fn after_park(&self, state: &Loop) {
        self.keep_clocks_together();
        self.note_end_of_sleep(state);
        if self.passes.is_open_ended.get() && self.context.live_tasks() > 0 {
            state.monitor().restart(state.clock().read());
            self.begin_batch(state, true);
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
            self.passes.wanted.update(|it| it.or(Some(Pass::Look)));
        }
        // A routine look is left to the next pass.
    }

    /// This spares `wait` a reading of the clock, for a sleep that has not begun.
    fn before_wait(&self, state: &Loop) -> Option<Duration> {
        self.passes.is_plain_wait.take().then(|| {
            self.park(
                state,
                state.next_deadline().map(|it| it - state.clock().read()),
            );
            Duration::ZERO
        })
    }

    fn park(&self, state: &Loop, timeout: Option<Duration>) {
        if self.runs_tokio() {
            self.passes.wanted.set(Some(Pass::Sleep(timeout)));
        } else {
            self.inner.park(state, timeout);
        }
    }

    #[cfg(feature = "tokio-virtual-time")]
    fn jump(&self, _: &Loop, deadline: Instant) {
        if self.runs_tokio() {
            self.passes.wanted.set(Some(Pass::Jump(deadline)));
        } else {
            timers::jump_to(deadline);
        }
    }
}
