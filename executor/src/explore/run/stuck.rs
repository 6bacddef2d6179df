//! Failing a run that would never end, with the tasks that wait.

use std::fmt::Display;
use std::time::Duration;

use microtick_timers::driver as timers;

use super::{Run, on_machine};
use crate::scheduler::Loop;

/// How many kinds of task a message names.
const MOST_NAMED: usize = 12;
/// A run that has a budget reads the real clock once in this many turns.
const TURNS_BETWEEN_CHECKS: u64 = 1 << 10;

impl Run {
    pub(in crate::explore) fn halt_with_tasks(&self, state: &Loop, why: impl Display) {
        let mut waiting: Vec<(String, u64)> = Vec::new();
        let (tasks, owners) = (state.tasks().borrow(), self.owners.borrow());
        let mut indices = tasks.indices();
        indices.sort_by_key(|&index| owners.task(index).number);
        let mut others = 0;
        for index in indices {
            let Some(info) = tasks.get(index).map(|task| task.info()) else {
                continue;
            };
            let task = format!("{info}{}", on_machine(&tasks.context(index)));
            match waiting.iter().position(|(known, _)| *known == task) {
                Some(place) => waiting[place].1 += 1,
                None if waiting.len() < MOST_NAMED => waiting.push((task, 1)),
                None => others += 1,
            }
        }
        drop((tasks, owners));
        let lines = waiting.into_iter().map(|(task, count)| match count {
            1 => format!("\n  {task}"),
            _ => format!("\n  {task}, and {} more like it", count - 1),
        });
        let others = (others > 0).then(|| format!("\n  and {others} others"));
        let lines = String::from_iter(lines.chain(others));
        self.tell_ending(self.now());
        state
            .reporter()
            .halt(format_args!("{why}. These tasks wait:{lines}"));
    }

    /// How much longer the loop may sleep, with nothing but I/O or a thread to wake it.
    #[cold]
    pub(super) fn patience_left(&self, state: &Loop) -> Duration {
        let progress = state.status().turns + state.status().polls;
        let now = timers::real_now();
        let since = match self.idle_since.get() {
            Some((then, since)) if then == progress => since,
            _ => now,
        };
        self.idle_since.set(Some((progress, since)));
        let patience = self.limits.patience_with_threads();
        let left = patience.saturating_sub(now - since);
        if left.is_zero() {
            let why = if self.limits.is_isolated {
                "no timer, packet or blocking job is left to wake it (a thread that was started before \
                 the search is not part of an isolated run)"
                    .to_owned()
            } else if patience.is_zero() {
                "no timer, packet or blocking job is left to wake it (to wait for a thread of your \
                 own, set `patience`)"
                    .to_owned()
            } else {
                format!(
                    "it has no timer or blocking job, and nothing has woken it for {patience:?}"
                )
            };
            let remedy = "Look for a lost wake, or tasks that wait for each other";
            self.halt_with_tasks(state, format_args!("the test is stuck: {why}. {remedy}"));
        }
        left
    }

    /// Stops a run that has outlasted the search's budget.
    #[cold]
    pub(super) fn check_real_time(&self, state: &Loop, cut_off: std::time::Instant) {
        if state.status().turns.is_multiple_of(TURNS_BETWEEN_CHECKS)
            && std::time::Instant::now() >= cut_off
            && !self.is_cut_off.replace(true)
        {
            let now = Duration::from_nanos(self.now());
            let why =
                format!("the search's budget has cut off a run, at {now:?} on the virtual clock");
            self.halt_with_tasks(state, why);
        }
    }

    #[cold]
    pub(in crate::explore) fn pass_time_limit(&self, state: &Loop) {
        self.tell_ending(self.time_limit);
        let limit = self.limits.time_limit();
        let why = format!(
            "the test has not ended within its time limit of {limit:?} on the virtual clock. Look \
             for a deadlock or an endless retry, or raise `Explorer::time_limit`"
        );
        self.halt_with_tasks(state, why);
    }
}
