//! A `tracing` span for each turn, and within it for each task and callback that runs.

use std::cell::RefCell;
use std::rc::Rc;

use tracing::field::display;
use tracing::span::EnteredSpan;
use tracing::{Level, Span, trace_span};

use super::Kind;
use crate::scheduler::{Event, Loop, Origin, Probe};
use crate::work::Builder;

const TARGET: &str = "microtick";

impl Builder {
    /// With this feature, every builder starts so.
    pub(crate) fn with_spans(self) -> Self {
        self.install("spans", |state| {
            state.attach_probe(Rc::new(Spans::default()))
        })
    }
}

/// Where an entered span belongs among the others. Those that come later are inside.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Depth {
    dialogs: u32,
    is_run: bool,
}

#[derive(Default)]
struct Spans {
    entered: RefCell<Vec<(Depth, EnteredSpan)>>,
}

impl Probe for Spans {
    /// A program often sets its subscriber from inside the loop, and the loop should keep its fast
    /// path while nobody wants spans.
    fn is_enabled(&self) -> bool {
        tracing::span_enabled!(target: TARGET, Level::TRACE) || !self.entered.borrow().is_empty()
    }

    fn notice(&self, state: &Loop, event: Event<'_>) {
        let dialogs = state.dialogs();
        let [turn, run] = [false, true].map(|is_run| Depth { dialogs, is_run });
        match event {
            Event::MacrotaskStarted(macrotask) => {
                let (number, kind) = (state.turns(), Kind::of_macrotask(state, macrotask));
                self.enter(
                    state,
                    turn,
                    || trace_span!(target: TARGET, "turn", number, kind = kind.name()),
                );
                let origin = state.origin_of_macrotask(macrotask);
                self.enter(state, run, || span_of(origin));
            }
            Event::MicrotaskStarted(microtask) => {
                let origin = state.origin_of_microtask(microtask);
                self.enter(state, run, || span_of(origin));
            }
            Event::MacrotaskFinished | Event::MicrotaskFinished => self.exit(state, run),
            Event::TurnFinished | Event::Leaving => self.exit(state, turn),
            Event::Marked(text) => tracing::trace!(target: TARGET, mark = text),
            _ => {}
        }
    }
}

/// A subscriber is user code: it is called with nothing borrowed, and its panics are contained.
impl Spans {
    fn enter(&self, state: &Loop, depth: Depth, make: impl FnOnce() -> Span) {
        self.exit(state, depth);
        state.call(Origin::Foreign, || {
            let span = make().entered();
            self.entered.borrow_mut().push((depth, span));
        });
    }

    fn exit(&self, state: &Loop, from: Depth) {
        let innermost = || {
            self.entered
                .borrow_mut()
                .pop_if(|(depth, _)| *depth >= from)
        };
        while let Some(span) = innermost() {
            state.call(Origin::Foreign, || drop(span));
        }
    }
}

fn span_of(origin: Option<Origin>) -> Span {
    match origin {
        Some(Origin::Task(task)) => {
            let (name, location) = (task.name(), display(task.location()));
            trace_span!(target: TARGET, "task", name, location)
        }
        Some(Origin::Callback(location)) => trace_span!(target: TARGET, "callback", %location),
        _ => Span::none(),
    }
}
