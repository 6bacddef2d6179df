//! From a run that fails to one that needs each of its deviations.

use std::mem;
use std::time::{Duration, Instant};

use super::forks::{Reader, Unknown};
use super::zone::Zone;
use super::{Search, Stop, failure};
use crate::explore::run::{Answer, Choices, Deviation, Keep, Record};

const MICROSECOND: u64 = 1_000;
/// How long shrinking may take, in real time. Only runs that are themselves slow reach it.
const LONGEST_SIMULATED: Duration = Duration::from_secs(120);
/// Without a simulation, a run that is stuck or starves fails only after seconds of real time.
const LONGEST_OTHERWISE: Duration = Duration::from_secs(3);
/// How many steps the runs may take in all, in looking for a failure with fewer deviations.
const STEPS_FOR_FEWER: u64 = 3_000_000;
/// And how many in looking for a shorter delay than bisection has found.
const STEPS_FOR_SHORTER: u64 = 500_000;

struct Shrinker<'a, 'b> {
    search: &'a mut Search<'b>,
    best: Record,
}

struct OutOfTime;

/// Gives the simplest run that still fails, and whether there was time to make sure of that.
pub(super) fn shrink(search: &mut Search<'_>, best: Record) -> (Record, bool) {
    let deadline = if search.explorer.limits.is_simulated {
        Instant::now() + LONGEST_SIMULATED
    } else {
        Instant::now() + LONGEST_OTHERWISE
    };
    let deadline = search
        .progress
        .cut_off()
        .map_or(deadline, |it| it.min(deadline));
    (search.progress).begin_shrinking(failure::before_shrinking(&best), deadline);
    let mut shrinker = Shrinker { search, best };
    let is_minimal = shrinker.shrink().is_ok();
    (shrinker.best, is_minimal)
}

impl Shrinker<'_, '_> {
    fn shrink(&mut self) -> Result<(), OutOfTime> {
        self.leave_out()?;
        while self.merge_delays()? {
            self.leave_out()?;
        }
        self.look_for_fewer();
        // A shorter delay can make another deviation needless, and that a delay shorter.
        loop {
            let count = self.best.taken.len();
            self.shorten_delays()?;
            self.leave_out()?;
            if self.best.taken.len() == count {
                return Ok(());
            }
        }
    }

    /// Keeps the run of `plan` if it fails.
    fn attempt(&mut self, plan: &[Deviation]) -> Result<bool, OutOfTime> {
        let record = self.run(Choices::planned(plan), Keep::Nothing)?;
        Ok(self.try_keep(record, plan.len()).is_ok())
    }

    fn run(&mut self, choices: Choices, keep: Keep) -> Result<Record, OutOfTime> {
        (self.search.progress.before_run())
            .and_then(|()| self.search.run_within_budget(choices, keep))
            .map_err(|_| OutOfTime)
    }

    /// Hands `record` back unless it fails with at most so many `deviations`.
    fn try_keep(&mut self, record: Record, deviations: usize) -> Result<(), Box<Record>> {
        if record.failure.is_none() || record.taken.len() > deviations {
            return Err(Box::new(record));
        }
        self.best = record;
        Ok(())
    }

    /// Leaves out halves, then quarters and so on, and single ones until none can go.
    fn leave_out(&mut self) -> Result<(), OutOfTime> {
        let mut size = self.best.taken.len().div_ceil(2);
        while size > 0 {
            let (mut start, count) = (0, self.best.taken.len());
            while start < self.best.taken.len() {
                let mut plan = self.best.plan();
                plan.drain(start..plan.len().min(start + size));
                if !self.attempt(&plan)? {
                    start += size;
                }
            }
            if size > 1 || self.best.taken.len() == count {
                size /= 2;
            }
        }
        Ok(())
    }

