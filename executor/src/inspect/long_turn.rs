//! Reporting turns that take too long, and who is to blame.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use microtick_timers::Instant;

use crate::scheduler::{Diagnostic, Event, Loop, Origin, Probe};
use crate::work::Builder;

/// How many origins of one turn have their times added up. Later ones are judged run by run.
const TALLIED: usize = 1024;

impl Builder {
    /// Reports each turn that takes longer than `threshold` as a [`Diagnostic::LongTurn`], which
    /// names the task or callback that took the most of it. It replaces the default report, which
    /// is of turns that take over a second of real time while other work waits.
    ///
    /// The time is on the loop's clock, and the report comes when the turn has ended. Timing takes
    /// wakes off their fast path.
    pub fn long_turn(self, threshold: Duration) -> Self {
        let turn = RefCell::default();
        (self.without_long_turn_report()).install("long_turn", move |state| {
            state.attach_probe(Rc::new(LongTurns { threshold, turn }));
        })
    }
}

struct LongTurns {
    threshold: Duration,
    turn: RefCell<Turn>,
}

#[derive(Default)]
struct Turn {
    /// `None` between turns.
    started: Option<Instant>,
    running: Option<(Origin, Instant)>,
    tally: HashMap<Origin, Duration>,
    slowest: Option<(Origin, Duration)>,
}

impl Probe for LongTurns {
    fn notice(&self, state: &Loop, event: Event<'_>) {
        let mut turn = self.turn.borrow_mut();
        match event {
            Event::MacrotaskStarted(macrotask) => turn.begin(state.origin_of_macrotask(macrotask)),
            Event::MicrotaskStarted(microtask) => turn.go_on(state.origin_of_microtask(microtask)),
            Event::MacrotaskFinished | Event::MicrotaskFinished => turn.count_run(),
            Event::TurnFinished => {
                let verdict = turn.end().filter(|(elapsed, _)| *elapsed > self.threshold);
                drop(turn);
                if let Some((elapsed, culprit)) = verdict {
                    state.report(Diagnostic::LongTurn { elapsed, culprit });
                }
            }
            // A dialog is no fault of the turn that shows it.
            Event::Leaving => _ = turn.end(),
            _ => {}
        }
    }
}

impl Turn {
    /// Forgets a turn that is still open. Either its handler unwound, or it shows a modal dialog
    /// and the loop goes on behind that.
    fn begin(&mut self, origin: Option<Origin>) {
        self.end();
        self.go_on(origin);
    }

    fn go_on(&mut self, origin: Option<Origin>) {
        if self.running.is_some() {
            self.end();
        }
        let now = Instant::now();
        self.started.get_or_insert(now);
        self.running = Some((origin.unwrap_or(Origin::Foreign), now));
    }

    fn count_run(&mut self) {
        let Some((origin, since)) = self.running.take() else {
            return;
        };
        let mut total = since.elapsed();
        if self.tally.len() < TALLIED || self.tally.contains_key(&origin) {
            let tallied = self.tally.entry(origin.clone()).or_default();
            total += *tallied;
            *tallied = total;
        }
        if self.slowest.as_ref().is_none_or(|(_, most)| total > *most) {
            self.slowest = Some((origin, total));
        }
    }

    fn end(&mut self) -> Option<(Duration, Origin)> {
        self.tally.clear();
        let (started, slowest) = (self.started.take(), self.slowest.take());
        let is_whole = self.running.take().is_none();
        is_whole.then_some((started?.elapsed(), slowest?.0))
    }
}
