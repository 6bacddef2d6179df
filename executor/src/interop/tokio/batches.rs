//! Showing the time of tokio's tasks to the monitor and the observers.
//!
//! tokio has no stable hook round a poll, so its tasks are timed in batches: from the start of a
//! pass or the end of a sleep, to the next sleep or the end of the pass. A tokio that is never idle
//! neither sleeps nor ends the pass, though it holds nothing up. So an alarm, the *pulse*, ends the
//! pass at tokio's next look, and only a task that keeps tokio from looking makes a batch long.

use std::cell::Cell;
use std::time::Duration;

use microtick_timers::Instant;

use super::Tokio;
use crate::report::Origin;
use crate::scheduler::{Event, Loop, Macrotask};
use crate::support::out_of_line;

/// Well under the second that is a long turn by default.
const PULSE: Duration = Duration::from_millis(100);
/// For a loop that is watched, with a limit that may be much lower.
const FAST_PULSE: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Batches {
    /// How many tasks tokio had as the batch under way began.
    live: Cell<Option<u32>>,
    /// When the sleep under way began, if it followed a batch.
    parked_at: Cell<Option<Instant>>,
    was_sleep_long: Cell<bool>,
}

fn pulse(state: &Loop) -> Duration {
    if state.seams().is_observed() || state.monitor().times_each_turn() {
        FAST_PULSE
    } else {
        PULSE
    }
}

impl Tokio {
    /// A pass that may not sleep ends after one batch, and needs no pulse.
    #[inline]
    pub(super) fn begin_batch(&self, state: &Loop, may_sleep: bool) {
        match self.context.live_tasks() {
            0 => {}
            live => self.open_batch(state, live, may_sleep.then(|| state.clock().read())),
        }
    }

    #[inline(never)]
    fn open_batch(&self, state: &Loop, live: usize, pulse_from: Option<Instant>) {
        let live = u32::try_from(live).unwrap_or(u32::MAX);
        self.batches.live.set(Some(live));
        if let (Some(poller), Some(now)) = (&self.poller, pulse_from) {
            poller.set_pulse(Some(pulse(state)), now);
        }
        state.announce(|| Event::MacrotaskStarted(Macrotask::Guest(live)));
    }

    /// Says whether a batch was under way.
    #[inline]
    pub(super) fn end_batch(&self, state: &Loop) -> bool {
        let live = self.batches.live.take();
        live.inspect(|&live| Self::close_batch(state, live))
            .is_some()
    }

    #[inline(never)]
    fn close_batch(state: &Loop, live: u32) {
        let (monitor, clock) = (state.monitor(), state.clock());
        monitor.after_macrotask(
            clock,
            &Origin::Tokio {
                live: live as usize,
            },
        );
        state.announce(|| Event::MacrotaskFinished);
        state.announce(|| Event::TurnFinished);
        if monitor.needs_end_of_turn(clock.update_bound()) {
            monitor.begin_checkpoint();
            monitor.end_turn(clock, state.reporter(), state.facts());
        }
    }

    /// Stops the pulse for a sleep, so that an idle loop does not wake. Between short sleeps it is
    /// left running, which saves two system calls each.
    #[inline(never)]
    pub(super) fn rest_pulse(&self, state: &Loop) {
        let now = state.clock().read();
        self.batches.parked_at.set(Some(now));
        if let (Some(poller), true) = (&self.poller, self.batches.was_sleep_long.get()) {
            poller.set_pulse(None, now);
        }
    }

    /// Call it after a sleep. If the pass `goes_on`, tokio's tasks are next.
    #[inline]
    pub(super) fn resume_batches(&self, state: &Loop, goes_on: bool) {
        let parked_at = self.batches.parked_at.take();
        let live = if goes_on {
            self.context.live_tasks()
        } else {
            0
        };
        if parked_at.is_none() && live == 0 {
            return;
        }
        out_of_line(move || {
            let now = state.clock().read();
            if let Some(parked_at) = parked_at {
                let is_long = now - parked_at >= pulse(state) / 2;
                self.batches.was_sleep_long.set(is_long);
            }
            if live > 0 {
                state.monitor().restart(now);
                self.open_batch(state, live, Some(now));
            }
        });
    }
}
