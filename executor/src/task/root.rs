//! The future given to `block_on`: a task like any other, but it may borrow.

use super::cell::{Joiner, Outcome, OutcomeRef, TaskRef};
use crate::diagnostic::Origin;
use crate::entry::Caller;
use crate::macrotask::Macrotask;
use crate::state::{self, Loop};
use crate::sys::hooks;

/// Runs this thread's loop until `root` has finished.
pub(crate) fn run_root<T>(root: &OutcomeRef<T>) -> T {
    let outcome = state::with(|state| {
        state.enter(Caller::Driver, || {
            state.drive_root(&root.task);
            root.take_outcome()
        })
    });
    match outcome {
        Some(Outcome::Returned(output)) => output,
        _ => unreachable!("a root without an output has halted the loop, which unwinds"),
    }
}

impl Loop {
    fn drive_root(&self, task: &TaskRef) {
        let word = self.tasks.borrow_mut().insert(self.id.get(), task.clone());
        task.set_joiner(Joiner::BlockOn);
        let _unlink = Unlink { state: self, task };
        // What was queued from outside the loop comes before the first poll, which is a macrotask.
        self.checkpoint_without_macrotask();
        if !self.panics.is_halted() {
            self.run_turn(Macrotask::Root(word.index()), || {
                if let Some(claim) = task.claim_future() {
                    self.poll_task(claim, word);
                }
            });
        }
        self.run_until(|| task.has_ended());
    }

    /// The root has ended, so `block_on` waits only for the checkpoint to.
    #[cold]
    pub(super) fn retire_root(&self, task: &TaskRef) {
        self.entries.has_finished_root.set(true);
        if let Some(payload) = task.take_panic() {
            self.unwind_from_root(Origin::Task(task.info()), *payload);
        }
    }
}

/// Drops the root future on every way out of `block_on`.
struct Unlink<'a> {
    state: &'a Loop,
    task: &'a TaskRef,
}

impl Drop for Unlink<'_> {
    fn drop(&mut self) {
        self.state.entries.has_finished_root.set(false);
        self.task.set_joiner(Joiner::Absent);
        if !hooks::must_leak_root() {
            self.state.cancel_task(self.task);
        }
    }
}
