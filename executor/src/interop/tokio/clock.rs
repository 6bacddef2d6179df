//! tokio's paused clock, kept level with the loop's virtual one.
//!
//! tokio does not say when its next timer is. It moves its clock there by itself whenever it sleeps,
//! unless a blocking job of its own is out. So the loop lets it lead, no further than the loop's
//! own deadline, and follows.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::Tokio;
use crate::platform::exit_guard;
use crate::scheduler::Loop;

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
            advance(ours - theirs);
        } else {
            timers::jump_to(our_start + theirs);
        }
    }
}

/// Moves tokio's clock, even if the program has resumed it.
fn advance(duration: Duration) {
    let is_running = is_running();
    if is_running {
        tokio::time::pause();
    }
    // Its first poll moves the clock, and the rest is only a yield.
    _ = pin!(tokio::time::advance(duration)).poll(&mut Context::from_waker(Waker::noop()));
    if is_running {
        tokio::time::resume();
    }
}

/// Whether tokio's clock moves with the real one, which tokio does not say.
fn is_running() -> bool {
    let (theirs, real) = (tokio::time::Instant::now(), std::time::Instant::now());
    while real.elapsed().is_zero() {}
    !theirs.elapsed().is_zero()
}

impl Tokio {
    /// Moves both clocks towards `deadline`, and stops wherever tokio gives the loop work.
    pub(super) async fn move_clocks(&self, state: &Loop, deadline: Instant) {
        let clock = self.clock.as_ref().expect("only a virtual clock jumps");
        let (our_start, their_start) = clock.starts;
        let exact = deadline - our_start;
        let whole = Duration::new(exact.as_secs(), exact.subsec_millis() * 1_000_000);
        if whole > our_start.elapsed() {
            let mut timer = pin!(tokio::time::sleep_until(their_start + whole));
            let is_due = poll_fn(|cx| Poll::Ready(timer.as_mut().poll(cx).is_ready())).await;
            self.sleep(state, is_due.then_some(Duration::ZERO)).await;
        } else if self.settle(state, None).await && state.next_deadline() == Some(deadline) {
            timers::jump_to(deadline);
            self.keep_clocks_together();
        }
    }

    /// Sleeps with both clocks standing still. Only a job of its own makes tokio leave its clock alone.
    pub(super) async fn hold_clocks(&self, state: &Loop, timeout: Option<Duration>) {
        let (_holding, released) = mpsc::channel::<()>();
        let hold = move || exit_guard::unguarded(|| released.recv());
        self.context.handle.spawn_blocking(hold);
        self.sleep(state, timeout).await;
    }
}
