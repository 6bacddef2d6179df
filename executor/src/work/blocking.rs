//! Running blocking work on other threads.

use std::future::poll_fn;
use std::panic::{self, Location};
use std::task::Poll;

use super::{JoinHandle, spawn_at};
use crate::platform::{self, catch, io};
use crate::remote::Post;
use crate::scheduler;
use crate::support::oneshot;

/// Runs `job` on a pool of threads. Its end is a macrotask.
///
/// The handle is that of a task which waits for the job. Aborting it, or dropping the loop, keeps a
/// job that has not begun from running, but cannot stop one that has. While a job is out, `run`
/// does not return and a virtual clock does not jump.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    scheduler::require_loop("`spawn_blocking`");
    let location = Location::caller();
    spawn_at(start(location, job), location)
}

/// Resolves a name for a socket.
pub(super) fn look_up(lookup: io::Lookup) -> io::PendingLookup {
    Box::pin(async { start(Location::caller(), lookup).await })
}

/// Starts `job` now, and returns a future that gives its result or resumes its panic.
fn start<T: Send + 'static>(
    location: &'static Location<'static>,
    job: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let (sender, receiver) = oneshot::channel();
    let (number, inbox) =
        scheduler::with(|state| (state.add_blocking_job(location), state.share_inbox()));
    platform::run_blocking(move || {
        let result = catch(|| (!sender.is_closed()).then(job)).transpose();
        let mut end = Post::new(location, move || {
            // Nobody will collect it, so it is reported as this macrotask's own.
            if let Some(Err(Err(payload))) = result.map(|result| sender.send(result)) {
                panic::resume_unwind(payload);
            }
        });
        end.job = Some(number);
        _ = inbox.post_job_end(end);
    });
    poll_fn(move |cx| match receiver.poll(cx) {
        Poll::Ready(Some(Ok(output))) => Poll::Ready(output),
        Poll::Ready(Some(Err(payload))) => panic::resume_unwind(payload),
        // The end went with its loop, as the task that waits for it does.
        Poll::Ready(None) | Poll::Pending => Poll::Pending,
    })
}
