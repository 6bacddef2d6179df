//! How far a search has come, and whether it may go on.

use std::panic::Location;
use std::time::{Duration, Instant};

use super::Stop;
use crate::explore::Report;
use crate::explore::outcome::counted;
use crate::platform::print_error;

const TIME_BETWEEN_LINES: Duration = Duration::from_secs(5);

pub(super) struct Progress {
    location: &'static Location<'static>,
    start: Instant,
    budget: Option<Duration>,
    next_line: Duration,
    pub(super) runs: u64,
    /// How many more steps the search's runs may take in all.
    pub(super) steps_left: u64,
    /// Every run with at most this many deviations has been made.
    pub(super) covered: Option<u32>,
    /// How many of the plain run's choices the current walk has passed, and how many there are.
    pub(super) walked: (usize, usize),
}

impl Progress {
    pub(super) fn new(location: &'static Location<'static>, budget: Option<Duration>) -> Self {
        Self {
            location,
            start: Instant::now(),
            budget,
            next_line: TIME_BETWEEN_LINES,
            runs: 0,
            steps_left: u64::MAX,
            covered: None,
            walked: (0, 1),
        }
    }

    /// For a search within this one, whose end must not depend on the machine's speed.
    pub(super) fn with_steps(&self, steps: u64) -> Self {
        Self {
            next_line: Duration::MAX,
            steps_left: steps,
            ..Self::new(self.location, None)
        }
    }

    /// Fails if the budget is spent. Now and then it prints how far the search has come.
    pub(super) fn before_run(&mut self) -> Result<(), Stop> {
        let elapsed = self.start.elapsed();
        let is_over = self.budget.is_some_and(|budget| elapsed >= budget);
        if (is_over && self.runs > 0) || self.steps_left == 0 {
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
