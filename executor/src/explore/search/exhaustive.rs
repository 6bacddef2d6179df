//! Every run with at most so many deviations, the fewest first.
//!
//! A delay has endless lengths, but a run is the same for all the lengths that keep its events in the
//! same order. So one run stands for a [`Zone`] of them. At each comparison that it makes between two
//! times, the parts of the zone in which that would come out otherwise get runs of their own.
//!
//! Each number of deviations is a walk of its own, which makes the runs with fewer again. They are
//! few beside the new ones, and only the branches off one path have to be kept.

use super::forks::{Fork, Reader, Unknown};
use super::zone::{Time, Zone};
use super::{Search, Stop, narrowed};
use crate::explore::run::{
    ALL_BUT_ONE, Answer, Choice, Choices, Entry, Keep, Options, Position, Record, TimeRange,
    Turning,
};

/// A run that is still to be made.
#[derive(Clone)]
struct Branch {
    /// Each deviation, by the number of its choice.
    plan: Vec<(usize, Turning)>,
    /// The run stands for all of this, up to its first fork.
    zone: Zone,
    /// The run's start, and the end of each delay.
    values: Vec<u64>,
    /// Other runs have deviated at the choices before this one.
    first_choice: usize,
    /// The choice that it is the first to deviate at, as the run before it met that.
    choice: Option<Choice>,
}

impl Search<'_> {
    /// With `moments`, only some delays are tried.
    pub(super) fn exhaust(
        &mut self,
        plain: &Record,
        most: u32,
        moments: Option<u32>,
    ) -> Result<(), Stop> {
        for deviations in 1..=most {
            self.progress.covered = Some(deviations - 1);
            let before = self.progress.runs;
            self.walk(plain, deviations as usize, moments)?;
            if moments.is_none() && self.progress.odd_time.is_some() {
                // Zones cannot be trusted, but the moments of each run can.
                self.progress.runs = 1;
                return self.exhaust(plain, most, Some(u32::MAX));
            }
            if self.progress.runs == before {
                break;
            }
        }
        self.progress.covered = Some(most);
        Ok(())
    }

    fn walk(
        &mut self,
        plain: &Record,
        deviations: usize,
        moments: Option<u32>,
    ) -> Result<(), Stop> {
        let mut stack = Vec::new();
        self.fork(&Branch::plain(), plain, deviations, moments, &mut stack)?;
        let (choices, mut left) = (stack.len(), stack.len());
        while let Some(branch) = stack.pop() {
            left = left.min(stack.len() + 1);
            self.progress.walked = (choices - left, choices);
            let record = self.visit(&branch, deviations)?;
            stack.extend(branch.next_answer());
            if let Some(moments) = moments {
                stack.extend(branch.shorter_delays(&record, moments).rev());
            }
            self.fork(&branch, &record, deviations, moments, &mut stack)?;
            if moments.is_none() && self.progress.odd_time.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Adds the branches off `record`, which is the run of `branch`. Those of its choices come off the
    /// stack first, in order, and then ever longer delays.
    fn fork(
        &mut self,
        branch: &Branch,
        record: &Record,
        deviations: usize,
        moments: Option<u32>,
        stack: &mut Vec<Branch>,
    ) -> Result<(), Stop> {
        let can_deviate = branch.plan.len() < deviations;
        let is_new = |choice: &Choice| can_deviate && choice.number >= branch.first_choice;
        let mut deviating = Vec::new();
        if moments.is_some() {
            let choices = record.timeline.iter().filter_map(Entry::choice);
            deviating.extend(choices.filter(is_new).map(|it| branch.deviate(it)));
        } else if can_deviate || branch.values.len() > 1 {
            let make_run = &mut |values: &[u64]| self.run_plan(&branch.plan_with(values));
            let add_fork = &mut |fork: Fork<'_>| match fork {
                Fork::Choice(choice, zone, times) if is_new(&choice) => {
                    deviating.push(branch.deviate_within(choice, zone, times));
                }
                Fork::Choice(..) => {}
                Fork::Delays(zone, number) => stack.push(branch.moved_to(zone, number)),
            };
            let reader = Reader::new(branch.zone.clone(), &branch.values, make_run, add_fork);
            match reader.read(&record.timeline) {
                Ok(_) => {}
                Err(Unknown::OddTime(time)) => self.progress.odd_time = Some(time),
                Err(Unknown::Stopped(stop)) => return Err(stop),
            }
        }
        stack.extend(deviating.into_iter().rev());
        Ok(())
    }

    fn run_plan(&mut self, plan: &[(usize, Turning)]) -> Result<Record, Stop> {
        let record = self.run_within_budget(Choices::numbered(plan), Keep::Forks)?;
        if record.failure.is_some() {
            return Err(Stop::Failed(Box::new(record), None));
        }
        Ok(record)
    }

    fn visit(&mut self, branch: &Branch, deviations: usize) -> Result<Record, Stop> {
        self.progress.before_run()?;
        let record = self.run_plan(&branch.plan);
        let has_ended = !matches!(record, Err(Stop::OutOfBudget));
        self.progress.runs += u64::from(has_ended && branch.plan.len() == deviations);
        let record = record?;
        let place = |it: &Choice| -> (u64, Position) { (it.id, it.position) };
        let reached = record.taken.last().map(|(it, _)| place(it));
        if branch.choice.is_some_and(|it| reached != Some(place(&it))) {
            Err(Stop::Diverged)
        } else {
            Ok(record)
        }
    }
}

