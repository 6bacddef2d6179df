//! Awaiting a promise.

use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use futures_core::FusedFuture;
use microtick_common::Serial;

use super::Promise;
use super::node::{Node, Reaction};
use crate::report::Diagnostic;
use crate::scheduler::{self, MicrotaskQueue};
use crate::support::Callback;

impl<T: Clone + 'static, E: Clone + 'static> IntoFuture for Promise<T, E> {
    type Output = Result<T, E>;
    type IntoFuture = PromiseFuture<T, E>;

    fn into_future(self) -> PromiseFuture<T, E> {
        PromiseFuture {
            node: Some(self.0),
            has_been_polled: false,
            place: None,
            token: None,
        }
    }
}

/// The future of awaiting a [`Promise`].
///
/// Its first poll is always pending: as in JavaScript, an `await` takes a microtask even if the
/// promise has settled. Dropping it leaves nothing behind in the promise.
#[must_use = "a future does nothing unless it is awaited"]
pub struct PromiseFuture<T, E> {
    /// `None` once it has given the outcome.
    node: Option<Rc<Node<T, E>>>,
    has_been_polled: bool,
    place: Option<Serial>,
    /// Tells the report of an abandoned promise that this await has not been dropped.
    token: Option<Rc<()>>,
}

impl<T: Clone + 'static, E: Clone + 'static> Future for PromiseFuture<T, E> {
    type Output = Result<T, E>;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        let this = self.get_mut();
        let node = this.node.take().expect(
            "a `PromiseFuture` was polled after it gave its outcome: await a clone of the promise",
        );
        let is_first_poll = !std::mem::replace(&mut this.has_been_polled, true);
        let is_settled = node.outcome.get().is_some();
        if is_settled && !is_first_poll {
            return Poll::Ready(node.into_outcome());
        }
        let node = this.node.insert(node);
        if is_settled {
            node.is_observed.set(true);
            crate::work::guest::wake_as_microtask(cx.waker());
        } else if node.is_abandoned.get() {
            report_if_still_awaited(node, this.token.get_or_insert_default());
        } else {
            wait(node, &mut this.place, cx.waker().clone());
        }
        Poll::Pending
    }
}

/// A later waker takes the place in line of the first.
fn wait<T, E>(node: &Node<T, E>, place: &mut Option<Serial>, waker: Waker) {
    let mut reaction = Reaction::Await(waker);
    let mut reactions = node.reactions.borrow_mut();
    match place.and_then(|place| reactions.get_mut(place)) {
        Some(earlier) => std::mem::swap(earlier, &mut reaction),
        None => *place = Some(reactions.push(reaction)),
    }
}

/// An await that is dropped within the checkpoint, as the loser of a `select` is, hangs nobody.
fn report_if_still_awaited<T: 'static, E: 'static>(node: &Rc<Node<T, E>>, token: &Rc<()>) {
    let (node, token, location) = (node.clone(), Rc::downgrade(token), node.location);
    let report = move || {
        if token.strong_count() > 0 && !node.has_reported_abandonment.replace(true) {
            scheduler::with(|state| {
                state
                    .reporter()
                    .report(Diagnostic::AbandonedPromise { location })
            });
        }
    };
    if !scheduler::exists() {
        return report();
    }
    let report = Callback::new(location, report).without_context();
    scheduler::with(|state| state.queue_microtask(MicrotaskQueue::CheckpointEnd, report));
}

impl<T: Clone + 'static, E: Clone + 'static> FusedFuture for PromiseFuture<T, E> {
    fn is_terminated(&self) -> bool {
        self.node.is_none()
    }
}

impl<T, E> Drop for PromiseFuture<T, E> {
    fn drop(&mut self) {
        if let (Some(node), Some(place)) = (&self.node, self.place) {
            node.withdraw(place);
        }
    }
}

impl<T, E> fmt::Debug for PromiseFuture<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PromiseFuture")
            .field(&self.node.clone().map(Promise))
            .finish()
    }
}
