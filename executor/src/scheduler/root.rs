//! Running the loop to an end: that of a root future, which may borrow, or that of all its work.

use microtick_timers::driver as timers;

use super::{Caller, Loop, Macrotask, Origin};
use crate::platform::hooks;
use crate::support::OnDrop;
use crate::task::cell::{Joiner, Outcome, OutcomeRef, TaskRef};

/// Runs this thread's loop until `root` has finished.
pub(crate) fn run_root<T>(root: &OutcomeRef<T>) -> T {
    let outcome = super::with(|state| {
        state.enter(Caller::BlockOn, || {
            state.drive_root(root.task());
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
        let key = self.tasks.borrow_mut().insert(self.id.get(), task.clone());
        task.set_joiner(Joiner::BlockOn);
        let _drop_future = OnDrop(|| {
            self.starvation.set_root_has_ended(false);
            task.set_joiner(Joiner::Absent);
            if !hooks::must_leak_root() {
                self.cancel_task(task);
            }
        });
        // What was queued from outside the loop comes before the first poll, which is a macrotask.
        self.checkpoint_without_macrotask();
        if !self.is_halted() {
            self.run_turn(Macrotask::Root(key.index()), || {
                self.poll_within_probes(&mut || {
                    if let Some(claim) = task.claim_future() {
                        self.poll_task(claim, key.index(), key);
                        self.time_macrotask(|| Origin::Task(task.info()));
                    }
                });
            });
        }
        self.run_until(|| task.has_ended());
    }

    /// The root has ended, so `block_on` waits only for the checkpoint to.
    #[cold]
    pub(super) fn retire_root(&self, task: &TaskRef) {
        self.starvation.set_root_has_ended(true);
        if let Some(payload) = task.take_panic() {
            self.unwind_from_root(Origin::Task(task.info()), *payload);
        }
    }

    /// Runs the loop until no task, job, post, requested frame or referenced timer is left.
    pub(crate) fn run_to_completion(&self) {
        self.enter(Caller::BlockOn, || {
            self.checkpoint_without_macrotask();
            self.run_until(|| !self.has_work_to_stay_for());
        });
    }

    fn has_work_to_stay_for(&self) -> bool {
        self.tasks().live() > self.daemon_tasks()
            || self.has_scheduled_jobs()
            || timers::any_referenced()
            || self.is_frame_requested()
            || self.has_blocking_jobs()
            || self.next_post().is_some()
            || self.has_new_posts()
    }
}
