//! Looking for I/O, and waiting when nothing is ready.

use std::rc::Rc;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Caller, Driver, Look, Loop, Macrotask, Priority};
use crate::platform::{IN_MODEL, hooks, io, job_control};
use crate::report::Facts;
use crate::support::least;

impl Loop {
    fn driver(&self) -> Rc<dyn Driver> {
        self.seams.driver.get().expect("a loop has a driver")
    }

    pub(crate) fn look(&self, look: Look) {
        if io::any_watched() {
            let driver_look = || self.driver().look(self, look);
            match self.seams.host.get() {
                Some(host) => host.look(look, self.seams.host_has_control.get(), &driver_look),
                None => driver_look(),
            }
        }
    }

    /// For a driver: waits in the reactor, and queues the sources that are ready.
    pub(crate) fn poll_reactor(&self, timeout: Option<Duration>) {
        // Which time to record: a look finds what came before it began, and a sleep all until its end.
        let began = (timeout == Some(Duration::ZERO)).then(|| self.now());
        let mut found = self.looks.found.take();
        let result = io::wait(timeout, |source| found.push(source));
        self.looks.last_found.set(found.last().copied());
        for source in found.drain(..) {
            self.push_macrotask(Priority::UserVisible, Macrotask::Source(source));
        }
        self.looks.found.set(found);
        let now = began.unwrap_or_else(|| self.now());
        self.looks.note(now, self.status().turns, now);
        result.expect("the operating system's poller failed");
    }

    #[allow(dead_code, reason = "only a guest needs it")]
    pub(crate) fn monitor(&self) -> &crate::report::Monitor {
        &self.monitor
    }

    pub(crate) fn looks(&self) -> &super::looks::Looks {
        &self.looks
    }

    /// The next moment at which something becomes ready by the clock alone.
    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        let window = self.seams.window.with(|it| it.next_deadline(self));
        least(window, timers::next_deadline())
    }

    /// Lets time pass until something may be ready, or for `limit` of real time.
    pub(crate) fn wait(&self, limit: Option<Duration>) {
        // A search's loop soon ends, and waits between any two packets.
        if !self.seams.chooser.is_set() {
            self.shrink_if_sparse();
        }
        job_control::start_counting();
        let driver = self.driver();
        let limit = least(limit, driver.before_wait(self));
        if limit == Some(Duration::ZERO) || self.reporter.is_halted() {
            return;
        }
        match self.next_deadline() {
            deadline if !super::is_virtual() => {
                driver.park(self, least(limit, deadline.map(|it| it - self.now())));
            }
            // Loom tries both the jump and letting a job end first.
            Some(deadline) if IN_MODEL || !self.inbox.has_jobs() => {
                hooks::before_clock_jump();
                self.look(Look::Routine);
                if !self.macrotasks.has_queued() && !self.inbox.shared().has_any() {
                    driver.jump(self, deadline);
                }
            }
            Some(_) => {
                let jobs = self.inbox.job_locations();
                let timeout = self.monitor.check_held_clock(jobs, &self.reporter);
                if !self.reporter.is_halted() {
                    driver.park(self, least(limit, timeout));
                }
            }
            None => driver.park(self, limit),
        }
        // A sleep in the poller has just read the clock.
        self.monitor.restart(self.clock.read_roughly());
    }

    /// Tells the monitor what it cannot see for itself.
    #[cold]
    pub(crate) fn facts(&self) -> Facts {
        let (status, macrotasks, inbox) = (self.status(), &self.macrotasks, &self.inbox);
        let has_frame = self.seams.window.with(|it| it.is_frame_requested(self));
        let has_deadline = timers::any_armed() || has_frame;
        let has_own_work = has_deadline || macrotasks.has_queued() || macrotasks.has_actions();
        let has_events = io::any_watched() || inbox.has_jobs() || inbox.shared().has_any();
        Facts {
            latest_microtask: self.tasks.borrow().latest_origin(),
            may_have_work_waiting: has_own_work || has_events || status.caller() == Caller::Host,
            has_root_ended: status.has_root_ended,
            awaits_virtual_clock: status.is_in_block_on && has_deadline,
        }
    }
}
