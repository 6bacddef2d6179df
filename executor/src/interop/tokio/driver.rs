//! Running the loop's turns as the future of tokio's `block_on`.
//!
//! Whenever that future returns `Pending`, tokio makes a *pass*: it runs a batch of its tasks, and
//! its driver looks for events or sleeps. The loop lets it do so only between two steps. So the
//! loop's [`Driver`] never waits: it says what the next pass has to be.

use std::cell::{Cell, RefCell};
use std::mem;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;
use tokio::runtime::Runtime;
use tokio::task::coop::unconstrained;

use super::bell::Bell;
use super::inline::poll_fn;
use super::{Phase, Tokio, context, poller};
use crate::platform::job_control;
use crate::scheduler::{self, Driver, Look, Loop, Priority};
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
    /// A look, and then batches until no task is ready.
    Settle,
    /// One batch and a look, and more until the loop has work or this time has passed.
    Sleep(Option<Duration>),
    /// A sleep in which the virtual clock stands still.
    #[cfg(feature = "tokio-virtual-time")]
    Hold(Option<Duration>),
    /// Moves the virtual clock towards this deadline.
    #[cfg(feature = "tokio-virtual-time")]
    Jump(Instant),
}

const LOOK: Pass = Pass::Sleep(Some(Duration::ZERO));

/// When the next pass comes, and what the one under way has seen.
#[derive(Default)]
pub(super) struct Passes {
    wanted: Cell<Option<Pass>>,
    /// How many more steps there are in this round, which is of the macrotasks that were queued when
    /// the last pass ended. Any turn may wake a task of tokio's or yield to it, and tokio does not
    /// tell. So a pass goes ahead of whatever those turns queue.
    round: Cell<usize>,
    /// That of tokio's `block_on`.
    waker: RefCell<Option<Waker>>,
    /// A pass is under way, and goes on until that is woken.
    is_open_ended: Cell<bool>,
    pub(super) inbox_bell: Bell,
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

    /// Call it after a step, to find the pass that has to come before the next.
    #[inline(always)]
    fn plan(&self, state: &Loop, waits: Waits) {
        if self.wanted.get().is_some() {
            return;
        }
        self.round.update(|steps| steps.saturating_sub(1));
        let is_look_due = self.round.get() == 0
            || is_time_for(state, |now| state.looks().is_due(state.status().turns, now));
        // Data beats its own timeout, by rule 5. With nothing to run, the sleep will do for a look.
        if is_time_for(state, timers::may_be_due) || is_look_due && has_more_turns(state) {
            self.wanted.set(Some(LOOK));
        } else if is_look_due && waits == Waits::WithoutLimit && !scheduler::is_virtual() {
            // A step would search for work once more, and `wait` would come to this.
            state.shrink_if_sparse();
            job_control::start_counting();
            let timeout = state.next_deadline().map(|it| it - state.clock().read());
            self.wanted.set(Some(Pass::Sleep(timeout)));
        }
    }

