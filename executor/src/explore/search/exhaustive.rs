//! Every run with at most so many deviations, the fewest first.
//!
//! A delay has endless lengths, but a run is the same for all the lengths that keep its events in the
//! same order. So one run stands for a [`Zone`] of them. At each comparison that it makes between two
//! times, the parts of the zone in which that would come out otherwise get runs of their own.
//!
//! Each number of deviations is a walk of its own, which makes the runs with fewer again. They are
//! few beside the new ones, and only the branches off one path have to be kept.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::zone::{Border, Zone};
use super::{Search, Stop, narrowed};
use crate::explore::run::{
    ALL_BUT_ONE, Answer, Choice, Choices, Fork, Keep, Options, Position, Record, Time, TimeRange,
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
        Branch::plain().fork(plain, deviations, moments, &mut stack);
        let (choices, mut left) = (stack.len(), stack.len());
        while let Some(branch) = stack.pop() {
            left = left.min(stack.len() + 1);
            self.progress.walked = (choices - left, choices);
            let record = self.visit(&branch, deviations)?;
            let odd_time = plain.odd_time.or(record.odd_time);
            // Without a delay, no time can have moved.
            if moments.is_none() && branch.values.len() > 1 && odd_time.is_some() {
                self.progress.odd_time = odd_time;
                break;
            }
            stack.extend(branch.next_answer());
            if let Some(moments) = moments {
                stack.extend(branch.shorter_delays(&record, moments).rev());
            }
            branch.fork(&record, deviations, moments, &mut stack);
        }
        Ok(())
    }

    fn visit(&mut self, branch: &Branch, deviations: usize) -> Result<Record, Stop> {
        self.progress.before_run()?;
        let record = self.run_within_budget(Choices::numbered(&branch.plan), Keep::Forks)?;
        self.progress.runs += u64::from(branch.plan.len() == deviations);
        let place = |it: &Choice| -> (u64, Position) { (it.id, it.position) };
        let reached = record.taken.last().map(|(it, _)| place(it));
        if record.failure.is_some() {
            Err(Stop::Failed(Box::new(record), None))
        } else if branch.choice.is_some_and(|it| reached != Some(place(&it))) {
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

    /// Adds the branches off `record`, which is this one's run. Those of its choices come off the
    /// stack first, in order, and then ever longer delays.
    fn fork(
        mut self,
        record: &Record,
        deviations: usize,
        moments: Option<u32>,
        stack: &mut Vec<Self>,
    ) {
        let (mut deviating, mut number) = (Vec::new(), 0);
        for fork in &record.forks {
            match *fork {
                Fork::Choice(choice, times) => {
                    if choice.number >= self.first_choice && self.plan.len() < deviations {
                        deviating.push(self.deviate(choice, times, moments.is_some()));
                    }
                    number = choice.number + 1;
                }
                Fork::Comparison(comparison) if moments.is_none() => {
                    let border = Border::of(comparison, &self.values);
                    let own = comparison.0.at.cmp(&comparison.1.at);
                    for order in [Greater, Less, Equal].into_iter().filter(|&it| it != own) {
                        if self.zone.allows(border, order) {
                            let mut zone = self.zone.clone();
                            zone.restrict(border, order);
                            stack.push(self.moved_to(zone, number));
                        }
                    }
                    self.zone.restrict(border, own);
                }
                Fork::Comparison(_) => {}
            }
        }
        stack.extend(deviating.into_iter().rev());
    }

    /// The same deviations with other delays, which make no difference before the choice `number`.
    fn moved_to(&self, zone: Zone, number: usize) -> Self {
        let values = zone.earliest_values(&[0]);
        let (mut plan, mut ends) = (self.plan.clone(), values[1..].iter());
        for (_, turning) in &mut plan {
            if let Turning::End(end) = turning {
                *end = *ends.next().expect("each delay has a variable");
            }
        }
        Self {
            plan,
            zone,
            values,
            first_choice: number.max(self.first_choice),
            choice: None,
        }
    }

    /// This branch with one more deviation, which has the first answer that is tried at `choice`.
    fn deviate(&self, choice: Choice, times: [Time; 2], is_narrowed: bool) -> Self {
        let mut branch = Self {
            first_choice: choice.number + 1,
            choice: Some(choice),
            ..self.clone()
        };
        let turning = match choice.options {
            Options::Delay(range) | Options::Lateness(range) => {
                let [start, earliest] = times;
                let latest = Time {
                    at: range.latest,
                    ..start
                };
                branch.zone = self.zone.with_variable(earliest, latest, &self.values);
                branch.values = branch.zone.earliest_values(&self.values);
                // Narrowed, the run with the longest delay shows which others to try.
                Turning::End(if is_narrowed {
                    range.latest
                } else {
                    branch.values[self.values.len()]
                })
            }
            Options::Moment(_) => Turning::Answer(0),
            _ => Turning::Answer(1),
        };
        branch.plan.push((choice.number, turning));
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
