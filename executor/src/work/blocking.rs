//! Running blocking work on other threads.

use std::io;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Acquire;

use super::job::Job;
use super::{JoinHandle, spawn_at};
use crate::platform::{self, AtExit};
use crate::scheduler::{self, Via};

/// Runs `job` on a pool of at most 512 threads. Its end is a macrotask.
///
/// The handle is that of a task which waits for the job. Aborting it, or dropping the loop, keeps a
/// job that has not begun from running, but cannot stop one that has: for that, use
/// [`spawn_blocking_with`]. While a job is out, `run` does not return and a virtual clock does not
/// jump.
///
/// Dropping the loop does not wait for a job that has begun. The process's exit does, for at most
/// the loop's [grace period](crate::Builder::grace_period).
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
    scheduler::require_loop("`spawn_blocking`");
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
    scheduler::require_loop("`spawn_blocking_with`");
    let location = Location::caller();
    let job = Job::start(location, AtExit::FinishIfBegun, job).map(|job| job.via(Via::Job));
    let wait = async move { job.unwrap_or_else(|error| panic!("{error}")).await };
    spawn_at(wait, location)
}

/// Tells a job of [`spawn_blocking_with`] that its result is no longer wanted.
///
/// A clone shares the flag, for threads that the job starts.
#[derive(Clone, Debug)]
pub struct Cancelled(pub(super) Arc<AtomicBool>);

impl Cancelled {
    /// Whether the job's task was aborted, its loop was dropped, or the process is exiting.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Acquire)
    }
}

/// Resolves a name for a socket.
pub(super) fn look_up(lookup: platform::io::Lookup) -> platform::io::PendingLookup {
    let start = || Job::start(Location::caller(), AtExit::Abandon, |_| lookup());
    Box::pin(async { start()?.via(Via::Lookup).await })
}

/// Runs an operation that can fail anyway, and so can fail for want of a loop or a thread too.
#[cfg_attr(loom, expect(dead_code, reason = "a model has no files"))]
pub(crate) async fn run_io<T: Send + 'static>(
    location: &'static Location<'static>,
    at_exit: AtExit,
    operation: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    Job::start(location, at_exit, |_| operation())?.await
}
