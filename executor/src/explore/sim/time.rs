//! Moving the clock from one timer, packet or job to the next, and noticing when it cannot move.

use std::time::Duration;

use microtick_io::sim as network;

use crate::explore::run::Run;
use crate::scheduler::Loop;
use crate::support::least;

/// Turns take no time, so a task that polls and yields would wait for ever for a packet. While
/// one is on its way, this many turns at one moment take a millisecond, as they might for real...
const TURNS_FOR_A_MOMENT: u32 = 1 << 10;
const MILLISECOND: u64 = 1_000_000;
/// ...and once the loop has been busy for so long that it would otherwise have starved, each takes
/// twice as long as the last, to reach a late packet too.
const SHORT_STRETCHES: u32 = MOST_TURNS / TURNS_FOR_A_MOMENT;
/// A loop that takes this many turns at one moment, with nothing to move on to, has starved.
const MOST_TURNS: u32 = 1 << 20;
/// So has one with this many microtasks in one checkpoint.
const MOST_MICROTASKS: u32 = 1 << 20;

impl Run {
    /// Queues the sockets that are ready, and says whether one needs a turn.
    fn queue_ready_sockets(&self, state: &Loop) -> bool {
        let is_any_ready = network::is_any_ready();
        if is_any_ready {
            state.poll_reactor(Some(Duration::ZERO));
        }
        is_any_ready && state.macrotasks().has_queued()
    }

    /// When the next timer fires, or the next job ends.
    #[inline]
    fn next_own_event(&self, state: &Loop) -> Option<u64> {
        let timer = state.next_deadline().map(|deadline| self.time_of(deadline));
        least(timer, self.simulation.jobs.borrow().next_end())
    }

    /// Moves an idle loop on to its next event, and says whether there was one.
    pub(in crate::explore) fn pass_simulated_time(&self, state: &Loop) -> bool {
        if self
            .limits
            .process
            .is_some_and(|it| it.between_turns(state))
            || self.queue_ready_sockets(state)
            || state.inbox().shared().has_any()
            || self.has_jobs() && self.run_due_job(state)
        {
            return true;
        }
        self.simulation.busy_stretches.set(0);
        let packet = network::next_arrival();
        let Some(next) = least(packet, self.next_own_event(state)) else {
            return false;
        };
        if next > self.time_limit {
            self.pass_time_limit(state);
        } else {
            self.jump_to(next);
            if packet == Some(next) {
                // Asking first whether a socket is ready would make the same look twice.
                state.poll_reactor(Some(Duration::ZERO));
            } else {
                self.queue_ready_sockets(state);
            }
        }
        true
    }

    /// Lets time pass in a loop that is never idle. `turns` have run at this moment so far.
    #[inline]
    pub(in crate::explore) fn before_simulated_turn(&self, state: &Loop, turns: u32) {
        self.simulation.microtasks.set(0);
        if let Some(process) = self.limits.process {
            process.between_turns(state);
        }
        if !self.simulation.windows.borrow().is_empty() {
            self.choose_moments(state, turns);
        }
        if turns > 0 && turns.is_multiple_of(TURNS_FOR_A_MOMENT) {
            self.end_busy_stretch(state, turns);
        }
    }

    #[cold]
    fn end_busy_stretch(&self, state: &Loop, turns: u32) {
        let is_anything_out =
            network::next_arrival().is_some() || self.simulation.jobs.borrow().next_end().is_some();
        // A busy runtime of tokio's does not tell of its timers, so there may always be one.
        if is_anything_out || self.limits.has_tokio {
            if !self.run_due_job(state) {
                self.note_busy();
                let stretches = &self.simulation.busy_stretches;
                let earlier = stretches.replace(stretches.get() + 1);
                let length = MILLISECOND << earlier.saturating_sub(SHORT_STRETCHES).min(30);
                let next =
                    least(network::next_arrival(), self.next_own_event(state)).unwrap_or(u64::MAX);
                self.jump_to(next.min(self.now() + length));
                self.queue_ready_sockets(state);
            }
        } else if turns >= MOST_TURNS {
            let why = format!(
                "starvation: the virtual clock has stood still for {turns} turns, because it only \
                 jumps when nothing is runnable. Sleep instead of yielding, or call \
                 `time::advance` in the loop"
            );
            self.halt_with_tasks(state, why);
        }
    }

    /// Clears up after each macrotask and microtask, and fails a checkpoint that does not end.
    #[inline]
    pub(in crate::explore) fn after_simulated_code(&self, state: &Loop) {
        if self.simulation.machines.borrow().has_remains {
            self.drop_remains(state);
        }
        let microtasks = self.simulation.microtasks.get() + 1;
        self.simulation.microtasks.set(microtasks);
        if microtasks == MOST_MICROTASKS {
            self.starve(state);
        }
    }

    #[cold]
    fn starve(&self, state: &Loop) {
        let location = self.actor().location;
        let last = location.map_or(String::new(), |at| format!(" from {at}"));
        state.reporter().halt(format_args!(
            "starvation: {MOST_MICROTASKS} microtasks have run without a break, and no timer, I/O or \
             other macrotask can run until they stop. The last was the code{last}. Wrap the \
             future in `microtick::with_priority`, or await `microtick::yield_now()` in its loop"
        ));
    }
}