impl Branch {
    fn plain() -> Self {
        Self {
            plan: Vec::new(),
            zone: Zone::new(),
            values: vec![0],
            first_choice: 0,
            choice: None,
        }
    }

    /// The same deviations, with delays that end at these `values`.
    fn plan_with(&self, values: &[u64]) -> Vec<(usize, Turning)> {
        let (mut plan, mut ends) = (self.plan.clone(), values[1..].iter());
        for (_, turning) in &mut plan {
            if let Turning::End(end) = turning {
                *end = *ends.next().expect("each delay has a variable");
            }
        }
        plan
    }

    /// The same deviations with other delays, which make no difference before the choice `number`.
    fn moved_to(&self, zone: Zone, number: usize) -> Self {
        let values = zone.earliest_values(&[0]);
        Self {
            plan: self.plan_with(&values),
            zone,
            values,
            first_choice: number.max(self.first_choice),
            choice: None,
        }
    }

    /// This branch with one more deviation, which has the first answer that is tried at `choice`. For
    /// a narrowed search that is the longest delay, whose run shows which others to try.
    fn deviate(&self, choice: Choice) -> Self {
        let turning = match choice.options {
            Options::Delay(range) | Options::Lateness(range) => Turning::End(range.latest),
            Options::Moment(_) => Turning::Answer(0),
            _ => Turning::Answer(1),
        };
        Self {
            plan: [&self.plan[..], &[(choice.number, turning)]].concat(),
            zone: self.zone.clone(),
            values: self.values.clone(),
            first_choice: choice.number + 1,
            choice: Some(choice),
        }
    }

    /// As [`Self::deviate`], for the `zone` in which this run gets to `choice`. A delay is a new variable.
    fn deviate_within(&self, choice: Choice, zone: &Zone, [start, earliest]: [Time; 2]) -> Self {
        let mut branch = self.deviate(choice);
        if let Some(TimeRange { latest: at, .. }) = choice.options.range() {
            branch.zone = zone.with_variable(earliest, Time { at, ..start }, &self.values);
            branch.values = branch.zone.earliest_values(&self.values);
            branch.plan = branch.plan_with(&branch.values);
        } else {
            branch.zone = zone.clone();
        }
        branch
    }

    fn with_last(&self, turning: Turning) -> Self {
        let mut branch = self.clone();
        branch.plan.last_mut().expect("it deviates").1 = turning;
        branch
    }

    /// The branch with the next answer to the choice that this is the first to deviate at.
    fn next_answer(&self) -> Option<Self> {
        let &(_, Turning::Answer(answer)) = self.plan.last()? else {
            return None;
        };
        let next = match self.choice?.options {
            Options::Number(count) | Options::Source(count) => {
                Some(answer + 1).filter(|&it| it < count.into())
            }
            Options::Short(length) if answer == 1 && length > 3 => Some(length as Answer / 2),
            Options::Short(length) if answer != ALL_BUT_ONE && length > 2 => Some(ALL_BUT_ONE),
            _ => None,
        };
        Some(self.with_last(Turning::Answer(next?)))
    }

    /// For a narrowed search, if `record` is the run with the longest delay.
    fn shorter_delays(
        &self,
        record: &Record,
        moments: u32,
    ) -> impl DoubleEndedIterator<Item = Self> {
        let is_longest =
            |range: &TimeRange| self.plan.last().map(|it| it.1) == Some(Turning::End(range.latest));
        let range = self
            .choice
            .and_then(|it| it.options.range())
            .filter(is_longest);
        let ends = range.map(|range| narrowed::ends(range, &record.history.moments, moments));
        ends.unwrap_or_default()
            .into_iter()
            .map(|end| self.with_last(Turning::End(end)))
    }
}
