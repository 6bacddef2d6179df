//! The tasks that a loop finishes before it is dropped, and those that `run` does not stay for.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Caller, Diagnostic, Loop};
use crate::platform::{self, CAN_SLEEP, GracePeriod, SILENT_WAIT};
use crate::task::cell::TaskRef;

pub(super) struct KeepAlive {
    /// Some may have ended.
    tasks: RefCell<VecDeque<TaskRef>>,
    /// How many tasks only wait for a daemon job.
    daemons: Cell<usize>,
    /// Made on first use, and shared with the loop's blocking jobs.
    grace_period: RefCell<Option<Arc<GracePeriod>>>,
}

impl KeepAlive {
    pub(super) const fn new() -> Self {
        Self {
            tasks: RefCell::new(VecDeque::new()),
            daemons: Cell::new(0),
            grace_period: RefCell::new(None),
        }
    }

    pub(super) fn reset(&self) {
        self.grace_period.take();
    }

    fn oldest(&self) -> Option<TaskRef> {
        let mut tasks = self.tasks.borrow_mut();
        while tasks.front().is_some_and(TaskRef::has_ended) {
            tasks.pop_front();
        }
        tasks.front().cloned()
    }
}

impl Loop {
    pub(crate) fn grace_period(&self) -> Arc<GracePeriod> {
        let limit = self.settings.get().grace_period.unwrap_or(Duration::MAX);
        let shared = &mut *self.keepalive.grace_period.borrow_mut();
        Arc::clone(shared.get_or_insert_with(|| Arc::new(GracePeriod::new(limit))))
    }

    pub(crate) fn keep_alive_for(&self, task: TaskRef) {
        let mut tasks = self.keepalive.tasks.borrow_mut();
        super::callback::make_room(&mut tasks, |task| !task.has_ended());
        tasks.push_back(task);
    }

    pub(crate) fn add_daemon_task(&self) {
        self.keepalive.daemons.update(|count| count + 1);
    }

    pub(crate) fn remove_daemon_task(&self) {
        self.keepalive.daemons.update(|count| count - 1);
    }

    pub(super) fn daemon_tasks(&self) -> usize {
        self.keepalive.daemons.get()
    }

    /// Runs the loop until the keep-alive tasks have ended, or the grace period has passed on either
    /// clock. Where the thread cannot sleep, only what needs no sleep runs.
    pub(super) fn finish_keepalive_tasks(&self) {
        if self.keepalive.oldest().is_none() {
            return;
        }
        self.resume_as(Caller::BlockOn);
        self.take_over_frames();
        let (grace_period, real_start) = (self.grace_period(), timers::real_now());
        let end = Instant::now() + grace_period.limit;
        let real_end = real_start + grace_period.limit;
        let mut report_at = Some(real_start + SILENT_WAIT).filter(|&time| time < real_end);
        // One task's panic must not cost another its chance, so it unwinds only afterwards.
        self.despite_halt(|| {
            self.run_pending_microtasks();
            let real_now = timers::real_now();
            let has_time = Instant::now() <= end && real_now < real_end;
            let Some(task) = self.keepalive.oldest().filter(|_| has_time) else {
                return false;
            };
            if report_at.take_if(|time| *time <= real_now).is_some() {
                self.report(Diagnostic::SlowExit { task: task.info() });
            } else if !self.run_next_turn() {
                let can_jump = || self.is_virtual() && self.next_deadline().is_some();
                if !CAN_SLEEP && !can_jump() {
                    return false;
                }
                self.wait(Some(report_at.unwrap_or(real_end)));
            }
            true
        });
        grace_period.spend(timers::real_now() - real_start);
    }

    /// Names the keep-alive tasks that have not ended. Call it just before the tasks are dropped.
    pub(super) fn report_keepalive_tasks(&self) {
        for task in self.keepalive.tasks.take() {
            if task.has_ended() {
                continue;
            }
            // Another thread's handler, such as a test's, answers for its own loop.
            if !self.panics.has_handler() || thread::current().name() == Some("main") {
                platform::fail_at_exit();
            }
            self.report(Diagnostic::GracePeriodExpired {
                task: task.info(),
                grace_period: self.grace_period().limit,
            });
        }
    }
}
