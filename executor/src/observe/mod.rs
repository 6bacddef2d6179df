//! The seam through which the loop is watched. An observer gets a [`View`], and so can only read.

mod task_view;
mod via;
mod view;

use std::any::Any;
use std::rc::Rc;
use std::task::Waker;

pub(crate) use task_view::TaskView;
#[cfg_attr(loom, expect(unused_imports))]
pub(crate) use via::macrotasks_via;
pub(crate) use via::{waker_via, with_waker_via};
pub(crate) use view::{View, view};

use crate::platform::catch;
use crate::report::{Origin, Via};
use crate::scheduler::{self, Event, Loop, Observers};

/// Removing one changes nothing but its output. (`microtick::Observer` is the browser's.)
pub(crate) trait LoopObserver {
    /// Gets every event while this observer or any other is enabled.
    fn notice(&self, view: View<'_>, event: Event<'_>);

    /// Asked before each turn.
    fn is_enabled(&self) -> bool {
        true
    }

    /// The running code stores its waker to wait for `via`. The result is woken just before that.
    fn notice_wait(&self, _via: Via) -> Option<Waker> {
        None
    }
}

/// Replaced as a whole, so that an observer may come or go while an event is being sent.
struct List(Vec<Rc<dyn LoopObserver>>);

impl List {
    fn of(state: &Loop) -> Option<Rc<Self>> {
        (state.seams().observers.get()? as Rc<dyn Any>)
            .downcast()
            .ok()
    }
}

impl Observers for List {
    fn notice(&self, state: &Loop, event: Event<'_>) {
        for observer in &self.0 {
            // A `tracing` subscriber is the user's code, and may panic.
            state
                .reporter()
                .call(Origin::Foreign, || observer.notice(View::of(state), event));
        }
    }

    fn is_any_enabled(&self) -> bool {
        // The panic hook has shown a subscriber's panic, and the turn must go on.
        catch(|| self.0.iter().any(|it| it.is_enabled())).unwrap_or(false)
    }
}

/// Adds observers to this thread's loop, or removes them.
pub(crate) fn change_observers(change: impl FnOnce(&mut Vec<Rc<dyn LoopObserver>>)) {
    scheduler::with(|state| {
        let mut all = List::of(state)
            .map(|list| list.0.clone())
            .unwrap_or_default();
        change(&mut all);
        let _replaced = state
            .seams()
            .observers
            .replace((!all.is_empty()).then(|| Rc::new(List(all)) as _));
        state.seams().refresh();
    });
}

/// Whether any observer of this thread's loop is enabled.
#[inline]
pub(crate) fn is_observed() -> bool {
    scheduler::with(|state| state.seams().is_observed())
}

/// Shows `text` to the observers of this thread's loop.
pub(crate) fn mark(text: &str) {
    scheduler::with(|state| state.announce(|| Event::Marked(text)));
}
