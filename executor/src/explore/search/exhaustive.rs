//! Every run with at most so many deviations, the fewest first.
//!
//! Each number of deviations is a walk of its own, which makes the runs with fewer again. They are
//! few beside the new ones, and no more than one path has to be kept.

use super::{Search, Stop, answers};
use crate::explore::run::{Answer, Choice, Deviation, Keep, Record};

impl Search<'_> {
    pub(super) fn exhaust(&mut self, plain: &Record, most: u32) -> Result<(), Stop> {
        self.progress.cover(0);
        for deviations in 1..=most {
            let before = self.progress.runs();
            self.extend(&mut Vec::new(), plain, deviations)?;
            if self.progress.runs() == before {
                break;
            }
            self.progress.cover(deviations);
        }
        self.progress.cover(most);
        Ok(())
    }

    /// Makes the runs that add `more` deviations to `plan`, after its last. `record` is its run.
    fn extend(
        &mut self,
        plan: &mut Vec<Deviation>,
        record: &Record,
        more: u32,
    ) -> Result<(), Stop> {
        let last = plan.last().map(|deviation| deviation.id);
        let first =
            (record.choices.iter().rposition(|it| Some(it.id) == last)).map_or(0, |n| n + 1);
        for (place, choice) in record.choices.iter().enumerate().skip(first) {
            if plan.is_empty() {
                self.progress.reach(place, record.choices.len());
            }
            for answer in answers::first(choice.options, record.history.end) {
                let window = choice.options.window();
                let record = self.visit(plan, choice, answer, more, window.is_some())?;
                let Some(window) = window else { continue };
                let (moments, count) = (record.history.moments(), self.explorer.moments);
                for answer in answers::shorter(window, moments, count) {
                    self.visit(plan, choice, answer, more, false)?;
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
        keeps_moments: bool,
    ) -> Result<Record, Stop> {
        self.progress.before_run()?;
        let id = choice.id;
        plan.push(Deviation { id, answer });
        let keep = Keep {
            choices: more > 1,
            moments: keeps_moments,
            ..Keep::default()
        };
        let record = self.planned(plan, keep);
        self.progress.count_steps(record.history.position.steps);
        if more == 1 {
            self.progress.count_run();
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
