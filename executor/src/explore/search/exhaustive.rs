//! Every run with at most so many deviations, the fewest first.
//!
//! Each number of deviations is a walk of its own, which makes the runs with fewer again. They are
//! few beside the new ones, and no more than one path has to be kept.

use super::{Search, Stop, answers};
use crate::explore::run::{Answer, Choice, Deviation, Keep, Record};

impl Search<'_> {
    pub(super) fn exhaust(&mut self, plain: &Record, most: u32) -> Result<(), Stop> {
        for deviations in 1..=most {
            self.progress.covered = Some(deviations - 1);
            let before = self.progress.runs;
            self.extend(&mut Vec::new(), plain, deviations)?;
            if self.progress.runs == before {
                break;
            }
        }
        self.progress.covered = Some(most);
        Ok(())
    }

    /// Makes the runs that add `more` deviations to `plan`, after its last. `record` is its run.
    fn extend(
        &mut self,
        plan: &mut Vec<Deviation>,
        record: &Record,
        more: u32,
    ) -> Result<(), Stop> {
        let is_last = |choice: &Choice| plan.last().is_some_and(|last| last.id == choice.id);
        let choices = &record.choices;
        let first = choices.iter().rposition(is_last).map_or(0, |last| last + 1);
        for (index, choice) in choices.iter().enumerate().skip(first) {
            if plan.is_empty() {
                self.progress.walked = (index, choices.len());
            }
            for answer in answers::first(choice.options, record.history.end) {
                let moments = self.visit(plan, choice, answer, more)?.history.moments;
                if let Some(range) = choice.options.range() {
                    for answer in answers::shorter(range, &moments, self.explorer.moments) {
                        self.visit(plan, choice, answer, more)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn visit(
        &mut self,
        plan: &mut Vec<Deviation>,
        choice: &Choice,
        answer: Answer,
        more: u32,
    ) -> Result<Record, Stop> {
        self.progress.before_run()?;
        let id = choice.id;
        plan.push(Deviation { id, answer });
        let record = self.planned(plan, Keep::Nothing);
        let steps = record.history.position.steps;
        self.progress.steps_left = self.progress.steps_left.saturating_sub(steps);
        if more == 1 {
            self.progress.runs += 1;
        }
        let reached = record.taken.last().map(|(it, _)| (it.id, it.position));
        if record.failure.is_some() {
            return Err(Stop::Failed(Box::new(record), None));
        } else if reached != Some((id, choice.position)) {
            return Err(Stop::Diverged);
        } else if more > 1 {
            self.extend(plan, &record, more - 1)?;
        }
        plan.pop();
        Ok(record)
    }
}
