//! Every run with at most so many deviations, the fewest first.
//!
//! A delay has endless lengths, but a run is the same for all the lengths that keep its events in the
//! same order. So one run stands for a [`Zone`] of them. At each comparison that it makes between two
//! times, the parts of the zone in which that would come out otherwise get runs of their own.
//!
//! Each number of deviations is a walk of its own, which makes the runs with fewer again. They are
//! few beside the new ones, and only the branches off one path have to be kept.

use std::cmp::Ordering;
use std::mem;

use super::far_end::{find_border, find_odd_time};
use super::forks::{Fork, Reader, Unknown};
use super::zone::{Time, Zone};
use super::{Search, Stop, narrowed};
use crate::explore::isolate;
use crate::explore::run::{
    ALL_BUT_ONE, Answer, Choice, Choices, Entry, Keep, Options, Position, Record, TimeRange,
    Turning,
};

/// Each deviation, by the number of its choice.
pub(super) type Plan = Vec<(usize, Turning)>;

/// A run that is still to be made.
#[derive(Clone)]
struct Branch {
    plan: Plan,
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
        let walk = Walk {
            deviations,
            moments,
            has_tokio: self.explorer.limits.has_tokio,
        };
        let Ok(mut stack) = walk.fork(&Branch::plain(), plain, &[]) else {
            unreachable!("a run with no delay needs no other");
        };
        let (choices, mut left) = (stack.len(), stack.len());
        let at_once = if self.explorer.limits.is_isolated {
            isolate::BATCH
        } else {
            1
        };
        // Each branch that has been taken off the stack, the plan that it needs next, and its runs so far.
        let mut visits: Vec<(Branch, Plan, Vec<_>)> = Vec::new();
        loop {
            while visits.len() < at_once
                && let Some(branch) = stack.pop()
            {
                let plan = branch.plan.clone();
                visits.push((branch, plan, Vec::new()));
            }
            if visits.is_empty() {
                return Ok(());
            }
            left = left.min(stack.len() + visits.len());
            self.progress.walked = (choices - left, choices);
            let asked = Vec::from_iter(visits.iter().map(|it| Choices::numbered(&it.1)));
            let mut runs = self.runs(asked.into_iter(), Keep::Forks, self.progress.cut_off());
            let below = stack.len();
            for (branch, plan, mut made) in mem::take(&mut visits) {
                let record =
                    self.visit(&mut runs, made.is_empty().then_some(&branch), deviations)?;
                made.push((plan, record));
                match walk.fork(&branch, &made[0].1, &made) {
                    // The first visit's branches are the first to come off the stack.
                    Ok(branches) => _ = stack.splice(below..below, branches),
                    Err(Unknown::Stopped(Stop::Needs(plan))) => visits.push((branch, plan, made)),
                    Err(Unknown::Stopped(stop)) => return Err(stop),
                    Err(Unknown::OddTime(time)) => {
                        self.progress.odd_time = Some(time);
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Takes the next of `runs`. It is the own run of `branch`, or with none, a neighbour of one.
    fn visit(
        &mut self,
        runs: &mut dyn Iterator<Item = Record>,
        branch: Option<&Branch>,
        deviations: usize,
    ) -> Result<Record, Stop> {
        self.progress.before_run()?;
        let record = self.next_within_budget(runs)?;
        self.progress.runs += u64::from(branch.is_some_and(|it| it.plan.len() == deviations));
        let place = |it: &Choice| -> (u64, Position) { (it.id, it.position) };
        let reached = record.taken.last().map(|(it, _)| place(it));
        if record.failure.is_some() {
            Err(Stop::Failed(Box::new(record), None))
        } else if branch
            .and_then(|it| it.choice)
            .is_some_and(|it| reached != Some(place(&it)))
        {
            Err(Stop::Diverged)
        } else {
            Ok(record)
        }
    }
}

/// The settings of the walk for one number of deviations.
struct Walk {
    deviations: usize,
    moments: Option<u32>,
    has_tokio: bool,
}

impl Walk {
    /// The branches off `record`, which is the run of `branch`. Those of its choices come last, and so
    /// off the stack first, and before them ever longer delays.
    ///
    /// It asks for a run that is not among those `made`, so that several branches' can be made at once.
    fn fork(
        &self,
        branch: &Branch,
        record: &Record,
        made: &[(Plan, Record)],
    ) -> Result<Vec<Branch>, Unknown> {
        let can_deviate = branch.plan.len() < self.deviations;
        let is_new = |choice: &Choice| can_deviate && choice.number >= branch.first_choice;
        let mut branches = Vec::from_iter(branch.next_answer());
        if let Some(moments) = self.moments {
            branches.extend(branch.shorter_delays(record, moments).rev());
            let choices = record.timeline.iter().rev().filter_map(Entry::choice);
            branches.extend(choices.filter(is_new).map(|it| branch.deviate(it)));
            return Ok(branches);
        }
        let run_with = |values: &[u64]| {
            let plan = branch.plan_with(values);
            let found = made.iter().find(|it| it.0 == plan);
            found.map(|it| &it.1).ok_or(Stop::Needs(plan))
        };
        let (mut zone, mut is_read) = (branch.zone.clone(), can_deviate || branch.values.len() > 1);
        while mem::take(&mut is_read) {
            let (mut delayed, mut deviating) = (Vec::new(), Vec::new());
            let make_run = &mut |values: &[u64]| Ok(run_with(values)?.timeline.clone());
            let add_fork = &mut |fork: Fork<'_>| match fork {
                Fork::Choice(choice, zone, times) if is_new(&choice) => {
                    deviating.push(branch.deviate_within(choice, zone, times));
                }
                Fork::Choice(..) => {}
                Fork::Delays(zone, number) => delayed.push(branch.moved_to(zone, number)),
            };
            let same = Reader::new(zone.clone(), &branch.values, make_run, add_fork)
                .read(&record.timeline)?;
            let border = if self.has_tokio {
                find_border(&same, &branch.values, record, &run_with).map_err(Unknown::Stopped)?
            } else {
                let odd_time = find_odd_time(&same, &branch.values, record, &run_with)
                    .map_err(Unknown::Stopped)?;
                odd_time.map_or(Ok(None), |time| Err(Unknown::OddTime(time)))?
            };
            if let Some(border) = border {
                // The run may part there at any time after its last deviation.
                let (mut beyond, last) = (zone.clone(), branch.plan.last().map_or(0, |it| it.0));
                beyond.restrict(border, Ordering::Greater);
                zone.limit_to(border);
                branches.push(Branch {
                    first_choice: last + 1,
                    ..branch.moved_to(beyond, 0)
                });
                is_read = true;
            } else {
                branches.extend(delayed.into_iter().chain(deviating.into_iter().rev()));
            }
        }
        Ok(branches)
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
    fn plan_with(&self, values: &[u64]) -> Plan {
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
