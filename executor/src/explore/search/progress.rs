//! How far a search has come, and whether it may go on.

use std::panic::Location;
use std::time::{Duration, Instant};

use super::Stop;
use crate::explore::Report;
use crate::explore::outcome::counted;
use crate::platform::print_error;

const TIME_BETWEEN_LINES: Duration = Duration::from_secs(5);

/// A budget that is short must still leave time for one run, and a failure's story.
fn with_overtime(budget: Duration) -> Duration {
    budget.saturating_add(budget.max(Duration::from_secs(1)))
}

pub(super) struct Progress {
    location: &'static Location<'static>,
    start: Instant,
    budget: Option<Duration>,
    /// When the shrinking that is under way has to end.
    deadline: Option<Instant>,
    /// The line that tells of the failure which is being shrunk, until that has been printed.
    failure: Option<String>,
    next_line: Duration,
    pub(super) runs: u64,
    /// How many more steps the search's runs may take in all.
    steps_left: u64,
    /// Every run with at most this many deviations has been made.
    pub(super) covered: Option<u32>,
    /// The time that has forced the search to be narrowed, if one has.
    pub(super) odd_time: Option<u64>,
    /// How many of the plain run's choices the current walk has passed, and how many there are.
    pub(super) walked: (usize, usize),
}

impl Progress {
    pub(super) fn new(location: &'static Location<'static>, budget: Option<Duration>) -> Self {
        Self {
            location,
            start: Instant::now(),
            budget,
            deadline: None,
            failure: None,
            next_line: TIME_BETWEEN_LINES,
            runs: 0,
            steps_left: u64::MAX,
            covered: None,
            odd_time: None,
            walked: (0, 1),
        }
    }

    /// For shrinking a `failure`. That is told after a while, since a test's own timeout may not wait
    /// for the story.
    pub(super) fn begin_shrinking(&mut self, failure: String, deadline: Instant) {
        self.next_line = self.start.elapsed() + TIME_BETWEEN_LINES;
        (self.failure, self.deadline, self.odd_time) = (Some(failure), Some(deadline), None);
    }

    /// Keeps a part of the shrinking to `steps`, which end it alike on each machine. Should they not, half
    /// the time stays for the rest. It gives the limits that [`Self::restore`] takes.
    pub(super) fn limit_to(&mut self, steps: u64) -> (Option<Instant>, u64) {
        let (now, before) = (Instant::now(), (self.deadline, self.steps_left));
        self.deadline = (self.deadline).map(|it| it - it.saturating_duration_since(now) / 2);
        self.steps_left = steps;
        before
    }

    pub(super) fn restore(&mut self, limits: (Option<Instant>, u64)) {
        (self.deadline, self.steps_left) = limits;
    }

    pub(super) fn spend_steps(&mut self, steps: u64) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    /// When the run or the shrinking that is under way as the budget ends has to stop.
    pub(super) fn cut_off(&self) -> Option<Instant> {
        self.start.checked_add(with_overtime(self.budget?))
    }

    /// Fails if the budget is spent. Now and then it prints how far the search has come.
    pub(super) fn before_run(&mut self) -> Result<(), Stop> {
        let elapsed = self.start.elapsed();
        if let Some(failure) = self.failure.take_if(|_| elapsed >= self.next_line) {
            self.next_line = Duration::MAX;
            self.print(&failure);
        }
        let is_over = match self.deadline {
            Some(deadline) => self.start + elapsed >= deadline,
            None => self.runs > 0 && self.budget.is_some_and(|budget| elapsed >= budget),
        };
        if is_over || self.steps_left == 0 {
            return Err(Stop::OutOfBudget);
        }
        if elapsed >= self.next_line {
            self.next_line = elapsed + TIME_BETWEEN_LINES;
            let walk = self.covered.map_or(String::new(), |covered| {
                let deviations = counted(u64::from(covered) + 1, "deviation");
                let (done, of) = self.walked;
                format!("; now trying {deviations}, with {done} of {of} choices done")
            });
            let (runs, seconds) = (counted(self.runs, "run"), elapsed.as_secs());
            self.print(&format!("{runs} passed in {seconds} s{walk}"));
        }
        Ok(())
    }

    /// Not with `eprintln!`, which the test harness would hold back until the test is over.
    fn print(&self, line: &str) {
        print_error(format_args!("{}: {line}", self.location));
    }

    pub(super) fn report(&self, is_complete: bool, moments: Option<u32>) -> Report {
        let report = Report {
            runs: self.runs,
            covered: self.covered.filter(|_| self.odd_time.is_none()),
            is_complete: is_complete && self.odd_time.is_none(),
            moments,
            odd_time: self.odd_time.map(Duration::from_nanos),
        };
        if is_complete && !report.is_complete {
            self.print(&report.to_string());
        }
        report
    }

    pub(super) fn report_cut_short(&self, moments: Option<u32>) -> Report {
        let report = self.report(false, moments);
        self.print(&format!("the budget is spent, and {report}"));
        report
    }
}
