//! A `tracing` span for each turn, and within it for each task and callback that runs. In a
//! simulation, another between those tells the machine and the time.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use microtick_common::AsyncContext;
use microtick_timers::driver as timers;
use tracing::field::{Empty, debug, display};
use tracing::span::EnteredSpan;
use tracing::{Level, Span, error_span, trace_span};

use super::Kind;
use crate::observe::{LoopObserver, View, change_observers, view};
use crate::report::{MachineName, Origin};
use crate::scheduler::{Event, Macrotask};
use crate::work::{Builder, Part};

const TARGET: &str = "microtick";

impl Builder {
    /// Adds the observer that makes the spans. With this feature, every builder has it.
    pub(crate) fn with_spans(self) -> Self {
        self.install(Part::Spans, || {
            change_observers(|all| all.push(Rc::new(Spans::default())));
            Ok(())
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

impl LoopObserver for Spans {
    /// A program often sets its subscriber from inside the loop, and the loop should send no events
    /// while nobody wants spans. This is asked between turns, where no machine is running, so any
    /// search counts as one that has machines.
    fn is_enabled(&self) -> bool {
        tracing::span_enabled!(target: TARGET, Level::TRACE)
            || (tracing::span_enabled!(target: TARGET, Level::ERROR) && view(|it| it.is_searched()))
            || !self.entered.borrow().is_empty()
    }

    fn notice(&self, view: View<'_>, event: Event<'_>) {
        let dialogs = view.status().dialogs;
        let [turn, run] = [false, true].map(|is_run| Depth { dialogs, is_run });
        match event {
            // It is not a turn, and tokio's tasks have spans of their own.
            Event::MacrotaskStarted(Macrotask::Guest(_)) => {}
            Event::MacrotaskStarted(macrotask) => {
                let (number, kind) = (view.status().turns, Kind::of_macrotask(view, macrotask));
                self.enter(
                    turn,
                    || trace_span!(target: TARGET, "turn", number, kind = kind.name(), ended = Empty),
                );
                let origin = view.origin_of_macrotask(macrotask);
                self.enter_run(run, origin, view.inherited(macrotask));
            }
            Event::MicrotaskStarted(microtask) => {
                let origin = view.origin_of_microtask(microtask);
                self.enter_run(run, origin, AsyncContext::current().get().cloned());
            }
            Event::MacrotaskFinished | Event::MicrotaskFinished => self.exit(run),
            Event::TurnFinished | Event::Leaving => self.exit(turn),
            Event::Marked(text) => tracing::trace!(target: TARGET, mark = text),
            _ => {}
        }
    }
}

/// A subscriber is user code, so it is called with nothing borrowed.
impl Spans {
    fn enter(&self, depth: Depth, make: impl FnOnce() -> Span) {
        self.exit(depth);
        self.push(depth, make());
    }

    fn enter_run(&self, depth: Depth, origin: Option<Origin>, machine: Option<MachineName>) {
        self.exit(depth);
        if let Some(machine) = machine {
            self.push(depth, span_of_machine(&machine));
        }
        self.push(depth, span_of(origin));
    }

    fn push(&self, depth: Depth, span: Span) {
        let span = span.entered();
        self.entered.borrow_mut().push((depth, span));
    }

    /// A span that the program made meanwhile keeps these as its parents, and `tracing` cannot give
    /// it others. So each says that it has ended, and a later line does not pass for one of theirs.
    fn exit(&self, from: Depth) {
        let innermost = || self.entered.borrow_mut().pop_if(|it| it.0 >= from);
        while let Some((_, span)) = innermost() {
            span.record("ended", true);
        }
    }
}

/// It has the highest level, so that a line of any level is inside it.
fn span_of_machine(MachineName(name): &MachineName) -> Span {
    let elapsed = || {
        let nanos = timers::nanos_between(timers::virtual_start()?, timers::virtual_now()?);
        Some(debug(Duration::from_nanos(nanos)))
    };
    error_span!(target: TARGET, "machine", name = &**name, at = elapsed(), ended = Empty)
}

fn span_of(origin: Option<Origin>) -> Span {
    match origin {
        Some(Origin::Task(task)) => {
            let (name, location) = (task.name(), display(task.location()));
            trace_span!(target: TARGET, "task", name, location, ended = Empty)
        }
        Some(Origin::Callback(location)) => {
            trace_span!(target: TARGET, "callback", %location, ended = Empty)
        }
        _ => Span::none(),
    }
}