    /// Two delays that add up to a timeout can be one. Says whether two were.
    fn merge_delays(&mut self) -> Result<bool, OutOfTime> {
        let (plan, taken) = (self.best.plan(), self.best.taken.clone());
        let windows = taken.iter().map(|(choice, _)| choice.options.range());
        let delays = Vec::from_iter(windows.enumerate().filter_map(|(n, it)| Some((n, it?))));
        for &(kept, range) in &delays {
            for &(dropped, _) in delays.iter().filter(|(other, _)| *other != kept) {
                let mut merged = plan.clone();
                let sum = plan[kept].answer + plan[dropped].answer;
                merged[kept].answer = sum.min((range.latest - range.start).into());
                merged.remove(dropped);
                if self.attempt(&merged)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Other deviations may do with fewer. A short exhaustive search finds out.
    fn look_for_fewer(&mut self) {
        let (search, count) = (&mut *self.search, self.best.taken.len());
        let fewer = count.saturating_sub(1) as u32;
        let is_covered =
            search.progress.covered >= Some(fewer) && search.explorer.moments.is_none();
        if fewer == 0 || is_covered || !search.explorer.limits.is_simulated {
            return;
        }
        let plain = search.planned(&[], Keep::Forks);
        let limits = search.progress.limit_to(STEPS_FOR_FEWER);
        if let Err(Stop::Failed(record, _)) = search.exhaust(&plain, fewer, None) {
            self.best = *record;
        }
        search.progress.restore(limits);
    }

    /// Makes each delay the shortest with which the run still fails.
    fn shorten_delays(&mut self) -> Result<(), OutOfTime> {
        let mut place = 0;
        while let Some(&(choice, _)) = self.best.taken.get(place) {
            if let Some(range) = choice.options.range() {
                let plain = Answer::from(range.earliest - range.start);
                let mut plan = self.best.plan();
                self.bisect(&mut plan, place, plain)?;
                self.sweep(&mut plan, place, plain)?;
                // "Just after" reads better as a microsecond than as a nanosecond.
                let rounded = plan[place].answer.next_multiple_of(MICROSECOND.into());
                if mem::replace(&mut plan[place].answer, rounded) != rounded
                    && rounded <= (range.latest - range.start).into()
                {
                    self.attempt(&plan)?;
                }
            }
            place += 1;
        }
        Ok(())
    }

    /// Leaves in `plan` a delay that fails, within a microsecond of one that `passes`. That takes few
    /// runs, however many moments lie between.
    fn bisect(
        &mut self,
        plan: &mut [Deviation],
        place: usize,
        mut passes: Answer,
    ) -> Result<(), OutOfTime> {
        let mut fails = plan[place].answer;
        while fails - passes > MICROSECOND.into() {
            plan[place].answer = passes.midpoint(fails);
            let end = if self.attempt(plan)? {
                &mut fails
            } else {
                &mut passes
            };
            *end = plan[place].answer;
        }
        plan[place].answer = fails;
        Ok(())
    }

    /// Tries the delays below that in `plan`, one for each order of events, and leaves the first that
    /// fails there. A failure need not last as a delay grows, so bisection can miss it.
    fn sweep(
        &mut self,
        plan: &mut [Deviation],
        place: usize,
        plain: Answer,
    ) -> Result<(), OutOfTime> {
        let (fails, mut steps) = (plan[place].answer, 0);
        let mut delay = plain + 1;
        while delay < fails && steps < STEPS_FOR_SHORTER {
            plan[place].answer = delay;
            let record = self.run(Choices::varying(plan, place), Keep::Forks)?;
            let Err(record) = self.try_keep(record, plan.len()) else {
                return Ok(());
            };
            steps += record.history.position.steps;
            let make_run = &mut |values: &[u64]| {
                plan[place].answer = values[1].into();
                Ok(self
                    .search
                    .run_within_budget(Choices::varying(plan, place), Keep::Forks)?
                    .timeline)
            };
            let (zone, values) = (Zone::between(delay as u64, fails as u64), [0, delay as u64]);
            match Reader::new(zone, &values, make_run, &mut |_| {}).read(&record.timeline) {
                Ok(same) => delay = Answer::from(same.most(1)) + 1,
                Err(Unknown::OddTime(_)) => break,
                Err(Unknown::Stopped(_)) => return Err(OutOfTime),
            }
        }
        plan[place].answer = fails;
        Ok(())
    }
}
