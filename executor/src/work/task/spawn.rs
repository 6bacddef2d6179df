//! Starting tasks.

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use futures_task::{FutureObj, LocalFutureObj, LocalSpawn, Spawn, SpawnError};

use super::JoinHandle;
use crate::scheduler::{self, Loop};
use crate::task::{Label, TaskInfo, cell};

/// Starts a task, at the back of the microtask queue.
///
/// The future need not be `Send`. Dropping the handle lets the task run on.
///
/// ```
/// let answer = microtick::block_on(async { microtick::spawn(async { 6 * 7 }).await });
/// assert_eq!(answer.unwrap(), 42);
/// ```
///
/// # Panics
///
/// If this thread has no event loop.
#[inline]
#[track_caller]
pub fn spawn<F: IntoFuture + 'static>(future: F) -> JoinHandle<F::Output> {
    scheduler::require_loop("`spawn`");
    JoinHandle::start(cell::new(future.into_future(), Location::caller()))
}

/// As [`spawn`], with a name for diagnostics, task dumps and traces to show.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn spawn_named<F: IntoFuture + 'static>(
    name: impl Into<Arc<str>>,
    future: F,
) -> JoinHandle<F::Output> {
    let info = TaskInfo::new(Some(name.into()), Location::caller());
    scheduler::require_loop("`spawn_named`");
    JoinHandle::start(cell::new(future.into_future(), info))
}

/// As [`spawn`], for work that must not be cut off, such as a save.
///
/// Dropping the loop first runs it until every such task has ended, for at most the
/// [grace period](crate::Builder::grace_period). Other tasks, timers and I/O run meanwhile too. One
/// that is then still unfinished is dropped, and reported as
/// [`Diagnostic::GracePeriodExpired`](crate::Diagnostic::GracePeriodExpired).
///
/// ```
/// use std::{cell::Cell, rc::Rc, time::Duration};
///
/// let is_saved = Rc::new(Cell::new(false));
/// let flag = is_saved.clone();
/// microtick::block_on(async {
///     microtick::spawn_keepalive(async move {
///         microtick::time::sleep(Duration::from_millis(1)).await;
///         flag.set(true);
///     });
/// });
/// assert!(is_saved.get());
/// ```
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn spawn_keepalive<F: IntoFuture + 'static>(future: F) -> JoinHandle<F::Output> {
    scheduler::require_loop("`spawn_keepalive`");
    let outcome = cell::new(future.into_future(), Location::caller());
    scheduler::with(|state| state.keep_alive_for(outcome.task().clone()));
    JoinHandle::start(outcome)
}

/// Starts a task on a thread that is known to have a loop.
#[inline]
pub(crate) fn spawn_at<F: Future + 'static>(future: F, label: impl Label) -> JoinHandle<F::Output> {
    JoinHandle::start(cell::new(future, label))
}

/// Spawns on this thread's loop, for code that takes futures' [`Spawn`] or [`LocalSpawn`].
///
/// With no loop, spawning fails with [`SpawnError::shutdown`]. From other threads, use
/// [`Handle`](crate::Handle), which is `Spawn` too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spawner(PhantomData<*const ()>);

impl Spawner {
    /// A spawner for whichever loop this thread has when it is used.
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

impl LocalSpawn for Spawner {
    #[track_caller]
    fn spawn_local_obj(&self, future: LocalFutureObj<'static, ()>) -> Result<(), SpawnError> {
        self.status_local()?;
        spawn(future);
        Ok(())
    }

    fn status_local(&self) -> Result<(), SpawnError> {
        (scheduler::with(Loop::exists).then_some(())).ok_or_else(SpawnError::shutdown)
    }
}

impl Spawn for Spawner {
    #[track_caller]
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), SpawnError> {
        self.spawn_local_obj(future.into())
    }

    fn status(&self) -> Result<(), SpawnError> {
        self.status_local()
    }
}
