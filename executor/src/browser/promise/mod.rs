//! Promises, in ECMAScript's order. Each reaction is one entry of the loop's microtask queue.

mod adoption;
mod awaiting;
mod combinators;
mod cycle;
mod node;

use std::cell::Cell;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

use microtick_common::AsyncContext;

use adoption::Adoption;
pub use awaiting::PromiseFuture;
use node::{Node, Settler};

use super::require_loop_unless_gone;
use crate::scheduler::{self, MicrotaskQueue};
use crate::support::Callback;
use crate::work::{require_loop, spawn_at};

/// An outcome that may not be known yet, for any number of handlers and tasks to share.
///
/// Unlike a future, a promise settles whether or not anybody waits, and dropping it cancels nothing.
/// Handlers and awaits run as microtasks, in the order they were added, and never inside the call
/// that adds them or that settles the promise. Each gets its own clone of the outcome.
///
/// ```
/// use std::time::Duration;
/// use microtick::{Promise, time::set_timeout};
///
/// let outcome = microtick::block_on(async {
///     let (width, resolver) = Promise::<u32, String>::with_resolvers();
///     set_timeout(Duration::from_millis(1), move || resolver.resolve(21));
///     width.then(|width| width * 2).await
/// });
/// assert_eq!(outcome, Ok(42));
/// ```
///
/// # Promises that cannot settle
///
/// A promise is *abandoned* when its last [`Resolver`] is dropped unused, or when the handler or
/// task that was to settle it panics or is dropped. Its handlers are then dropped uncalled, which
/// abandons the promises made from it. An await of it stays pending, and is reported as
/// [`Diagnostic::AbandonedPromise`](crate::Diagnostic::AbandonedPromise).
///
/// An [`and_then`](Self::and_then) that makes a promise wait for itself is reported as
/// [`Diagnostic::PromiseCycle`](crate::Diagnostic::PromiseCycle).
///
/// A rejection that has no handler or await by the end of its checkpoint is reported as
/// [`Diagnostic::UnobservedRejection`](crate::Diagnostic::UnobservedRejection).
///
/// # Panics
///
/// Adding a handler to a settled promise, directly or through a combinator, panics if this thread
/// has no event loop.
pub struct Promise<T, E>(Rc<Node<T, E>>);

impl<T: 'static, E: 'static> Promise<T, E> {
    #[track_caller]
    fn pending() -> (Self, Settler<T, E>) {
        let settler = Settler::new();
        (Self(settler.0.clone()), settler)
    }
}

impl<T, E> Promise<T, E> {
    /// The outcome, if the promise has settled. It takes no microtask, and observes a rejection.
    pub fn peek(&self) -> Option<&Result<T, E>> {
        let outcome = self.0.outcome.get()?;
        self.0.is_observed.set(true);
        Some(outcome)
    }
}

impl<T: Clone + 'static, E: 'static> Promise<T, Arc<E>> {
    /// As [`spawn`](Self::spawn), for an error that is not `Clone`. The handlers share it in an
    /// `Arc`, which is an [`Error`](std::error::Error) if `E` is.
    ///
    /// ```
    /// use microtick::{Promise, block_on};
    ///
    /// block_on(async {
    ///     let text = Promise::spawn_shared(async { std::fs::read_to_string("no such file") });
    ///     assert_eq!(text.await.unwrap_err().kind(), std::io::ErrorKind::NotFound);
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn spawn_shared(future: impl Future<Output = Result<T, E>> + 'static) -> Self {
        Self::spawn(async { future.await.map_err(Arc::new) })
    }
}

impl<T: Clone + 'static, E: Clone + 'static> Promise<T, E> {
    /// A promise that is resolved already.
    #[track_caller]
    pub fn resolved(value: T) -> Self {
        Self::settled(Ok(value))
    }

    /// A promise that is rejected already.
    #[track_caller]
    pub fn rejected(error: E) -> Self {
        Self::settled(Err(error))
    }

    #[track_caller]
    fn settled(outcome: Result<T, E>) -> Self {
        let (promise, settler) = Self::pending();
        settler.settle(outcome);
        promise
    }

