//! One promise settling as another does: what `and_then` does with the promise that it is given.

use std::cell::Cell;
use std::panic::Location;
use std::rc::Rc;

use microtick_common::{AsyncContext, Membership};

use super::node::{Node, Reaction, Settler};
use super::{cycle, queue_step};
use crate::report::Diagnostic;
use crate::scheduler;
use crate::support::Callback;
use crate::work::{drop_iteratively, join_scope};

/// A promise that waits for the one which holds this.
pub(super) struct Adoption<T, E> {
    pub(super) settler: Settler<T, E>,
    /// How many promises between the two were left out. Each still takes its microtask.
    skipped: u64,
    location: &'static Location<'static>,
    /// Its place in a cancel scope, for as long as it waits.
    membership: Option<Rc<Cell<Option<Membership>>>>,
    /// [`Self::release`], which needs bounds that a `Drop` cannot have.
    pub(super) release: fn(Self, &Rc<Node<T, E>>),
}

impl<T: Clone + 'static, E: Clone + 'static> Adoption<T, E> {
    pub(super) fn begin(
        location: &'static Location<'static>,
        settler: Settler<T, E>,
        adopted: &Rc<Node<T, E>>,
    ) {
        adopted.is_observed.set(true);
        let adoption = Self {
            settler,
            skipped: 0,
            location,
            membership: None,
            release: Self::release,
        };
        if !adopted.is_pending() {
            return adoption.release(adopted);
        }
        let adoption = adoption.skip_if_unreachable();
        let (waiter, source) = (adoption.settler.0.edge(), adopted.edge());
        if cycle::waits_for(source.clone(), waiter.clone()) {
            scheduler::with(|state| {
                state
                    .reporter()
                    .report(Diagnostic::PromiseCycle { location })
            });
            // Another input of a combinator may yet end the wait.
            if cycle::waits_only_for(source.clone(), &waiter) || !adopted.is_pending() {
                return adoption.release(adopted);
            }
        }
        adoption.settler.0.sources.replace(vec![source]);
        adoption.wait_for(adopted);
    }

    /// The end of the running code's scope abandons this promise, as it would a handler's.
    fn wait_for(mut self, adopted: &Rc<Node<T, E>>) {
        self.membership = AsyncContext::current().scope().map(|_| Rc::default());
        let (membership, location) = (self.membership.clone(), self.location);
        let (place, node) = (
            adopted.add_reaction(Reaction::Adopt(self)),
            Rc::downgrade(adopted),
        );
        if let Some(membership) = membership {
            membership.set(join_scope(move || {
                let adoption = node.upgrade()?.reactions.borrow_mut().remove(place)?;
                Some(Callback::new(location, || drop(adoption)))
            }));
        }
    }

    /// A loop whose `and_then` returns its next round makes a chain of promises that only pass the
    /// outcome on. Nobody can reach those, so the first adopts the last directly.
    fn skip_if_unreachable(self) -> Self {
        let node = &self.settler.0;
        // Its handles, handlers and awaits would each own it, as the settler does.
        if Rc::strong_count(node) > 1 || node.reactions.borrow().len() != 1 {
            return self;
        }
        let Some(Reaction::Adopt(mut outer)) = node.reactions.take().into_values().next() else {
            unreachable!("every other reaction owns its promise");
        };
        outer.skipped += 1 + self.skipped;
        outer
    }

    /// Passes on the outcome of `adopted`. If it has none, this promise is abandoned too.
    fn release(self, adopted: &Rc<Node<T, E>>) {
        if adopted.outcome.get().is_none() || !scheduler::exists() {
            return drop_iteratively(self.location, self);
        }
        self.queue(adopted.clone());
    }

    fn queue(mut self, adopted: Rc<Node<T, E>>) {
        queue_step(self.location, move || match self.skipped.checked_sub(1) {
            None => self.settler.settle(adopted.into_outcome()),
            Some(skipped) => {
                self.skipped = skipped;
                self.queue(adopted);
            }
        });
    }
}
