//! From a run that fails to one that needs each of its deviations.

use std::mem;
use std::time::{Duration, Instant};

use super::{Search, Stop, answers};
use crate::explore::run::{Deviation, Keep, Moment, Record};

/// How long shrinking may take, in real time. Only runs that are themselves slow reach it.
const LONGEST_SIMULATED: Duration = Duration::from_secs(120);
/// Without a simulation, a run that is stuck or starves fails only after seconds of real time.
const LONGEST_OTHERWISE: Duration = Duration::from_secs(3);
/// How many steps the runs may take in all, in looking for a failure with fewer deviations.
const STEPS_FOR_FEWER: u64 = 200_000;

struct Shrinker<'a, 'b> {
    search: &'a mut Search<'b>,
    best: Record,
    deadline: Instant,
}

struct OutOfTime;

/// Gives the simplest run that still fails, and whether there was time to make sure of that.
pub(super) fn shrink(search: &mut Search<'_>, best: Record) -> (Record, bool) {
    let deadline = if search.explorer.limits.is_simulated {
        Instant::now() + LONGEST_SIMULATED
    } else {
        Instant::now() + LONGEST_OTHERWISE
    };
    let mut shrinker = Shrinker {
        search,
        best,
        deadline,
    };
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
        if Instant::now() > self.deadline {
            return Err(OutOfTime);
        }
        let record = self.search.planned(plan, Keep::Nothing);
        let fails = record.failure.is_some() && record.taken.len() <= plan.len();
        if fails {
            self.best = record;
        }
        Ok(fails)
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
        let is_covered = search.progress.covered >= Some(fewer);
        if fewer == 0 || is_covered || !search.explorer.limits.is_simulated {
            return;
        }
        let plain = search.planned(&[], Keep::Nothing);
        let inner = search.progress.with_steps(STEPS_FOR_FEWER);
        let outer = mem::replace(&mut search.progress, inner);
        if let Err(Stop::Failed(record, _)) = search.exhaust(&plain, fewer) {
            self.best = *record;
        }
        search.progress = outer;
    }

    /// Ends each delay just after the first moment that it has to pass.
    fn shorten_delays(&mut self) -> Result<(), OutOfTime> {
        let mut place = 0;
        while let Some(&(choice, answer)) = self.best.taken.get(place) {
            if let Some(mut range) = choice.options.range() {
                range.latest = range.start + answer as u64;
                // The run ended at its last moment, which the delay may have to pass too.
                let mut moments = self.best.history.moments.clone();
                let (at, timer) = (u64::MAX, None);
                moments.push(Moment { at, timer });
                let mut plan = self.best.plan();
                for shorter in answers::shorter(range, &moments, self.search.explorer.moments) {
                    plan[place].answer = shorter;
                    if self.attempt(&plan)? {
                        break;
                    }
                }
            }
            place += 1;
        }
        Ok(())
    }
}
