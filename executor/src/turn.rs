//! The event loop itself: which turn goes next.

use crate::macrotask::Macrotask;
use crate::probe::Event;
use crate::state::Loop;
use crate::sys;

impl Loop {
    /// Runs turns, sleeping between them if need be, until `is_done` or a panic has to unwind.
    pub(crate) fn run_until(&self, is_done: impl Fn() -> bool) {
        while !self.panics.is_halted() && !is_done() {
            if !self.run_next_turn() {
                self.wait();
            }
        }
    }

    /// Runs one turn, or returns `false` if nothing is ready.
    #[inline(always)]
    pub(crate) fn run_next_turn(&self) -> bool {
        self.gather();
        if self.is_frame_due() && !self.owes_a_turn_between_frames() {
            self.run_due_frame();
        } else if self.run_queued_turn() {
        } else if self.has_remote_wakes() {
            self.checkpoint_without_macrotask();
        } else if let Some(key) = self.take_idle_callback() {
            self.run_turn_of(Macrotask::Idle(key));
        } else {
            return false;
        }
        true
    }

    /// Whether [`Self::run_next_turn`] would find something to run.
    pub(crate) fn has_ready_work(&self) -> bool {
        self.gather();
        self.has_microtasks()
            || self.peek_macrotask().is_some()
            || self.is_frame_due()
            || self.has_remote_wakes()
            || self.has_ready_idle_callback()
    }

    /// Runs the turn of the first queued macrotask, or returns `false` if there is none.
    #[inline(always)]
    pub(crate) fn run_queued_turn(&self) -> bool {
        if self.is_virtual.get() {
            self.choose_next_source();
        }
        let Some((rank, macrotask)) = self.peek_macrotask() else {
            return false;
        };
        if matches!(macrotask, Macrotask::Post) && self.must_join_wakes_before_post() {
            self.checkpoint_without_macrotask();
        } else {
            self.macrotasks.queues.borrow_mut()[rank].pop_front();
            self.run_turn(
                macrotask,
                #[inline(always)]
                || self.run_macrotask(macrotask),
            );
        }
        true
    }

    pub(crate) fn run_turn_of(&self, macrotask: Macrotask) {
        self.run_turn(macrotask, || self.run_macrotask(macrotask));
    }

    /// A turn: one macrotask, which `run` carries out, and the checkpoint after it.
    #[inline(always)]
    pub(crate) fn run_turn<R>(&self, macrotask: Macrotask, run: impl FnOnce() -> R) -> R {
        self.turns.update(|turns| turns + 1);
        sys::io::begin_turn();
        self.follow_subscriber();
        self.probe(|| Event::MacrotaskStarted(macrotask));
        let stall = self.is_virtual.get() && self.watch_virtual_clock(macrotask);
        let result = run();
        self.probe(|| Event::MacrotaskFinished);
        if stall {
            self.blame_stall_on_next_microtask();
        }
        self.checkpoint();
        self.probe(|| Event::TurnFinished);
        result
    }

    pub(crate) fn checkpoint_without_macrotask(&self) {
        self.follow_subscriber();
        self.checkpoint();
        self.probe(|| Event::TurnFinished);
    }
}
