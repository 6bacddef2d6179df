//! Work that a loop waits for, and that another thread does. Its end is a macrotask.

use std::panic::{self, Location};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use microtick_common::AsyncContext;

use super::gate::Gate;
use super::{Cancelled, Handle, UncollectedPanic};
use crate::observe::{view, with_waker_via};
#[cfg(not(loom))]
use crate::platform::exit_guard::{ExitGuard, Work};
use crate::platform::{self, JobFlags, JobRunner, Payload, catch};
use crate::remote::Post;
use crate::report::Via;
use crate::scheduler;
use crate::support::oneshot;

/// What keeps a job from running, and who waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JobKind {
    /// It changes nothing. It is skipped once nobody awaits it, and no exit waits for it.
    Query,
    /// It changes a file. It always runs, and the exit waits for it.
    #[cfg_attr(loom, expect(dead_code, reason = "a model has no files"))]
    Change,
    /// It runs unless its task is aborted, and the exit waits for it.
    User,
    /// It runs unless its task is aborted, and nothing but its future waits for it.
    Daemon,
}

type Outcome<T> = Result<T, UncollectedPanic>;

/// A future that gives a job's result, or resumes its panic. Dropping it cancels the job.
///
/// It may outlive its loop or move to another, and then gets the result with no macrotask.
pub(crate) struct Job<T> {
    outcome: oneshot::Receiver<Outcome<T>>,
    handle: Handle,
    /// Ready once the job's macrotask has run.
    end: oneshot::Receiver<()>,
    /// Taken when the job has ended, after which there is nothing to cancel.
    flags: Option<(JobKind, Arc<JobFlags>)>,
    /// The loop's number for it, until `end` is ready.
    number: Option<usize>,
    via: Via,
}

