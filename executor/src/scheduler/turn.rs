//! Which turn goes next, and what a turn is.

use microtick_common::budget;

use super::{Event, Loop, Macrotask};

impl Loop {
    /// Runs one turn, or returns `false` if nothing is ready.
    #[inline(always)]
    pub(crate) fn run_next_turn(&self) -> bool {
        self.gather(); // Rules 5 and 8
        self.run_due_frame() // Rule 9
            || self.run_queued_macrotask() // Rule 4
            || self.run_remote_wakes() // Rule 3
            || self.run_idle_callback() // Rule 10
    }

    /// A turn: one macrotask, which `run` carries out, and the checkpoint after it.
    #[inline(always)]
    pub(crate) fn run_turn<R>(&self, macrotask: Macrotask, run: impl FnOnce() -> R) -> R {
        self.turns.update(|turns| turns + 1);
        budget::begin_turn();
        self.refresh_probes();
        self.prepare_checkpoint();
        self.announce(|| Event::MacrotaskStarted(macrotask));
        let result = run();
        self.announce(|| Event::MacrotaskFinished);
        self.checkpoint(); // Rule 1
        result
    }

    /// Runs turns, sleeping between them if need be, until `is_done` or a panic has to unwind.
    pub(super) fn run_until(&self, is_done: impl Fn() -> bool) {
        while !self.is_halted() && !is_done() {
            if !self.run_next_turn() {
                self.wait(None);
            }
        }
    }

    /// Whether a checkpoint or [`Self::run_next_turn`] would find something to run.
    pub(crate) fn has_ready_work(&self) -> bool {
        self.gather();
        self.has_microtasks()
            || self.is_frame_due()
            || self.has_queued_macrotask()
            || self.has_remote_wakes()
            || self.has_ready_idle_callback()
    }
}
