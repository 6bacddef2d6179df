//! Running blocking work on other threads.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::job::{Job, JobKind};
use super::{JoinHandle, spawn_at};
use crate::platform::{self, JobFlags};
use crate::report::Via;
use crate::scheduler;
use crate::support::{Guarded, OnDrop};
use crate::work::require_loop;

/// Runs `job` on a pool of at most 512 threads. Its end is a macrotask.
///
/// The handle is that of a task which waits for the job. Aborting it keeps a job that has not
/// begun from running, but cannot stop one that has: for that, use [`spawn_blocking_with`]. While a
/// job is out, `run` does not return and a virtual clock does not jump.
///
/// A job that was not aborted runs even if its loop is dropped, and the process's exit waits for
/// it. For one that may never end, use [`spawn_blocking_daemon`].
///
/// If the pool has no thread and cannot start one, the handle gives a panic that says so.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    require_loop("`spawn_blocking`");
    spawn_blocking_with(|_| job())
}

/// As [`spawn_blocking`], for a job that can stop early.
///
/// The flag is set when the task is dropped, which is in the checkpoint after an `abort` or with
/// the loop, and when the process exits.
///
/// ```
/// microtick::block_on(async {
///     let search = microtick::spawn_blocking_with(|cancelled| {
///         (0..u64::MAX).take_while(|_| !cancelled.is_cancelled()).find(|n| n.reverse_bits() == 1)
///     });
///     search.abort();
/// });
/// ```
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn spawn_blocking_with<T: Send + 'static>(
    job: impl FnOnce(&Cancelled) -> T + Send + 'static,
) -> JoinHandle<T> {
    require_loop("`spawn_blocking_with`");
    let location = Location::caller();
    spawn_at(start(location, JobKind::User, job), location)
}

/// As [`spawn_blocking`], for a job that may never end, such as a blocking read of a terminal.
///
/// Nothing waits for it but its handle: not the process's exit, `run`, or the virtual clock. The
/// exit ends it wherever it is.
///
/// ```
/// microtick::block_on(async {
///     microtick::spawn_blocking_daemon(|| loop { std::thread::park() });
/// });
/// ```
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn spawn_blocking_daemon<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    require_loop("`spawn_blocking_daemon`");
    let location = Location::caller();
    let future = start(location, JobKind::Daemon, |_| job());
    scheduler::with(|state| state.tasks().borrow_mut().daemons += 1);
    let guard = OnDrop(|| scheduler::with(|state| state.tasks().borrow_mut().daemons -= 1));
    spawn_at(Guarded { future, guard }, location)
}

/// Starts `job` at once, and gives the future of the task that waits for it.
fn start<T: Send + 'static>(
    location: &'static Location<'static>,
    kind: JobKind,
    job: impl FnOnce(&Cancelled) -> T + Send + 'static,
) -> impl Future<Output = T> {
    let job = super::guest::carry_into(job);
    let job = Job::start(location, kind, None, job).map(|job| job.via(Via::Job));
    async move { job.unwrap_or_else(|error| panic!("{error}")).await }
}

/// Tells a job of [`spawn_blocking_with`] that its result is no longer wanted.
///
/// A clone shares the flag, for threads that the job starts.
#[derive(Clone, Debug)]
pub struct Cancelled(pub(super) Arc<JobFlags>);

impl Cancelled {
    /// Whether the job's task was aborted, its loop was dropped, or the process is exiting.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Acquire)
    }
}

/// Resolves a name for a socket.
pub(super) fn look_up(lookup: platform::io::Lookup) -> platform::io::PendingLookup {
    let start = || Job::start(Location::caller(), JobKind::Query, None, |_| lookup());
    Box::pin(async { start()?.via(Via::Lookup).await })
}
