//! The tasks that a loop finishes before it is dropped.

use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Caller, Diagnostic, Loop};
use crate::platform::CAN_SLEEP;
use crate::task::cell::TaskRef;

impl Loop {
    pub(crate) fn grace_period(&self) -> Duration {
        self.settings.get().grace_period
    }

    pub(crate) fn keep_alive_for(&self, task: TaskRef) {
        let mut tasks = self.keepalive.borrow_mut();
        super::callback::make_room(&mut tasks, |task| !task.has_ended());
        tasks.push_back(task);
    }

    fn has_keepalive_tasks(&self) -> bool {
        let mut tasks = self.keepalive.borrow_mut();
        while tasks.front().is_some_and(TaskRef::has_ended) {
            tasks.pop_front();
        }
        !tasks.is_empty()
    }

    /// Runs the loop until they have ended, or the grace period has passed on either clock. Where
    /// the thread cannot sleep, only what needs no sleep runs.
    pub(super) fn finish_keepalive_tasks(&self) {
        if !self.has_keepalive_tasks() {
            return;
        }
        self.resume_as(Caller::BlockOn);
        let grace = self.grace_period();
        let (end, real_end) = (Instant::now() + grace, timers::real_now() + grace);
        // One task's panic must not cost another its chance, so it unwinds only afterwards.
        self.despite_halt(|| {
            self.run_pending_microtasks();
            let has_time = Instant::now() <= end && timers::real_now() < real_end;
            let goes_on = self.has_keepalive_tasks() && has_time;
            if goes_on && !self.run_next_turn() {
                let can_jump = || self.is_virtual() && self.next_deadline().is_some();
                if !CAN_SLEEP && !can_jump() {
                    return false;
                }
                self.wait(Some(real_end));
            }
            goes_on
        });
    }

    /// Call it just before the tasks are dropped.
    pub(super) fn report_keepalive_tasks(&self) {
        for task in self.keepalive.take().iter().filter(|t| !t.has_ended()) {
            self.report(Diagnostic::GracePeriodExpired {
                task: task.info(),
                grace_period: self.grace_period(),
            });
        }
    }
}
