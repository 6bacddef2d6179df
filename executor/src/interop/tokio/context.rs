//! What tokio keeps in thread-locals: the current runtime, and the budget of a poll.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{self, Poll, Wake, Waker};

use tokio::runtime::{self, Handle, Runtime, RuntimeMetrics};
use tokio::task::JoinHandle;

use super::budget::Budget;
use super::entered::{Entered, explain_held_guard};

/// How many polls tokio makes between two looks. It is tokio's default.
pub(super) const BATCH: u32 = 61;

pub(super) struct Context {
    pub(super) handle: Handle,
    metrics: RuntimeMetrics,
    pub(super) budget: Budget,
    /// A runtime with no driver and no task, whose `block_on` goes round each poll that is made
    /// outside the guest's: beside the helper thread, or as a dialog opens.
    ///
    /// `Handle::block_on` would give a budget too. But it allows `block_in_place`, and wakes a task
    /// that yields at once, like any other wake. The guest's own runtime may be on another thread.
    wrapper: Option<Runtime>,
    /// Each probe that is among tokio's tasks has a clone.
    probes: Arc<()>,
    _entered: Entered,
    /// Not once the thread is ending, and has destroyed tokio's thread-locals.
    is_usable: Cell<bool>,
}

impl Context {
    /// Makes `handle` this thread's current one until the result is dropped.
    pub(super) fn enter(handle: &Handle) -> io::Result<Self> {
        let wrapper = runtime::Builder::new_current_thread().build()?;
        let budget = check_wake_of_yield(|waker| {
            wrapper.block_on(async {
                _ = pin!(tokio::task::yield_now()).poll(&mut task::Context::from_waker(waker));
                Budget::new()
            })
        })?;
        Ok(Self {
            handle: handle.clone(),
            metrics: handle.metrics(),
            budget,
            wrapper: Some(wrapper),
            probes: Arc::new(()),
            _entered: Entered::new(handle),
            is_usable: Cell::new(true),
        })
    }

    /// Finds out whether tokio's thread-locals are still there.
    pub(super) fn check(&self) {
        let is_destroyed = Handle::try_current().is_err_and(|e| e.is_thread_local_destroyed());
        self.is_usable.set(!is_destroyed);
    }

    pub(super) fn is_usable(&self) -> bool {
        self.is_usable.get()
    }

    /// The program may have entered another runtime's handle since.
    pub(super) fn with_handle(&self, f: impl FnOnce()) {
        let _guard = self.is_usable().then(|| self.handle.enter());
        f();
    }

    /// Calls `poll` as tokio would. After it, and before this returns, tokio wakes what yielded.
    pub(super) fn poll_outside(&self, poll: impl FnOnce()) {
        self.check();
        match self.wrapper.as_ref().filter(|_| self.is_usable()) {
            Some(wrapper) => block_on(wrapper, async { self.with_handle(poll) }),
            None => poll(),
        }
    }

    #[inline]
    pub(super) fn live_tasks(&self) -> usize {
        let alive = self.metrics.num_alive_tasks();
        alive.saturating_sub(Arc::strong_count(&self.probes) - 1)
    }

    /// tokio does not say whether a task is ready. This one needs every poll of a batch, so it ends
    /// in the next one only if no other is.
    pub(super) fn spawn_probe(&self) -> JoinHandle<()> {
        let (probe, mut polls) = (self.probes.clone(), 0);
        self.handle.spawn(poll_fn(move |cx| {
            let _held = &probe;
            polls += 1;
            if polls == BATCH {
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        }))
    }
}

pub(super) fn block_on<F: Future>(runtime: &Runtime, future: F) -> F::Output {
    explain_held_guard(|| runtime.block_on(future))
}

/// `yield_and_return` polls a yield with the waker, in a `block_on` that then returns. If that
/// forgot the waker, a task that yields would never be polled again.
fn check_wake_of_yield<T>(yield_and_return: impl FnOnce(&Waker) -> T) -> io::Result<T> {
    struct Flag(AtomicBool);
    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Relaxed);
        }
    }
    let is_woken = Arc::new(Flag(AtomicBool::new(false)));
    let result = yield_and_return(&is_woken.clone().into());
    if is_woken.0.load(Relaxed) {
        return Ok(result);
    }
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "this version of tokio does not wake a future that has yielded before `block_on` returns, so \
         tasks would hang on the loop: pin one that does, with `cargo update tokio --precise 1.55.0`",
    ))
}

impl Drop for Context {
    fn drop(&mut self) {
        // A plain drop panics inside another runtime.
        if let Some(wrapper) = self.wrapper.take() {
            wrapper.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tokio_that_forgets_a_yield_is_refused_with_the_remedy() {
        let error = check_wake_of_yield(|waker| drop(waker.clone())).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::Unsupported);
        assert!(error.to_string().contains("cargo update tokio"), "{error}");
        check_wake_of_yield(Waker::wake_by_ref).unwrap();
    }
}
