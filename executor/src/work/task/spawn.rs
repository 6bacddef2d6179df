//! Starting tasks.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use futures_task::{FutureObj, LocalFutureObj, LocalSpawn, Spawn, SpawnError};

use super::JoinHandle;
use crate::platform::ExitReport;
use crate::scheduler;
use crate::support::Guarded;
use crate::task::cell;
use crate::work::keepalive::keep_alive_for;
use crate::work::{outside_scope, require_loop};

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
    require_loop("`spawn`");
    JoinHandle::start(cell::new(future.into_future(), Location::caller(), []))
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
    let name = [name.into()];
    require_loop("`spawn_named`");
    JoinHandle::start(cell::new(future.into_future(), Location::caller(), name))
}

/// As [`spawn`], for work that must not be cut off, such as a save.
///
/// Dropping the loop first runs it until every such task has ended. Other tasks, timers, frames and
/// I/O run meanwhile too. Only a [grace period](crate::Builder::grace_period) limits that wait.
/// The task, and what it starts, belong to no [`cancel_scope`](crate::cancel_scope) round the call.
///
/// `process::exit` drops no loop, and so cuts the task off. It then names it, and its status is
/// not 0.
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
    require_loop("`spawn_keepalive`");
    let location = Location::caller();
    let task = Guarded {
        future: future.into_future(),
        guard: ExitReport::new(CutOffByExit(location), true),
    };
    let task = cell::new(task, location, []);
    let handle = outside_scope(|| JoinHandle::start(task));
    keep_alive_for(handle.abort_handle());
    handle
}

struct CutOffByExit(&'static Location<'static>);

impl fmt::Display for CutOffByExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the task spawned at {} is a keep-alive task, but the process exits before its loop has \
             ended. Return from `main` instead of calling `process::exit`, and join a loop's thread",
            self.0
        )
    }
}

/// Starts a task on a thread that is known to have a loop.
#[inline]
pub(crate) fn spawn_at<F: Future + 'static>(
    future: F,
    location: &'static Location<'static>,
) -> JoinHandle<F::Output> {
    JoinHandle::start(cell::new(future, location, []))
}

#[cfg(all(feature = "sim", not(loom)))]
pub(crate) fn spawn_named_at(
    name: &str,
    future: impl Future + 'static,
    location: &'static Location<'static>,
) {
    JoinHandle::start(cell::new(future, location, [name.into()]));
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
        scheduler::exists()
            .then_some(())
            .ok_or_else(SpawnError::shutdown)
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
