//! Which times of a run would move with each delay, and where that would change their order.
//!
//! The ends of the delays that a search varies are its *variables*. Every other time in a run is a
//! fixed distance after one of them, or after the run's start, which counts as variable 0. So moving
//! a variable changes nothing until one of its times meets one of another's. Each pair that could is a
//! [`Comparison`].
//!
//! A deadline is only a number, and may have been computed long before it is used. What it counts from
//! shows in its nanoseconds: the search gives each variable other ones, and durations seldom have any.
//! One that has makes that a guess, which [`Timeline::odd_time`] owns up to.

use std::collections::BTreeMap;

use super::Choice;

/// Times that differ by a multiple of this are taken to count from the same variable.
pub(in crate::explore) const MICROSECOND: u64 = 1_000;

/// A moment of one run, and the variable that it moves with.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::explore) struct Time {
    pub(in crate::explore) at: u64,
    pub(in crate::explore) variable: usize,
}

/// Two times of different variables, of which the second is not the earlier.
#[derive(Clone, Copy, Debug)]
pub(in crate::explore) struct Comparison(pub(in crate::explore) Time, pub(in crate::explore) Time);

/// A place at which another run could part from this one.
#[derive(Clone, Copy, Debug)]
pub(in crate::explore) enum Fork {
    Comparison(Comparison),
    /// For a delay, with the times of its range's `start` and `earliest`.
    Choice(Choice, [Time; 2]),
}

pub(super) struct Timeline {
    now: Time,
    time_limit: u64,
    /// For each variable, how many events are to come at each of its times.
    pending: Vec<BTreeMap<u64, u32>>,
    /// The variable of the latest time that had each number of nanoseconds past a microsecond.
    variables: BTreeMap<u64, usize>,
    /// By the index of each timer's key.
    timers: BTreeMap<u32, Time>,
    pub(super) forks: Vec<Fork>,
    /// The first time that was not a whole number of microseconds from any variable.
    pub(super) odd_time: Option<u64>,
}

impl Timeline {
    /// A run fails if it passes `time_limit`, so that counts as an event.
    pub(super) fn new(time_limit: u64) -> Self {
        Self {
            now: Time::default(),
            time_limit,
            pending: vec![BTreeMap::from([(time_limit, 1)])],
            variables: BTreeMap::from([(0, 0)]),
            timers: BTreeMap::new(),
            forks: Vec::new(),
            odd_time: None,
        }
    }

    /// A time whose nanoseconds are new is taken to count from now.
    fn time(&mut self, at: u64) -> Time {
        self.note_if_odd(at);
        let is_from_now = at % MICROSECOND == self.now.at % MICROSECOND;
        let known = self.variables.get(&(at % MICROSECOND));
        let variable = known.filter(|_| !is_from_now).copied();
        let variable = variable.unwrap_or(self.now.variable);
        Time { at, variable }
    }

    /// A time that the run cannot reach does no harm, as that of a timer which is set for ever.
    fn note_if_odd(&mut self, at: u64) {
        if at < self.time_limit && !self.variables.contains_key(&(at % MICROSECOND)) {
            self.odd_time.get_or_insert(at);
        }
    }

    fn compare(&mut self, earlier: Time, later: Time) {
        if earlier.variable != later.variable {
            self.forks
                .push(Fork::Comparison(Comparison(earlier, later)));
        }
    }

    pub(super) fn add_choice(&mut self, choice: Choice) {
        let ends = choice.options.range().map(|it| [it.start, it.earliest]);
        let times = ends.unwrap_or_default().map(|at| self.time(at));
        self.forks.push(Fork::Choice(choice, times));
    }

    /// A delay that is varied ends at `at`.
    pub(super) fn add_variable(&mut self, at: u64) {
        let variable = self.pending.len();
        self.pending.push(BTreeMap::new());
        // With the nanoseconds of an earlier variable, it is tied to that one, and either will do.
        self.variables.entry(at % MICROSECOND).or_insert(variable);
        // An earlier packet or timer may hold the delayed one back, but only until it passes that.
        self.add_event(at);
    }

    /// It matters whether `at` has passed.
    pub(super) fn compare_with_now(&mut self, at: u64) {
        match self.time(at) {
            time if at <= self.now.at => self.compare(time, self.now),
            time => self.compare(self.now, time),
        }
    }

    /// Something happens at `at`, unless that has passed.
    pub(super) fn add_event(&mut self, at: u64) -> Time {
        let time = self.time(at);
        self.variables.insert(at % MICROSECOND, time.variable);
        if at > self.now.at {
            *self.pending[time.variable].entry(at).or_default() += 1;
        }
        time
    }

    /// As [`Self::add_event`], for a time on a grid that began with the run.
    pub(super) fn add_grid_point(&mut self, at: u64) {
        self.variables.entry(at % MICROSECOND).or_insert(0);
        self.compare_with_now(at);
        self.add_event(at);
    }

    pub(super) fn add_timer(&mut self, index: u32, at: u64) {
        let time = self.add_event(at);
        self.timers.insert(index, time);
    }

    pub(super) fn cancel_timer(&mut self, index: u32) {
        let Some(Time { at, variable }) = self.timers.remove(&index) else {
            return;
        };
        if let Some(count) = self.pending[variable]
            .remove(&at)
            .filter(|&count| count > 1)
        {
            self.pending[variable].insert(at, count - 1);
        }
    }

    /// The first event to come of each variable.
    fn heads(&self) -> impl Iterator<Item = Time> {
        let all = self.pending.iter().enumerate();
        all.filter_map(|(variable, times)| {
            Some(Time {
                at: *times.first_key_value()?.0,
                variable,
            })
        })
    }

    /// The search has moved the clock to `at`.
    pub(super) fn jump_to(&mut self, at: u64) {
        while let Some(first) = self.heads().min_by_key(|it| it.at).filter(|it| it.at <= at) {
            for other in Vec::from_iter(self.heads()) {
                self.compare(first, other);
            }
            self.pending[first.variable].pop_first();
            self.now = first;
        }
        self.now.at = self.now.at.max(at);
    }

    /// The clock stands at `at`. If that is news, the test has advanced it.
    pub(super) fn catch_up(&mut self, at: u64) {
        if at > self.now.at {
            let variable = self.now.variable;
            self.note_if_odd(at);
            self.variables.insert(at % MICROSECOND, variable);
            *self.pending[variable].entry(at).or_default() += 1;
            self.jump_to(at);
        }
    }
}
