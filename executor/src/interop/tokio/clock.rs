//! tokio's paused clock, kept level with the loop's virtual one.
//!
//! tokio does not say when its next timer is. It moves its clock there by itself whenever it sleeps,
//! unless a blocking job of its own is out. So the loop lets it lead, no further than the loop's
//! own deadline, and follows.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Waker};
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;
use tokio::runtime;
use tokio::sync::Notify;

use super::{Runner, Tokio};
use crate::scheduler::{Driver, Loop};

/// How long tokio's sockets may go unseen while a blocking job holds the clock.
const HELD_SLEEP: Duration = Duration::from_millis(1);

#[derive(Clone, Default)]
pub(super) struct Clock(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// One moment, on each clock. tokio's timers fire at whole milliseconds from it.
    start: OnceLock<(Instant, tokio::time::Instant)>,
    /// tokio has no task left to run.
    idle: Notify,
}

impl Clock {
    /// Call [`Self::start`] once the runtime has been built and entered.
    pub(super) fn new(builder: &mut runtime::Builder) -> Self {
        let clock = Self::default();
        let (before_sleep, after_sleep) = (clock.clone(), clock.clone());
        builder
            .start_paused(true)
            .on_thread_park(move || before_sleep.0.idle.notify_waiters())
            .on_thread_unpark(move || after_sleep.synchronize());
        clock
    }

    pub(super) fn start(&self) {
        self.starts();
    }

    fn starts(&self) -> (Instant, tokio::time::Instant) {
        *(self.0.start).get_or_init(|| (Instant::now(), tokio::time::Instant::now()))
    }

    /// Moves the clock that is behind.
    pub(super) fn synchronize(&self) {
        let (our_start, their_start) = self.starts();
        let (ours, theirs) = (our_start.elapsed(), their_start.elapsed());
        if ours > theirs {
            // Its first poll moves the clock, and the rest is only a yield.
            let advance = pin!(tokio::time::advance(ours - theirs));
            _ = advance.poll(&mut Context::from_waker(Waker::noop()));
        } else {
            timers::jump_to(our_start + theirs);
        }
    }

    /// Moves both clocks towards `deadline`, and stops wherever tokio gives the loop work.
    pub(super) fn jump(&self, guest: &Tokio, state: &Loop, deadline: Instant) {
        let (our_start, their_start) = self.starts();
        let exact = deadline - our_start;
        let whole = Duration::new(exact.as_secs(), exact.subsec_millis() * 1_000_000);
        if whole > our_start.elapsed() {
            let timer = async { tokio::time::sleep_until(their_start + whole).await };
            guest.sleep_in_tokio(state, None, timer);
        } else if self.settle(guest, state) && state.next_deadline() == Some(deadline) {
            timers::jump_to(deadline);
            guest.keep_clocks_together();
        }
    }

    /// Sleeps with both clocks standing still, which rules out sleeping in tokio.
    pub(super) fn hold(&self, guest: &Tokio, state: &Loop, timeout: Option<Duration>) {
        if self.settle(guest, state) {
            let timeout = timeout.map_or(HELD_SLEEP, |timeout| timeout.min(HELD_SLEEP));
            guest.inner.park(state, Some(timeout));
            if let Runner::Loop(Some(poller), _) = &*guest.runner.borrow() {
                poller.forget_alarm();
            }
        }
    }

    /// Runs tokio's tasks until none is ready, and says whether the loop still has nothing to do.
    fn settle(&self, guest: &Tokio, state: &Loop) -> bool {
        let mut idle = pin!(self.0.idle.notified());
        guest.sleep_in_tokio(state, None, idle.as_mut());
        idle.enable() && !state.macrotasks().has_queued() && !state.inbox().shared().has_any()
    }
}
