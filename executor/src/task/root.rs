//! The future given to `block_on`: a task like any other, but it may borrow.

use super::cell::{Outcome, OutcomeRef, TaskRef};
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
        self.entries.root.set(Some(word.index()));
        self.entries.has_root.set(true);
        let _unlink = Unlink { state: self, task };
        // What was queued from outside the loop comes before the first poll, which is a macrotask.
        self.checkpoint_without_macrotask();
        if !self.panics.is_halted() {
            self.run_turn(Macrotask::Root(word.index()), || self.poll_task(task, word));
        }
        self.run_until(|| task.has_ended());
    }
}

/// Drops the root future on every way out of `block_on`.
struct Unlink<'a> {
    state: &'a Loop,
    task: &'a TaskRef,
}

impl Drop for Unlink<'_> {
    fn drop(&mut self) {
        self.state.entries.has_root.set(false);
        self.state.entries.root.set(None);
        if !hooks::must_leak_root() {
            self.state.cancel_task(self.task);
        }
    }
}