impl<T: Send + 'static> Job<T> {
    /// Gives `work` to the pool, once `gate` opens. Every blocking job starts here.
    pub(crate) fn start(
        location: &'static Location<'static>,
        kind: JobKind,
        gate: Option<Gate>,
        work: impl FnOnce(&Cancelled) -> T + Send + 'static,
    ) -> io::Result<Self> {
        let (end, mut job) = Self::new(location, kind != JobKind::Daemon || is_simulated())?;
        let flags = Arc::<JobFlags>::default();
        job.flags = Some((kind, flags.clone()));
        let is_unwanted = matches!(kind, JobKind::User | JobKind::Daemon) && has_scope_ended();
        flags.is_aborted.store(is_unwanted, Release);
        #[cfg(not(loom))]
        let guard = match kind {
            JobKind::Query | JobKind::Daemon => None,
            JobKind::Change => Some(Work::Change(location)),
            JobKind::User => Some(Work::Job(location, flags.clone())),
        }
        .map(|work| ExitGuard::new(work, super::keepalive::grace_period()));
        // A job that a simulation keeps back stands for one that has begun, and is slow.
        let may_be_skipped = is_unwanted || !is_simulated();
        give_to_pool(location, gate, move || {
            #[cfg(not(loom))]
            let _guard = guard.inspect(ExitGuard::enter);
            if may_be_skipped && flags.is_aborted.load(Acquire) {
                // What the closure owns is dropped before the job is over.
                if let Err(payload) = catch(|| drop(work)) {
                    end.finish(Err(payload));
                }
            } else {
                end.finish(catch(|| work(&Cancelled(flags))));
            }
        })?;
        Ok(job)
    }

    /// Unless `is_counted`, neither `run` nor the virtual clock waits for it.
    fn new(
        location: &'static Location<'static>,
        is_counted: bool,
    ) -> io::Result<(JobEnd<T>, Self)> {
        require_loop_for_io()?;
        let ((sender, outcome), (end_sender, end_receiver)) =
            (oneshot::channel(), oneshot::channel());
        let end = JobEnd {
            handle: Handle::current(),
            number: is_counted.then(|| scheduler::with(|state| state.inbox().add_job(location))),
            location,
            outcome: sender,
            unwanted: None,
            end: Some(end_sender),
        };
        let job = Self {
            outcome,
            handle: end.handle.clone(),
            end: end_receiver,
            flags: None,
            number: end.number,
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

#[cfg(not(loom))]
impl Job<()> {
    /// A job with no work and no thread, which ends when `gate` opens.
    pub(crate) fn empty(
        location: &'static Location<'static>,
        gate: Option<Gate>,
    ) -> io::Result<Self> {
        let (end, job) = Self::new(location, true)?;
        match gate {
            Some(gate) => gate.then(|| end.finish(Ok(()))),
            None => end.finish(Ok(())),
        }
        Ok(job)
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

#[cfg_attr(not(all(feature = "sim", not(loom))), expect(unused_variables))]
fn give_to_pool(
    location: &'static Location<'static>,
    gate: Option<Gate>,
    job: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    #[cfg(all(feature = "sim", not(loom)))]
    if is_simulated()
        && let Some(chooser) = scheduler::with(|state| state.seams().chooser.get())
    {
        chooser.hold_job(platform::HeldJob {
            location: Some(location),
            is_gated: gate.is_some(),
            start: Box::new(|guard, run| {
                run_behind(gate, Box::new(|| (job(), drop(guard)).0), run)
            }),
        });
        return Ok(());
    }
    run_behind(gate, Box::new(job), platform::run_blocking)
}

fn run_behind(gate: Option<Gate>, job: Box<dyn FnOnce() + Send>, run: JobRunner) -> io::Result<()> {
    static STARTED: AtomicU64 = AtomicU64::new(0);
    let number = STARTED.fetch_add(1, Relaxed);
    let Some(gate) = gate else {
        return run(number, job);
    };
    // What holds the gate is a job too, so the pool has a thread, and cannot refuse.
    gate.then(move || _ = run(number, job));
    Ok(())
}

/// Fails, as a socket does, unless this thread has a loop.
pub(crate) fn require_loop_for_io() -> io::Result<()> {
    if scheduler::exists() {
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
        let poll = |waker: &_| {
            let cx = &mut Context::from_waker(waker);
            // On another loop it does not wait for its macrotask, since the first may not be running.
            if self.handle.is_current() {
                ready!(self.end.poll(cx));
            }
            self.outcome.poll(cx)
        };
        // Only a simulated crash keeps a job that is still awaited from running.
        let Some(outcome) = ready!(with_waker_via(self.via, cx.waker(), poll)) else {
            return Poll::Pending;
        };
        self.flags = None;
        Poll::Ready(outcome.unwrap_or_else(|panic| panic::resume_unwind(panic.collect())))
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        let Some((kind, flags)) = &self.flags else {
            return;
        };
        let has_scope_ended = has_scope_ended();
        let is_aborted = match kind {
            JobKind::Query => true,
            JobKind::Change => false,
            // The loop's end drops the task too, without having aborted it.
            JobKind::User | JobKind::Daemon => {
                has_scope_ended
                    || view(|view| view.running_task().is_some_and(|it| it.is_aborted()))
            }
        };
        flags.is_aborted.store(is_aborted, Release);
        flags.is_cancelled.store(true, Release);
        let is_out = || self.handle.is_current() && !self.end.is_ready();
        if let Some(number) = self
            .number
            .filter(|_| has_scope_ended && is_aborted && is_out())
        {
            scheduler::with(|state| state.inbox().cancel_job(number));
        }
    }
}

fn has_scope_ended() -> bool {
    AsyncContext::current().has_scope_ended()
}

impl<T> fmt::Debug for Job<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}

/// The working thread's side of a job. However it is dropped, the loop hears that the job is over.
struct JobEnd<T: Send + 'static> {
    handle: Handle,
    /// The loop's number for it, if it is counted.
    number: Option<usize>,
    location: &'static Location<'static>,
    outcome: oneshot::Sender<Outcome<T>>,
    /// A cancelled job's outcome. The loop drops it, since that may report a lost write.
    unwanted: Option<Outcome<T>>,
    end: Option<oneshot::Sender<()>>,
}

impl<T: Send + 'static> JobEnd<T> {
    fn finish(mut self, result: Result<T, Payload>) {
        let keep = |payload| UncollectedPanic::new(payload, self.location, self.handle.clone());
        self.unwanted = self.outcome.send(result.map_err(keep)).err();
    }
}

impl<T: Send + 'static> Drop for JobEnd<T> {
    fn drop(&mut self) {
        if platform::hooks::must_leak_tasks() {
            return;
        }
        // The post drops these as it runs, or a loop that has gone does.
        let end = (self.unwanted.take(), self.end.take());
        let post = Post::new(self.location, || drop(end));
        let job = self.number;
        self.handle.inbox.post_past_limit(Post { job, ..post });
    }
}
