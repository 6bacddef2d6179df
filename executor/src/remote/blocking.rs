//! Running blocking work on other threads.

use std::future::poll_fn;
use std::panic::{self, Location};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Poll, Waker};

use super::mail::Post;
use crate::panics::{Payload, catch};
use crate::task::{self, JoinHandle};
use crate::{state, sys};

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
    state::require_loop("`spawn_blocking`");
    let location = Location::caller();
    task::spawn_at(start(location, job), location)
}

/// Resolves a name for a socket.
pub(crate) async fn look_up(lookup: sys::io::Lookup) -> sys::io::Addresses {
    start(Location::caller(), lookup).await
}

/// Where a job's end leaves its result. Only the loop's thread ever takes the lock.
struct Delivery<T> {
    result: Option<Result<T, Payload>>,
    waiter: Option<Waker>,
}

fn lock<T>(delivery: &Mutex<Delivery<T>>) -> MutexGuard<'_, Delivery<T>> {
    delivery.lock().expect("no user code runs under the lock")
}

/// Starts `job` now, and returns a future that gives its result or resumes its panic.
fn start<T: Send + 'static>(
    location: &'static Location<'static>,
    job: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let delivery = Arc::new(Mutex::new(Delivery {
        result: None,
        waiter: None,
    }));
    let address = Arc::downgrade(&delivery);
    let inbox = state::with(|state| {
        state.remote.jobs_out.update(|jobs| jobs + 1);
        state.share_inbox()
    });
    sys::run_blocking(move || {
        let is_wanted = address.strong_count() > 0;
        let result = catch(|| is_wanted.then(job)).transpose();
        let end = Post::new(location, move || deliver(&address, result));
        _ = inbox.post_job_end(end.into_job_end());
    });
    poll_fn(move |cx| {
        let result = lock(&delivery).result.take();
        let Some(result) = result else {
            let waiter = cx.waker().clone();
            let _replaced = lock(&delivery).waiter.replace(waiter);
            return Poll::Pending;
        };
        Poll::Ready(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

fn deliver<T>(address: &Weak<Mutex<Delivery<T>>>, result: Option<Result<T, Payload>>) {
    if let Some(delivery) = address.upgrade() {
        lock(&delivery).result = result;
        let waiter = lock(&delivery).waiter.take();
        if let Some(waiter) = waiter {
            waiter.wake();
        }
    } else if let Some(Err(payload)) = result {
        // Nobody will collect it, so it is reported as this macrotask's own.
        panic::resume_unwind(payload);
    }
}
