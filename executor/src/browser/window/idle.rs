//! Rule 10: idle periods, and which idle callback runs in them.

use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{FramesAndIdle, Requests};
use crate::scheduler::{Action, ActionKey, Event, Loop, Macrotask, Work};

/// As in browsers: input that comes just as a period starts is still answered within 100 ms.
const LONGEST_PERIOD: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct IdleQueue {
    /// Requested before the latest period began.
    runnable: Requests,
    /// Requested since the latest period began.
    waiting: Requests,
    /// `None` once the loop has seen the latest period end.
    period_end: Option<Instant>,
}

impl IdleQueue {
    /// A timer or a frame has come due, perhaps with the loop too busy to have seen it coming.
    pub(super) fn end_period(&mut self) {
        self.period_end = None;
    }

    pub(super) fn has_ready_callback(&mut self, state: &Loop) -> bool {
        let is_between_periods = || self.period_end.is_none_or(|end| end <= Instant::now());
        self.runnable.first(state).is_some()
            || self.waiting.first(state).is_some() && is_between_periods()
    }
}

impl FramesAndIdle {
    pub(in crate::browser) fn add_to_idle(&self, state: &Loop, action: Action) -> ActionKey {
        let key = state.macrotasks().insert(action);
        self.idle.borrow_mut().waiting.push(state, key);
        state.add_work(Work::Macrotask, || {
            Some(Event::Requested(Macrotask::Idle(key)))
        });
        key
    }

    /// Shortens the period under way to the next timer or frame, and says when it ends.
    pub(in crate::browser) fn update_idle_period(&self, state: &Loop) -> Option<Instant> {
        let idle = &mut *self.idle.borrow_mut();
        let (end, now) = (idle.period_end?, Instant::now());
        let frame = self.frames.borrow_mut().expected_time(state, now);
        let others = [timers::exact_deadline_before(end), frame];
        let end = others.into_iter().flatten().fold(end, Instant::min);
        idle.period_end = (now < end).then_some(end);
        idle.period_end
    }

    /// Runs the turn of an idle callback, or returns `false` if none may run. It may start a period.
    pub(super) fn run_next_idle_callback(&self, state: &Loop) -> bool {
        let is_in_period = self.update_idle_period(state).is_some();
        let mut idle = self.idle.borrow_mut();
        let IdleQueue {
            runnable,
            waiting,
            period_end,
        } = &mut *idle;
        if !is_in_period {
            // Taking the queue also gives back the memory of a burst.
            runnable.0.extend(std::mem::take(&mut waiting.0));
        }
        let Some(key) = runnable.pop(state) else {
            *runnable = Requests::default();
            return false;
        };
        let end = *period_end.get_or_insert_with(|| Instant::now() + LONGEST_PERIOD);
        drop(idle);
        state.seams().chooser.with(|it| it.note_point(end));
        state.run_macrotask(Macrotask::Idle(key));
        true
    }

    /// When the callbacks that were requested during this period may run.
    pub(super) fn next_idle_period(&self, state: &Loop) -> Option<Instant> {
        self.idle.borrow_mut().waiting.first(state)?;
        Some(self.update_idle_period(state).unwrap_or_else(Instant::now))
    }
}