    #[inline]
    fn begin_round(&self, steps: usize) {
        self.wanted.set(None);
        self.round.set(steps);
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

/// As `find_ready_work`, for just after a checkpoint and with no timer due.
#[inline(always)]
fn has_more_turns(state: &Loop) -> bool {
    state.queue_posts();
    state.macrotasks().has_queued()
        || state.inbox().has_wakes()
        || state.seams().window.with(|it| it.has_ready_work(state))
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
        // A dialog runs the loop from a macrotask, and `block_on` cannot be called inside itself.
        let may_stay_inside = move || self.runs_tokio() && Rc::strong_count(&self.dialogs) == 1;
        let mut goes_on = true;
        while goes_on {
            if may_stay_inside() || self.runs_tokio() && passes.wanted.get().is_some() {
                let step = &mut *step;
                goes_on = self.inside_tokio(state, async move {
                    let passes = &self.passes;
                    loop {
                        if let Some(pass) = passes.wanted.take() {
                            passes.settled_at.set(None);
                            match pass {
                                Pass::Sleep(timeout) => self.sleep(state, timeout).await,
                                Pass::Settle => self.settle_for_pump(state).await,
                                #[cfg(feature = "tokio-virtual-time")]
                                Pass::Hold(timeout) => self.hold_clocks(state, timeout).await,
                                #[cfg(feature = "tokio-virtual-time")]
                                Pass::Jump(deadline) => self.move_clocks(state, deadline).await,
                            }
                            self.end_pass(state);
                        } else if !may_stay_inside() {
                            return true;
                        } else if !self.take_step(state, waits, step) {
                            return false;
                        }
                    }
                });
            } else {
                goes_on = self.take_step(state, waits, step);
            }
        }
    }

    #[inline(always)]
    fn take_step(&self, state: &Loop, waits: Waits, step: &mut dyn FnMut() -> bool) -> bool {
        self.wakes.begin_step();
        let goes_on = step();
        if goes_on && self.runs_tokio() {
            self.passes.plan(state, waits);
        }
        goes_on
    }

    pub(super) fn inside_tokio<F: Future>(&self, state: &Loop, future: F) -> F::Output {
        let runtime = self.runtime.borrow().clone();
        let runtime: &Runtime = runtime.as_ref().expect("the loop is running tokio");
        // Only polls get a budget, so a callback cannot find it spent.
        let mut future = pin!(unconstrained(future));
        self.is_inside.set(true);
        let _on_return = OnDrop(|| {
            self.is_inside.set(false);
            self.set_phase(state, Phase::Loop);
        });
        // Each call of `block_on` may have a waker of its own.
        self.passes.waker.take();
        self.passes.inbox_bell.disarm();
        self.poller.iter().for_each(|it| it.forget_waker());
        let future = poll_fn(
            #[inline(always)]
            |cx| {
                self.context.budget.restock();
                let poll = future.as_mut().poll(cx);
                if poll.is_ready() {
                    // tokio still wakes whatever has yielded since the last pass.
                    self.set_phase(state, Phase::Tokio);
                }
                poll
            },
        );
        context::block_on(runtime, future)
    }

    #[inline(always)]
    fn end_pass(&self, state: &Loop) {
        let (queues, mut round) = (state.macrotasks(), 0);
        queues.for_each(Priority::UserVisible, LONGEST_ROUND, |_| round += 1);
        self.passes.begin_round(round);
        // Rule 1: tokio's batch stands for a macrotask, so its microtasks go before the next.
        if self.passes.needs_checkpoint.take() {
            state.run_pending_microtasks();
        }
    }

    async fn settle_for_pump(&self, state: &Loop) {
        self.look_once(state).await;
        let slice = (self.context.live_tasks() > 0).then_some(SETTLING_SLICE);
        if !self.has_work(state) && self.settle(state, slice).await {
            self.passes.settled_at.set(Some(progress(state)));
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
        self.sleep(state, limit).await;
        if self.passes.awaits_idleness.take() || self.has_work(state) {
            return false;
        }
        if self.context.live_tasks() == 0 {
            return true;
        }
        // tokio has looked once more since it was idle, and that may have woken a task.
        let probe = self.context.spawn_probe();
        self.look_once(state).await;
        probe.abort();
        probe.is_finished() && !self.has_work(state)
    }

    /// Gives tokio the thread for one batch and a look.
    #[inline(always)]
    fn look_once(&self, state: &Loop) -> impl Future<Output = ()> {
        self.sleep(state, Some(Duration::ZERO))
    }

    /// Gives tokio the thread until the loop has work or `timeout` has passed, and at least for one
    /// batch and a look. As an `async fn` it would cost each pass a hundred instructions more.
    #[inline(always)]
    pub(super) fn sleep(
        &self,
        state: &Loop,
        timeout: Option<Duration>,
    ) -> impl Future<Output = ()> {
        let (mut has_begun, mut may_sleep) = (false, false);
        poll_fn(
            #[inline(always)]
            move |cx| {
                if mem::replace(&mut has_begun, true) {
                    self.take_back(state, may_sleep);
                    return Poll::Ready(());
                }
                may_sleep = self.hand_over(state, cx, timeout);
                Poll::Pending
            },
        )
    }

    /// Has `cx` woken when the loop is to get the thread back. Says whether tokio may sleep till then.
    #[inline(always)]
    fn hand_over(&self, state: &Loop, cx: &Context<'_>, timeout: Option<Duration>) -> bool {
        self.set_phase(state, Phase::Tokio);
        self.passes.has_collected.set(false);
        let set_unparker = |waker| state.inbox().shared().set_unparker(waker);
        let may_sleep = timeout != Some(Duration::ZERO)
            && poller::watch(self.poller.as_ref(), cx.waker(), timeout)
            && self.passes.inbox_bell.arm(cx.waker(), set_unparker);
        self.passes.is_open_ended.set(may_sleep);
        if may_sleep {
            let mut waker = self.passes.waker.borrow_mut();
            waker.get_or_insert_with(|| cx.waker().clone());
        } else {
            cx.waker().wake_by_ref();
        }
        self.begin_batch(state, may_sleep);
        may_sleep
    }

    #[inline(always)]
    fn take_back(&self, state: &Loop, may_have_slept: bool) {
        self.passes.is_open_ended.set(false);
        self.end_batch(state);
        self.set_phase(state, Phase::Loop);
        self.keep_clocks_together();

        match &self.poller {
            Some(poller) => _ = poller.collect(state),
            None => self.inner.look(state, Look::Routine),
        }
        // The last thing that tokio did was to look.
        let now = self.time_after_pass(state, may_have_slept);
        let now = timers::virtual_now().unwrap_or(now);
        state.looks().note(now, state.status().turns, now);
    }

    /// A real time that has passed, and not long ago. Has the monitor forget any sleep that matters.
    #[inline(always)]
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
            let has_collected = self.poller.as_ref().is_some_and(|it| it.collect(state));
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
        self.resume_batches(state, self.passes.is_open_ended.get());
    }
}

impl Driver for Tokio {
    fn look(&self, state: &Loop, look: Look) {
        if !self.runs_tokio() {
            self.inner.look(state, look);
        } else if look == Look::Required {
            // It may come in the middle of a turn, where tokio's tasks must not run.
            self.inner.look(state, look);
            self.passes.wanted.update(|it| it.or(Some(LOOK)));
        }
        // A routine look is left to the next pass.
    }

    fn park(&self, state: &Loop, timeout: Option<Duration>) {
        if !self.runs_tokio() {
            return self.inner.park(state, timeout);
        }
        self.passes.wanted.set(Some(match self.clock {
            #[cfg(feature = "tokio-virtual-time")]
            Some(_) if state.inbox().has_jobs() => Pass::Hold(timeout),
            _ => Pass::Sleep(timeout),
        }));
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
