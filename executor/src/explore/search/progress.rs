//! How far a search has come, and whether it may go on.

use std::io::{self, Write};
use std::panic::Location;
use std::time::{Duration, Instant};

use super::Stop;
use crate::explore::Report;
use crate::explore::outcome::counted;

const TIME_BETWEEN_LINES: Duration = Duration::from_secs(5);

pub(super) struct Progress {
    location: &'static Location<'static>,
    start: Instant,
    budget: Option<Duration>,
    next_line: Duration,
    runs: u64,
    /// How many more steps its runs may take in all.
    steps_left: Option<u64>,
    covered: Option<u32>,
    /// How many of the plain run's choices the current walk has passed, and how many there are.
    place: (usize, usize),
}

impl Progress {
    pub(super) fn new(location: &'static Location<'static>, budget: Option<Duration>) -> Self {
        Self {
            location,
            start: Instant::now(),
            budget,
            next_line: TIME_BETWEEN_LINES,
            runs: 0,
            steps_left: None,
            covered: None,
            place: (0, 1),
        }
    }

    /// For a search within this one, whose end must not depend on the machine's speed.
    pub(super) fn with_steps(&self, steps: u64) -> Self {
        Self {
            next_line: Duration::MAX,
            steps_left: Some(steps),
            ..Self::new(self.location, None)
        }
    }

    pub(super) fn runs(&self) -> u64 {
        self.runs
    }

    pub(super) fn count_run(&mut self) {
        self.runs += 1;
    }

    pub(super) fn count_steps(&mut self, steps: u64) {
        self.steps_left = self.steps_left.map(|left| left.saturating_sub(steps));
    }

    pub(super) fn cover(&mut self, deviations: u32) {
        self.covered = Some(deviations);
    }

    pub(super) fn reach(&mut self, place: usize, of: usize) {
        self.place = (place, of);
    }

    pub(super) fn before_run(&mut self) -> Result<(), Stop> {
        let elapsed = self.start.elapsed();
        let is_over = self.budget.is_some_and(|budget| elapsed >= budget);
        if (is_over && self.runs > 0) || self.steps_left == Some(0) {
            return Err(Stop::OutOfBudget);
        }
        if elapsed >= self.next_line {
            self.next_line = elapsed + TIME_BETWEEN_LINES;
            let walk = self.covered.map_or(String::new(), |covered| {
                let deviations = counted(u64::from(covered) + 1, "deviation");
                let (place, of) = self.place;
                format!("; now trying {deviations}, with {place} of {of} choices done")
            });
            let (runs, seconds) = (counted(self.runs, "run"), elapsed.as_secs());
            self.print(&format!("{runs} passed in {seconds} s{walk}"));
        }
        Ok(())
    }

    /// Not `eprintln!`, which the test harness would hold back until the test is over.
    fn print(&self, line: &str) {
        _ = writeln!(io::stderr(), "microtick: {}: {line}", self.location);
    }

    pub(super) fn report(&self, is_complete: bool) -> Report {
        Report {
            runs: self.runs,
            covered: self.covered,
            is_complete,
        }
    }

    pub(super) fn report_cut_short(&self) -> Report {
        let report = self.report(false);
        self.print(&format!("the budget is spent, and {report}"));
        report
    }
}
