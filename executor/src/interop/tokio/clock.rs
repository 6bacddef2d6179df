//! tokio's paused clock, kept level with the loop's virtual one.
//!
//! tokio does not say when its next timer is. It moves its clock there by itself whenever it sleeps,
//! unless a blocking job of its own is out. So the loop lets it lead, no further than the loop's
//! own deadline, and follows.

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::Tokio;
use crate::scheduler::{Driver, Loop};

/// How long tokio's sockets may go unseen while a blocking job holds the clock.
const HELD_SLEEP: Duration = Duration::from_millis(1);

pub(super) struct Clock {
    /// One moment, on each clock. tokio's timers fire at whole milliseconds from it.
    starts: (Instant, tokio::time::Instant),
}

impl Clock {
    /// Call it once the runtime has been built and entered.
    pub(super) fn start() -> Self {
        let starts = (Instant::now(), tokio::time::Instant::now());
        Self { starts }
    }

    /// Moves the clock that is behind.
    pub(super) fn synchronize(&self) {
        let (our_start, their_start) = self.starts;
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
    pub(super) async fn jump(&self, guest: &Tokio, state: &Loop, deadline: Instant) {
        let (our_start, their_start) = self.starts;
        let exact = deadline - our_start;
        let whole = Duration::new(exact.as_secs(), exact.subsec_millis() * 1_000_000);
        if whole > our_start.elapsed() {
            let timer = tokio::time::sleep_until(their_start + whole);
            guest.sleep(state, None, timer).await;
        } else if guest.settle(state, None).await && state.next_deadline() == Some(deadline) {
            timers::jump_to(deadline);
            guest.keep_clocks_together();
        }
    }

    /// Sleeps with both clocks standing still, which rules out sleeping in tokio.
    pub(super) async fn hold(&self, guest: &Tokio, state: &Loop, timeout: Option<Duration>) {
        if guest.settle(state, None).await {
            let timeout = timeout.map_or(HELD_SLEEP, |timeout| timeout.min(HELD_SLEEP));
            guest.inner.park(state, Some(timeout));
            guest.passes.inbox_bell.disarm();
            guest.poller.with(|poller| poller.forget_alarm());
            state.monitor().restart(state.clock().read());
        }
    }
}
