//! Rule 10: idle periods, and which idle callback runs in them.

use std::collections::VecDeque;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{CallbackKey, Event, Loop, Macrotask};

/// As in browsers: input that comes just as a period starts is still answered within 100 ms.
const LONGEST_PERIOD: Duration = Duration::from_millis(50);

pub(super) struct IdleQueue {
    /// Requested before the latest period began.
    runnable: VecDeque<CallbackKey>,
    /// Requested since.
    waiting: VecDeque<CallbackKey>,
    /// `None` once the loop has seen the latest period end.
    period_end: Option<Instant>,
}

impl IdleQueue {
    pub(super) const fn new() -> Self {
        Self {
            runnable: VecDeque::new(),
            waiting: VecDeque::new(),
            period_end: None,
        }
    }
}

impl Loop {
    pub(super) fn add_to_idle(&self, key: CallbackKey) {
        self.push_key(&mut self.idle.borrow_mut().waiting, key);
        self.announce(|| Event::Requested(Macrotask::Idle(key)));
    }

    /// When the period under way ends. A timer or frame that has been set for within it ends it.
    pub(crate) fn idle_period_end(&self) -> Option<Instant> {
        let idle = &mut *self.idle.borrow_mut();
        let (end, now) = (idle.period_end?, Instant::now());
        let others = [
            timers::exact_deadline_before(end),
            self.expected_frame_time(now),
        ];
        let end = others.into_iter().flatten().fold(end, Instant::min);
        idle.period_end = (now < end).then_some(end);
        idle.period_end
    }

    /// A timer or a frame has come due, perhaps with the loop too busy to have seen it coming.
    pub(super) fn end_idle_period(&self) {
        self.idle.borrow_mut().period_end = None;
    }

    pub(super) fn has_ready_idle_callback(&self) -> bool {
        let idle = &mut *self.idle.borrow_mut();
        self.has_live_key(&mut idle.runnable)
            || (self.has_live_key(&mut idle.waiting)
                && idle.period_end.is_none_or(|end| end <= Instant::now()))
    }

    /// Runs the turn of an idle callback, or returns `false` if none may run.
    pub(super) fn run_idle_callback(&self) -> bool {
        let key = self.take_idle_callback();
        (key.inspect(|&key| self.run_turn_of(Macrotask::Idle(key)))).is_some()
    }

    /// It may start a period.
    fn take_idle_callback(&self) -> Option<CallbackKey> {
        let is_in_period = self.idle_period_end().is_some();
        let idle = &mut *self.idle.borrow_mut();
        if !is_in_period && !idle.waiting.is_empty() {
            idle.runnable.append(&mut idle.waiting);
        }
        if !self.has_live_key(&mut idle.runnable) {
            return None;
        }
        if !is_in_period {
            idle.period_end = Some(Instant::now() + LONGEST_PERIOD);
        }
        idle.runnable.pop_front()
    }

    /// When the callbacks that were requested during this period may run.
    pub(super) fn next_idle_period(&self) -> Option<Instant> {
        let is_requested = self.has_live_key(&mut self.idle.borrow_mut().waiting);
        // The period may have ended since the loop last looked.
        is_requested.then(|| self.idle_period_end().unwrap_or_else(Instant::now))
    }
}
