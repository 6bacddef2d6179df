//! What a promise's clones share, and the one right to settle it.
//!
//! ```text
//!            ┌─ Settler::settle ─▶ settled     handlers are queued, awaits are woken
//! pending ───┤
//!            └─ Settler::drop ───▶ abandoned   handlers are dropped, awaits are woken to report it
//! ```
//!
//! A waiting handler owns the node that holds it. Both arrows empty the node, which ends that cycle.

use std::cell::{Cell, OnceCell, RefCell};
use std::panic::Location;
use std::rc::Rc;
use std::task::Waker;

use microtick_common::Serial;

use super::adoption::Adoption;
use super::cycle::{Edge, Vertex};
use crate::report::Diagnostic;
use crate::scheduler::{self, Loop, MicrotaskQueue};
use crate::support::{Callback, List};
use crate::work::{drop_iteratively, keep_in_scope, require_loop};

pub(super) enum Reaction<T, E> {
    /// A handler, and the promise that it is to settle.
    Handler(Callback, Edge),
    Adopt(Adoption<T, E>),
    Await(Waker),
}

pub(super) struct Node<T, E> {
    /// Never changes once set, so it is cloned under no borrow.
    pub(super) outcome: OnceCell<Result<T, E>>,
    pub(super) reactions: RefCell<List<Reaction<T, E>>>,
    /// What it waits for, if that is other promises.
    pub(super) sources: RefCell<Vec<Edge>>,
    pub(super) location: &'static Location<'static>,
    /// When the latest handler was left to wait.
    pub(super) handled_since: Cell<Option<Serial>>,
    /// Whether a handler or an await has been promised the outcome.
    pub(super) is_observed: Cell<bool>,
    pub(super) is_abandoned: Cell<bool>,
    pub(super) has_reported_abandonment: Cell<bool>,
}

impl<T: Clone + 'static, E: Clone + 'static> Node<T, E> {
    /// Has a microtask call `f` with the outcome, to settle `dependent`. One that has to wait gets a
    /// place in the list.
    #[track_caller]
    pub(super) fn react(
        self: &Rc<Self>,
        dependent: Edge,
        f: impl FnOnce(Result<T, E>) + 'static,
    ) -> Option<Serial> {
        if self.outcome.get().is_some() {
            require_loop("adding a handler to a settled `Promise`");
        }
        self.is_observed.set(true);
        let (node, location) = (self.clone(), Location::caller());
        let handler = Callback::new(location, move || f(node.into_outcome()));
        if self.is_pending() {
            let keep = |handler| self.add_reaction(Reaction::Handler(handler, dependent));
            let take_back = |place| {
                let node = Rc::downgrade(self);
                move || match node.upgrade()?.reactions.borrow_mut().remove(place)? {
                    Reaction::Handler(handler, _) => Some(handler),
                    Reaction::Adopt(_) | Reaction::Await(_) => None,
                }
            };
            return Some(keep_in_scope(handler, keep, take_back));
        } else if self.is_abandoned.get() {
            drop_iteratively(location, handler);
        } else {
            scheduler::with(|state| queue_handler(state, handler));
        }
        None
    }

    /// The last owner takes the outcome itself, so a value passes down a chain without a clone.
    pub(super) fn into_outcome(self: Rc<Self>) -> Result<T, E> {
        let outcome = match Rc::try_unwrap(self) {
            Ok(node) => node.outcome.into_inner(),
            Err(node) => node.outcome.get().cloned(),
        };
        outcome.expect("the promise has settled")
    }
}

impl<T: 'static, E: 'static> Node<T, E> {
    pub(super) fn edge(self: &Rc<Self>) -> Edge {
        Rc::downgrade(self) as _
    }
}

impl<T, E> Node<T, E> {
    pub(super) fn is_pending(&self) -> bool {
        self.outcome.get().is_none() && !self.is_abandoned.get()
    }

    /// Leaves a handler or an adoption to wait for the outcome.
    pub(super) fn add_reaction(&self, reaction: Reaction<T, E>) -> Serial {
        let place = self.reactions.borrow_mut().push(reaction);
        self.handled_since.set(Some(place));
        place
    }

    pub(super) fn withdraw(&self, place: Serial) {
        let _dropped_outside_the_borrow = self.reactions.borrow_mut().remove(place);
    }

    /// Wakes each await and gives each handler to `send`, in the order they came.
    fn release_reactions(self: &Rc<Self>, state: &Loop, send: fn(&Loop, Callback)) {
        self.sources.take();
        for reaction in self.reactions.take().into_values() {
            match reaction {
                Reaction::Handler(handler, _) => send(state, handler),
                Reaction::Adopt(adoption) => (adoption.release)(adoption, self),
                Reaction::Await(waker) => state.wake_foreign(waker),
            }
        }
    }
}

impl<T: 'static, E: 'static> Vertex for Node<T, E> {
    fn sources(&self) -> Vec<Edge> {
        self.sources.borrow().clone()
    }

    fn dependents(&self) -> Vec<Edge> {
        let reactions = self.reactions.borrow();
        let edges = reactions
            .after(None)
            .filter_map(|(_, reaction)| match reaction {
                Reaction::Handler(_, dependent) => Some(dependent.clone()),
                Reaction::Adopt(adoption) => Some(adoption.settler.0.edge()),
                Reaction::Await(_) => None,
            });
        edges.collect()
    }
}

/// Settles one promise, or abandons it by being dropped.
pub(super) struct Settler<T, E>(pub(super) Rc<Node<T, E>>);

impl<T: 'static, E: 'static> Settler<T, E> {
    #[track_caller]
    pub(super) fn new() -> Self {
        Self(Rc::new(Node {
            outcome: OnceCell::new(),
            reactions: RefCell::default(),
            sources: RefCell::default(),
            location: Location::caller(),
            handled_since: Cell::new(None),
            is_observed: Cell::new(false),
            is_abandoned: Cell::new(false),
            has_reported_abandonment: Cell::new(false),
        }))
    }

    pub(super) fn settle(self, outcome: Result<T, E>) {
        let node = &self.0;
        let is_rejected = node.outcome.get_or_init(|| outcome).is_err();
        if node.reactions.borrow().len() > 0 {
            node.is_observed.set(true);
        }
        scheduler::with(|state| {
            if !scheduler::exists() {
                return node.release_reactions(state, drop_handler);
            }
            node.release_reactions(state, queue_handler);
            if is_rejected && !node.is_observed.get() {
                report_unless_observed(state, node.clone());
            }
        });
    }
}

fn queue_handler(state: &Loop, handler: Callback) {
    state.queue_microtask(MicrotaskQueue::Main, handler);
}

fn drop_handler(_: &Loop, handler: Callback) {
    drop_iteratively(handler.location, handler);
}

fn report_unless_observed<T: 'static, E: 'static>(state: &Loop, node: Rc<Node<T, E>>) {
    let location = node.location;
    let report = Callback::new(location, move || {
        if !node.is_observed.get() {
            scheduler::with(|state| {
                state
                    .reporter()
                    .report(Diagnostic::UnobservedRejection { location })
            });
        }
    });
    state.queue_microtask(MicrotaskQueue::CheckpointEnd, report.without_context());
}

impl<T, E> Drop for Settler<T, E> {
    fn drop(&mut self) {
        let node = &self.0;
        if node.outcome.get().is_none() {
            node.is_abandoned.set(true);
            scheduler::with(|state| node.release_reactions(state, drop_handler));
        }
    }
}
