//! What tokio keeps in thread-locals: the current runtime, and the budget of a poll.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{self, Waker};
use std::{future, io, mem};

use tokio::runtime::{self, Handle, Runtime};

use crate::support::OnDrop;

pub(super) struct Context {
    handle: Handle,
    /// A runtime with no driver and no task, whose `block_on` goes round each poll.
    ///
    /// `Handle::block_on` would give a budget too. But it allows `block_in_place`, and wakes a task
    /// that yields at once, like any other wake. The guest's own runtime may be on another thread.
    wrapper: Option<Runtime>,
    /// Holds the guard that keeps the handle entered. That borrows the handle, which a future may do.
    _entered: Pin<Box<dyn Future<Output = ()>>>,
    /// Not once the thread is ending, and has destroyed tokio's thread-locals.
    is_usable: Cell<bool>,
}

impl Context {
    /// Makes `handle` this thread's current one until the result is dropped.
    pub(super) fn enter(handle: &Handle) -> io::Result<Self> {
        let wrapper = runtime::Builder::new_current_thread().build()?;
        let owned = handle.clone();
        let mut entered = Box::pin(async move {
            let mut guard = Some(owned.enter());
            // Dropping the guard panics unless its runtime is the current one.
            let _on_drop = OnDrop(|| {
                if !Handle::try_current().is_ok_and(|current| current.id() == owned.id()) {
                    mem::forget(guard.take());
                }
            });
            future::pending().await
        });
        _ = (entered.as_mut()).poll(&mut task::Context::from_waker(Waker::noop()));
        Ok(Self {
            handle: handle.clone(),
            wrapper: Some(wrapper),
            _entered: entered,
            is_usable: Cell::new(true),
        })
    }

    /// Call it whenever the loop starts to run.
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
    pub(super) fn poll_with_budget(&self, poll: impl FnOnce()) {
        match self.wrapper.as_ref().filter(|_| self.is_usable()) {
            Some(wrapper) => wrapper.block_on(async { self.with_handle(poll) }),
            None => poll(),
        }
    }

    /// Whether the loop's code has spawned or woken a task of tokio's that has not run since.
    pub(super) fn has_woken_tasks(&self) -> bool {
        self.handle.metrics().global_queue_depth() > 0
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A plain drop panics inside another runtime.
        if let Some(wrapper) = self.wrapper.take() {
            wrapper.shutdown_background();
        }
    }
}
