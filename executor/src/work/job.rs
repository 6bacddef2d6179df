//! Work that a loop waits for, and that another thread does. Its end is a macrotask.

use std::panic::{self, Location};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Release;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use super::{Cancelled, Handle, UncollectedPanic};
use crate::platform::{self, AtExit, JobInfo};
use crate::platform::{Payload, catch};
use crate::remote::Post;
use crate::scheduler::{self, Via, with_waker_via};
use crate::support::oneshot;

type Outcome<T> = Result<T, UncollectedPanic>;

/// A future that gives a job's result, or resumes its panic. Dropping it cancels the job.
///
/// It may outlive its loop, and then gets the result with no macrotask.
pub(crate) struct Job<T> {
    outcome: oneshot::Receiver<Outcome<T>>,
    /// Taken when the job has ended, after which there is nothing to cancel.
    is_cancelled: Option<Arc<AtomicBool>>,
    via: Via,
}

impl<T: Send + 'static> Job<T> {
    /// Gives `work` to the pool. Every blocking job starts here, those of files included.
    pub(crate) fn start(
        location: &'static Location<'static>,
        at_exit: AtExit,
        work: impl FnOnce(&Cancelled) -> T + Send + 'static,
    ) -> io::Result<Self> {
        let info = job_info(location, at_exit)?;
        let (end, mut job) = Self::elsewhere(location)?;
        job.is_cancelled = Some(info.is_cancelled.clone());
        let cancelled = Cancelled(info.is_cancelled.clone());
        // A job that a simulation keeps back stands for one that has begun, and is slow.
        let may_be_skipped = at_exit != AtExit::Finish && !is_simulated();
        give_to_pool(info, move || {
            if may_be_skipped && cancelled.is_cancelled() {
                // What the closure owns is dropped before the job is over.
                if let Err(payload) = catch(|| drop(work)) {
                    end.fail(payload);
                }
                return;
            }
            match catch(|| work(&cancelled)) {
                Ok(result) => end.finish(result),
                Err(payload) => end.fail(payload),
            }
        })?;
        Ok(job)
    }

    /// A job that takes no thread of its own: whoever holds its end finishes it.
    pub(crate) fn elsewhere(location: &'static Location<'static>) -> io::Result<(JobEnd<T>, Self)> {
        require_loop()?;
        let (sender, outcome) = oneshot::channel();
        let end = JobEnd {
            handle: Handle::current(),
            number: scheduler::with(|state| state.add_blocking_job(location)),
            location,
            sender: Some(sender),
            outcome: None,
        };
        let job = Self {
            outcome,
            is_cancelled: None,
            via: Via::File,
        };
        Ok((end, job))
    }

    /// Says what it is in recordings, if not a file's operation.
    pub(crate) fn via(mut self, via: Via) -> Self {
        self.via = via;
        self
    }
}

/// Whether this thread's loop is under `Explorer::simulate`.
#[inline]
pub(crate) fn is_simulated() -> bool {
    #[cfg(all(feature = "sim", not(loom)))]
    return microtick_io::sim::is_on();
    #[cfg(not(all(feature = "sim", not(loom))))]
    false
}

/// Fails in a simulation, for `what` needs the real system.
#[cfg(not(loom))]
pub(crate) fn forbid_simulation(what: &str) -> io::Result<()> {
    if !is_simulated() {
        return Ok(());
    }
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        format!(
            "{what} cannot be simulated: put a stand-in in its place, or test it without `simulate`"
        ),
    ))
}

/// Tells a simulation that the next job waits for the earlier ones that `lead`, so that it does not
/// start that one first.
#[cfg(all(feature = "sim", not(loom)))]
pub(crate) fn order_next_job(leads: bool) {
    if let Some(chooser) = scheduler::with(scheduler::Loop::chooser) {
        chooser.jobs().inspect(|keeper| keeper.order_next(leads));
    }
}

fn give_to_pool(info: JobInfo, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
    #[cfg(all(feature = "sim", not(loom)))]
    if let Some(chooser) = scheduler::with(scheduler::Loop::chooser)
        && let Some(keeper) = chooser.jobs()
    {
        let location = info.location;
        let start = Box::new(|guard| {
            platform::run_blocking(info, || {
                job();
                drop(guard);
            })
        });
        keeper.keep(scheduler::BlockingJob { location, start });
        return Ok(());
    }
    platform::run_blocking(info, job)
}

/// What the pool has to know of work that this thread's loop gives it.
pub(crate) fn job_info(
    location: &'static Location<'static>,
    at_exit: AtExit,
) -> io::Result<JobInfo> {
    require_loop()?;
    Ok(JobInfo {
        location,
        at_exit,
        grace_period: scheduler::with(|state| state.grace_period()),
        is_cancelled: Arc::default(),
    })
}

/// Fails, as a socket does, unless this thread has a loop.
pub(crate) fn require_loop() -> io::Result<()> {
    if scheduler::with(|state| state.exists()) {
        return Ok(());
    }
    Err(io::Error::other(
        "I/O needs an event loop, and this thread has none: do it inside `microtick::block_on` or \
         a GUI app's event handler, or create an `EventLoop` first",
    ))
}

impl<T> Future for Job<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let poll = |waker: &_| self.outcome.poll(&mut Context::from_waker(waker));
        // Only the process's exit keeps a job that is still awaited from running.
        let Some(outcome) = ready!(with_waker_via(self.via, cx.waker(), poll)) else {
            return Poll::Pending;
        };
        self.is_cancelled = None;
        Poll::Ready(outcome.unwrap_or_else(|panic| panic::resume_unwind(panic.collect())))
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        if let Some(is_cancelled) = &self.is_cancelled {
            is_cancelled.store(true, Release);
        }
    }
}

impl<T> fmt::Debug for Job<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}

/// The working thread's side of a job. However it is dropped, the loop hears that the job is over.
pub(crate) struct JobEnd<T: Send + 'static> {
    handle: Handle,
    number: usize,
    location: &'static Location<'static>,
    sender: Option<oneshot::Sender<Outcome<T>>>,
    outcome: Option<Outcome<T>>,
}

impl<T: Send + 'static> JobEnd<T> {
    pub(crate) fn finish(mut self, result: T) {
        self.outcome = Some(Ok(result));
    }

    fn fail(mut self, payload: Payload) {
        let panic = UncollectedPanic::new(payload, self.location, self.handle.clone());
        self.outcome = Some(Err(panic));
    }
}

impl<T: Send + 'static> Drop for JobEnd<T> {
    fn drop(&mut self) {
        if platform::hooks::must_leak_tasks() {
            return;
        }
        let delivery = Delivery(self.sender.take().zip(self.outcome.take()));
        let mut end = Post::new(self.location, || drop(delivery));
        end.job = Some(self.number);
        _ = self.handle.inbox.post_job_end(end);
    }
}

/// Sends the outcome when it is dropped: in the job's macrotask, or by a loop that has gone.
struct Delivery<T>(Option<(oneshot::Sender<Outcome<T>>, Outcome<T>)>);

impl<T> Drop for Delivery<T> {
    fn drop(&mut self) {
        if let Some((sender, outcome)) = self.0.take() {
            _ = sender.send(outcome);
        }
    }
}
