//! Blocking jobs, each of which does all its work at the moment that is chosen for its end.
//!
//! It gets its thread only then, and the loop waits for it. So neither what it does nor when it ends
//! depends on that thread.

use std::collections::BTreeMap;
use std::io;
use std::panic::Location;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use microtick_common::AsyncContext;

use crate::explore::run::Run;
use crate::platform::{HeldJob, run_blocking};
use crate::scheduler::Loop;

/// A job that takes this long may be waiting for a task, so those that it has woken get to run. The
/// clock still stands.
const TIME_ALONE: Duration = Duration::from_millis(500);
const TIME_BETWEEN_LOOKS: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct Jobs {
    /// By their ends, and then in order of starting.
    held: BTreeMap<(u64, u64), (HeldJob, AsyncContext)>,
    started: u64,
    running: Vec<Running>,
}

struct Running {
    /// Disconnected once the job has posted its end.
    end: Receiver<()>,
    location: Option<&'static Location<'static>>,
    since: Instant,
}

impl Running {
    fn start((job, context): (HeldJob, AsyncContext), run: &Run) -> io::Result<Self> {
        let (sender, end) = mpsc::channel();
        let running = Self {
            end,
            location: job.location,
            since: Instant::now(),
        };
        match run.limits.process {
            Some(process) => process.start_job(job, context, sender)?,
            None => (job.start)(sender, run_blocking)?,
        }
        Ok(running)
    }

    fn ends_within(&self, time: Duration) -> bool {
        self.end.recv_timeout(time) != Err(RecvTimeoutError::Timeout)
    }
}

/// A job that has no `location` is tokio's.
fn name(call: Option<String>, location: Option<&Location<'_>>) -> String {
    let Some(location) = location else {
        return "a blocking job or look-up of tokio's".to_owned();
    };
    format!(
        "{} from {location}",
        call.as_deref().unwrap_or("the blocking job")
    )
}

impl Jobs {
    pub(super) fn next_end(&self) -> Option<u64> {
        Some(self.held.first_key_value()?.0.0)
    }

    /// Takes out the jobs of lives that are over.
    pub(super) fn take_cancelled(&mut self) -> Vec<(HeldJob, AsyncContext)> {
        let held = std::mem::take(&mut self.held).into_iter();
        let (taken, kept): (BTreeMap<_, _>, _) = held.partition(|(_, job)| job.1.is_cancelled());
        self.held = kept;
        taken.into_values().collect()
    }
}

impl Run {
    /// Takes a job, to start it later or to drop it.
    pub(in crate::explore) fn hold(&self, job: HeldJob) {
        let (now, location) = (self.now(), job.location);
        // The loop waits for each job that it starts, so none may start ahead of one that it needs.
        let earliest = match self.simulation.jobs.borrow().held.last_key_value() {
            Some((&(last_end, _), _)) if job.is_gated => now.max(last_end),
            _ => now,
        };
        let (mut delay, call) = (None, self.take_starting_call());
        if !self.simulation.is_over.get() {
            self.step_job(call.as_deref());
            let id = self.next_id(location.map_or(self.actor().id(), |it| self.subject_at(it)));
            delay = self.choose_delay(id, earliest);
        }
        if let Some(delay) = delay {
            self.tell_deviation("started by", || {
                let delay = Duration::from_nanos(delay);
                format!("{} took {delay:?}", name(call, location))
            });
        }
        let end = delay.map_or(earliest, |delay| now + delay);
        self.add_event(end);
        let jobs = &mut *self.simulation.jobs.borrow_mut();
        jobs.started += 1;
        jobs.held
            .insert((end, jobs.started), (job, AsyncContext::current()));
    }

    #[inline]
    pub(super) fn has_jobs(&self) -> bool {
        let jobs = self.simulation.jobs.borrow();
        !jobs.held.is_empty() || !jobs.running.is_empty()
    }

    /// Runs the first job that is due, or waits a little for a slow one. Says whether there was one.
    pub(super) fn run_due_job(&self, state: &Loop) -> bool {
        let Some(process) = self.limits.process else {
            return self.run_or_await_job(state);
        };
        process.in_real_time(&|| self.run_or_await_job(state))
    }

    fn run_or_await_job(&self, state: &Loop) -> bool {
        let mut jobs = self.simulation.jobs.borrow_mut();
        // A job that is only slow must keep its place, but one may be waiting for the next.
        let may_wait_for_next =
            |job: &Running| job.since.elapsed() > self.limits.patience_with_jobs() / 2;
        if jobs.next_end().is_some_and(|end| end <= self.now())
            && jobs.running.iter().all(may_wait_for_next)
        {
            let (_, job) = jobs.held.pop_first().expect("one is due");
            drop(jobs);
            // An isolated run's job is paused if it waits for a task, so this one is only slow.
            let patience = self.limits.patience_with_jobs();
            let alone = self
                .limits
                .process
                .map_or(TIME_ALONE.min(patience), |_| patience / 2);
            match Running::start(job, self) {
                Ok(job) if job.ends_within(alone) => {}
                Ok(job) => self.simulation.jobs.borrow_mut().running.push(job),
                Err(error) => state.reporter().halt(error),
            }
            return true;
        }
        let Some(job) = jobs.running.last() else {
            return false;
        };
        let (patience, location) = (self.limits.patience_with_jobs(), job.location);
        if job.ends_within(TIME_BETWEEN_LOOKS) {
            jobs.running.pop();
        } else if job.since.elapsed() > patience {
            jobs.running.clear();
            drop(jobs);
            let job = name(None, location);
            let why = format!(
                "the test is stuck: {job} has not ended in {patience:?} \
                 of real time. The simulated clock stands still while a job runs, so it must not \
                 wait for anything that takes virtual time. If it is only slow, raise `patience`"
            );
            self.halt_with_tasks(state, why);
        }
        true
    }

    /// Runs the jobs that are left when the loop has gone, so that none overlaps the next run.
    pub(super) fn finish_jobs(&self) {
        let Jobs { held, running, .. } = self.simulation.jobs.take();
        let held = held.into_values().flat_map(|job| Running::start(job, self));
        for job in running.into_iter().chain(held) {
            job.ends_within(self.limits.patience_with_jobs());
        }
    }
}
