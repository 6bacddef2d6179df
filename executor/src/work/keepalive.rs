//! The tasks that a loop finishes before it is dropped, and how long it may take for that.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{AbortHandle, TaskId};
use crate::platform::{self, CAN_SLEEP, GracePeriod, SILENT_WAIT};
use crate::report::Diagnostic;
use crate::scheduler::{self, Extension, Loop, MicrotaskQueue};
use crate::support::{Callback, push_and_retain};
use crate::task::cell::TaskRef;

struct KeepAlive {
    /// In the order of their ids. Some may have ended.
    tasks: RefCell<VecDeque<AbortHandle>>,
    /// Shared with the loop's blocking jobs.
    grace_period: Arc<GracePeriod>,
}

/// From `Builder::grace_period`. It is apart from [`KeepAlive`], so that setting it links none of that.
struct Limit(Duration);

impl Extension for Limit {}

/// The first call for each loop sets its limit. Each gives that.
pub(super) fn limit_grace_period(limit: Duration) -> Duration {
    scheduler::with(|state| state.seams().extension(|| Limit(limit)).0)
}

/// The grace period of this thread's loop.
pub(crate) fn grace_period() -> Arc<GracePeriod> {
    KeepAlive::current().grace_period.clone()
}

pub(super) fn keep_alive_for(task: AbortHandle) {
    platform::end_loop_at_exit(super::event_loop::end_loop);
    let keepalive = KeepAlive::current();
    push_and_retain(&mut keepalive.tasks.borrow_mut(), task, |it| {
        !it.is_finished()
    });
}

/// `task` is about to be aborted because its handle is dropped. If it is a keep-alive task, that is
/// reported, unless by the next microtask a later one from the same place has taken over.
pub(super) fn note_abort_by_drop(task: &TaskRef) {
    if task.has_ended() || task.is_aborted() {
        return;
    }
    let keepalive = KeepAlive::current();
    let tasks = keepalive.tasks.borrow();
    let id = || TaskId::of(task).0;
    if tasks.binary_search_by(|it| it.id().0.cmp(&id())).is_err() {
        return;
    }
    drop(tasks);
    let (id, task) = (id(), task.info());
    let location = task.location();
    let report = Callback::new(location, move || {
        let tasks = keepalive.tasks.borrow();
        let mut later = tasks.range(tasks.partition_point(|it| it.id().0 <= id)..);
        let has_successor = later.any(|it| it.info().location() == location);
        drop(tasks);
        if !has_successor {
            let diagnostic = Diagnostic::KeepAliveAborted { task };
            scheduler::with(|state| state.reporter().report(diagnostic));
        }
    });
    scheduler::with(|state| state.queue_microtask(MicrotaskQueue::Main, report.without_context()));
}

impl KeepAlive {
    /// The keep-alive tasks of this thread's loop.
    fn current() -> Rc<Self> {
        let new = || Self {
            tasks: RefCell::default(),
            grace_period: Arc::new(GracePeriod::new(limit_grace_period(Duration::MAX))),
        };
        scheduler::with(|state| state.seams().extension(new))
    }

    fn oldest(&self) -> Option<AbortHandle> {
        let mut tasks = self.tasks.borrow_mut();
        while tasks.front().is_some_and(AbortHandle::is_finished) {
            tasks.pop_front();
        }
        tasks.front().cloned()
    }
}

impl Extension for KeepAlive {
    /// Runs the loop until the tasks have ended, or the grace period has passed on either clock.
    /// Where the thread cannot sleep, only what needs no sleep runs.
    fn finish(&self, state: &Loop) {
        if self.oldest().is_none() {
            return;
        }
        let (limit, real_start) = (self.grace_period.limit, timers::real_now());
        let (end, real_end) = (Instant::now() + limit, real_start + limit);
        let mut report_at = Some(real_start + SILENT_WAIT).filter(|&time| time < real_end);
        let mut step = || {
            state.run_pending_microtasks();
            let real_now = timers::real_now();
            let has_time = Instant::now() <= end && real_now < real_end;
            let Some(task) = self.oldest().filter(|_| has_time) else {
                return false;
            };
            if report_at.take_if(|time| *time <= real_now).is_some() {
                state
                    .reporter()
                    .report(Diagnostic::SlowExit { task: task.info() });
            } else if !state.run_next_turn() {
                let can_jump = || scheduler::is_virtual() && state.next_deadline().is_some();
                if !CAN_SLEEP && !can_jump() {
                    return false;
                }
                state.wait(Some(report_at.unwrap_or(real_end) - timers::real_now()));
            }
            true
        };
        // One task's panic must not cost another its chance, so it unwinds only afterwards.
        state.reporter().despite_halt(|| {
            let mut goes_on = true;
            super::guest::run_steps(state, || {
                goes_on = step();
                goes_on && !state.reporter().is_halted()
            });
            goes_on
        });
        self.grace_period.spend(timers::real_now() - real_start);
    }

    fn shrink(&self) {
        let mut tasks = self.tasks.borrow_mut();
        tasks.retain(|task| !task.is_finished());
        tasks.shrink_to_fit();
    }

    /// Names the tasks that have not ended.
    fn before_dropping_tasks(&self, state: &Loop) {
        for task in self.tasks.take().iter().filter(|task| !task.is_finished()) {
            // Another thread's handler, such as a test's, answers for its own loop.
            if !state.reporter().has_handler() || thread::current().name() == Some("main") {
                platform::fail_at_exit();
            }
            state.reporter().report(Diagnostic::GracePeriodExpired {
                task: task.info(),
                grace_period: self.grace_period.limit,
            });
        }
    }
}