    /// Starts `future` as a task, and settles with its output.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn spawn(future: impl Future<Output = Result<T, E>> + 'static) -> Self {
        require_loop("`Promise::spawn`");
        let (promise, settler) = Self::pending();
        // The `async` block would have room for a bare future twice.
        let future = Box::pin(future);
        let task = async move { settler.settle(future.await) };
        spawn_at(task, Location::caller());
        promise
    }

    /// A pending promise, and the means to settle it.
    #[track_caller]
    pub fn with_resolvers() -> (Self, Resolver<T, E>) {
        let (promise, settler) = Self::pending();
        (promise, Resolver(Rc::new(Cell::new(Some(settler)))))
    }

    /// Calls `f` with the outcome, and settles as it says: JavaScript's `then` with two handlers.
    #[track_caller]
    pub fn transform<U: Clone + 'static, G: Clone + 'static>(
        &self,
        f: impl FnOnce(Result<T, E>) -> Result<U, G> + 'static,
    ) -> Promise<U, G> {
        self.derive(|outcome, settler| settler.settle(f(outcome)))
    }

    /// Calls `f` with the value, and resolves with what it returns. An error passes through.
    #[track_caller]
    pub fn then<U: Clone + 'static>(&self, f: impl FnOnce(T) -> U + 'static) -> Promise<U, E> {
        self.transform(|outcome| outcome.map(f))
    }

    /// Calls `f` with the value, and settles as the promise that it returns does. An error passes
    /// through.
    ///
    /// As in JavaScript, adopting that promise takes two more microtasks.
    #[track_caller]
    pub fn and_then<U: Clone + 'static>(
        &self,
        f: impl FnOnce(T) -> Promise<U, E> + 'static,
    ) -> Promise<U, E> {
        let location = Location::caller();
        self.derive(move |outcome, settler| match outcome.map(f) {
            Ok(Promise(adopted)) => {
                let context = AsyncContext::current();
                queue_step(location, move || {
                    let _entered = context.enter();
                    Adoption::begin(location, settler, &adopted);
                });
            }
            Err(error) => settler.settle(Err(error)),
        })
    }

    /// Calls `f` with the error, and resolves with what it returns. A value passes through.
    #[track_caller]
    pub fn catch(&self, f: impl FnOnce(E) -> T + 'static) -> Self {
        self.transform(|outcome| Ok(outcome.unwrap_or_else(f)))
    }

    /// Calls `f` whatever the outcome, which then passes through.
    ///
    /// As in JavaScript, that takes two more microtasks. If the promise is abandoned, `f` is not
    /// called.
    #[track_caller]
    pub fn finally(&self, f: impl FnOnce() + 'static) -> Self {
        let location = Location::caller();
        self.derive(move |outcome, settler| {
            f();
            let pass_on = move || settler.settle(outcome);
            queue_step(location, move || queue_step(location, pass_on));
        })
    }

    /// A promise for `handler` to settle, given the outcome of this one.
    #[track_caller]
    fn derive<U: 'static, G: 'static>(
        &self,
        handler: impl FnOnce(Result<T, E>, Settler<U, G>) + 'static,
    ) -> Promise<U, G> {
        let (derived, settler) = Promise::pending();
        let handler = |outcome| handler(outcome, settler);
        if self.0.react(derived.0.edge(), handler).is_some() {
            derived.0.sources.replace(vec![self.0.edge()]);
        }
        derived
    }
}

/// Queues a further microtask of the handler that was added at `location`.
fn queue_step(location: &'static Location<'static>, step: impl FnOnce() + 'static) {
    let step = Callback::new(location, step).without_context();
    scheduler::with(|state| state.queue_microtask(MicrotaskQueue::Main, step));
}

impl<T, E> Clone for Promise<T, E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T, E> fmt::Debug for Promise<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.0.outcome.get() {
            Some(Ok(_)) => "resolved",
            Some(Err(_)) => "rejected",
            None if self.0.is_abandoned.get() => "abandoned",
            None => "pending",
        };
        write!(f, "Promise({state}, made at {})", self.0.location)
    }
}

/// Settles a [`Promise`]. The first call on any clone wins, and later ones do nothing.
///
/// Dropping the last clone before that abandons the promise. Settling it after its loop has gone
/// is harmless: the outcome is kept, and if the thread has no new loop, the handlers that were
/// waiting are dropped uncalled.
///
/// # Panics
///
/// Settling panics if the promise has handlers and no event loop has been made to run them.
pub struct Resolver<T, E>(Rc<Cell<Option<Settler<T, E>>>>);

impl<T: 'static, E: 'static> Resolver<T, E> {
    /// Resolves the promise, which queues its handlers and wakes its awaits.
    #[track_caller]
    pub fn resolve(&self, value: T) {
        self.settle(Ok(value));
    }

    /// Rejects the promise, which queues its handlers and wakes its awaits.
    #[track_caller]
    pub fn reject(&self, error: E) {
        self.settle(Err(error));
    }

    #[track_caller]
    fn settle(&self, outcome: Result<T, E>) {
        if let Some(since) = self.promise().and_then(|it| it.0.handled_since.get()) {
            require_loop_unless_gone(since, "settling a `Promise` that has handlers");
        }
        if let Some(settler) = self.0.take() {
            settler.settle(outcome);
        }
    }
}

impl<T: 'static, E: 'static> Resolver<T, Arc<E>> {
    /// As [`reject`](Self::reject), for an error that is not `Clone`.
    #[track_caller]
    pub fn reject_shared(&self, error: E) {
        self.reject(Arc::new(error));
    }
}

impl<T, E> Resolver<T, E> {
    /// The promise, while it is pending.
    fn promise(&self) -> Option<Promise<T, E>> {
        let settler = self.0.take()?;
        let promise = Promise(settler.0.clone());
        self.0.set(Some(settler));
        Some(promise)
    }
}

impl<T, E> Clone for Resolver<T, E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T, E> fmt::Debug for Resolver<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resolver").field(&self.promise()).finish()
    }
}
