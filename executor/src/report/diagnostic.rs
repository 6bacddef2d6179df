//! Telling the user what went wrong when there is no caller to tell.

use std::fmt;
use std::io::ErrorKind;
use std::panic::Location;
use std::path::PathBuf;
use std::time::Duration;

use super::TaskInfo;

/// Something that went wrong in the loop. Its `Display` names the cause and the remedy.
///
/// It goes to standard error, unless [`Builder::on_diagnostic`](crate::Builder::on_diagnostic) is
/// set.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Diagnostic {
    /// A callback panicked, or a task whose result nobody collected.
    #[non_exhaustive]
    Panic {
        /// What panicked.
        origin: Origin,
        /// The panic's message.
        message: String,
    },
    /// Microtasks have held a checkpoint open past the limit, while other work may be waiting.
    #[non_exhaustive]
    Starvation {
        /// How long the checkpoint has run.
        elapsed: Duration,
        /// What ran most often, by sampling, the busiest first.
        busiest: Vec<Origin>,
    },
    /// Macrotasks have kept the virtual clock from reaching a timer, past the starvation limit.
    #[non_exhaustive]
    StalledClock {
        /// For how much real time the clock has stood still.
        elapsed: Duration,
        /// What ran most often, by sampling, the busiest first.
        busiest: Vec<Origin>,
    },
    /// A promise was rejected, and nobody had observed it by the end of the checkpoint.
    #[non_exhaustive]
    UnobservedRejection {
        /// Where the promise was made.
        location: &'static Location<'static>,
    },
    /// A task awaits a promise that can no longer settle.
    #[non_exhaustive]
    AbandonedPromise {
        /// Where the promise was made.
        location: &'static Location<'static>,
    },
    /// A promise was made to wait for itself, by way of other promises or directly.
    #[non_exhaustive]
    PromiseCycle {
        /// The `and_then` that closed the cycle.
        location: &'static Location<'static>,
    },
    /// Blocking jobs have kept the virtual clock from reaching a timer, past the starvation limit.
    #[non_exhaustive]
    ClockHeldByJobs {
        /// For how much real time the clock has stood still.
        elapsed: Duration,
        /// Where they were started. At most three are given.
        jobs: Vec<&'static Location<'static>>,
    },
    /// A task from [`spawn_keepalive`](crate::spawn_keepalive) is dropped unfinished, with its loop.
    #[non_exhaustive]
    GracePeriodExpired {
        /// The task.
        task: TaskInfo,
        /// How long the loop runs for such tasks, or [`Duration::MAX`] if that has no limit.
        grace_period: Duration,
    },
    /// A task from [`spawn_keepalive`](crate::spawn_keepalive) was cut off by the drop of an
    /// [`AbortOnDrop`](crate::AbortOnDrop), and no later one from the same place has taken over.
    #[non_exhaustive]
    KeepAliveAborted {
        /// The task.
        task: TaskInfo,
    },
    /// The loop's end has waited five seconds for keep-alive tasks, and goes on waiting.
    #[non_exhaustive]
    SlowExit {
        /// The oldest of those that have not ended.
        task: TaskInfo,
    },
    /// A turn took over a second while other work waited, or longer than the threshold of
    /// [`Builder::long_turn`](crate::Builder::long_turn).
    #[non_exhaustive]
    LongTurn {
        /// How long the turn took.
        elapsed: Duration,
        /// The task or callback that took the most of it.
        culprit: Origin,
    },
    /// A write was cancelled, ran on, and failed.
    #[non_exhaustive]
    LostWrite {
        /// The file, unless it is a standard stream or came from
        /// [`File::from_std`](crate::fs::File::from_std).
        path: Option<PathBuf>,
        /// Where the file was opened.
        location: &'static Location<'static>,
        /// The kind of the error.
        kind: ErrorKind,
        /// The error's message.
        message: String,
    },
}

/// Code that the loop ran.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// A task.
    Task(TaskInfo),
    /// A callback, and where it was handed to the loop.
    Callback(&'static Location<'static>),
    /// A waker, a destructor or a hook, of which the loop knows no more.
    Foreign,
    /// Some of many microtasks that the loop did not time one by one.
    Microtasks,
    /// Tasks that were given to `tokio::spawn`, with tokio as the loop's guest. tokio does not say
    /// which of them ran.
    #[non_exhaustive]
    Tokio {
        /// How many such tasks there were.
        live: usize,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(task) => task.fmt(f),
            Self::Callback(location) => write!(f, "the callback from {location}"),
            Self::Foreign => f.write_str("a waker, destructor or hook"),
            Self::Microtasks => f.write_str("one of many microtasks"),
            Self::Tokio { live } => write!(f, "tokio's tasks ({live} live)"),
        }
    }
}

/// Shows its items with semicolons between them.
struct List<'a, T>(&'a [T]);

impl<T: fmt::Display> fmt::Display for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        self.0
            .iter()
            .try_for_each(|item| write!(f, "{}{item}", std::mem::replace(&mut separator, "; ")))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panic { origin, message } => write!(f, "{origin} panicked: {message}"),
            Self::Starvation { elapsed, busiest } => write!(
                f,
                "starvation: microtasks have run for {elapsed:.1?} without a break, and no timer, \
                 I/O or other macrotask can run until they stop. Busiest: {}. Wrap the future in \
                 `microtick::with_priority`, or await `microtick::yield_now()` in its loop \
                 (other crates' `yield_now` is only a microtask)",
                List(busiest)
            ),
            Self::StalledClock { elapsed, busiest } => write!(
                f,
                "starvation: the virtual clock has stood still for {elapsed:.1?} with a timer \
                 pending, because it only jumps when nothing is runnable. Busiest: {}. Sleep \
                 instead of yielding, or call `time::advance` in the loop",
                List(busiest)
            ),
            Self::UnobservedRejection { location } => write!(
                f,
                "unobserved rejection of the promise made at {location}: await it, or add a \
                 `catch`, before the checkpoint ends"
            ),
            Self::AbandonedPromise { location } => write!(
                f,
                "the promise made at {location} is awaited but can never settle: resolve or \
                 reject it before dropping its last `Resolver`, return an error where its handler \
                 or future panics, and make it in `outside_scope` if its `cancel_scope` ends first"
            ),
            Self::PromiseCycle { location } => write!(
                f,
                "the handler given to `and_then` at {location} returned a promise that waits for \
                 that handler's own: return one that does not depend on it"
            ),
            Self::ClockHeldByJobs { elapsed, jobs } => write!(
                f,
                "the virtual clock has stood still for {elapsed:.1?} with a timer pending, because \
                 it does not jump while a blocking job is out. Started at: {}. If the job waits for \
                 what the timer does, give it a thread of its own, or call `time::advance`",
                List(jobs)
            ),
            Self::GracePeriodExpired {
                task,
                grace_period: Duration::MAX,
            } => write!(
                f,
                "{task} is a keep-alive task, but is dropped unfinished: it was spawned while the \
                 loop dropped its work. Spawn it before the loop ends"
            ),
            Self::GracePeriodExpired { task, grace_period } => write!(
                f,
                "{task} is a keep-alive task, but is dropped unfinished: it outlasted the grace \
                 period of {grace_period:?}, or was spawned after it. Await it before the loop is \
                 dropped, or raise `Builder::grace_period`"
            ),
            Self::KeepAliveAborted { task } => write!(
                f,
                "{task} is a keep-alive task, but was cut off when its `AbortOnDrop` was dropped. \
                 Keep its plain `JoinHandle`, or if it is no longer wanted, call `abort` first"
            ),
            Self::SlowExit { task } => write!(
                f,
                "the loop's end is waiting for {task}, which is a keep-alive task. If it may never \
                 end, start it with `spawn`, or set `Builder::grace_period`"
            ),
            Self::LongTurn { elapsed, culprit } => write!(
                f,
                "long turn: {elapsed:.1?}, most of it in {culprit}. {}",
                remedy_for_long_turn(culprit)
            ),
            Self::LostWrite {
                path,
                location,
                message,
                ..
            } => {
                // A page has no files, and need not link the code that quotes a path.
                match path.as_ref().filter(|_| cfg!(not(target_family = "wasm"))) {
                    Some(path) => write!(f, "lost write to {path:?}, opened at {location}")?,
                    None => write!(f, "lost write to the file from {location}")?,
                }
                write!(
                    f,
                    ": {message}. It was cancelled, so no call returned the error: await the write \
                     to handle that"
                )
            }
        }
    }
}

pub(crate) fn remedy_for_long_turn(culprit: &Origin) -> &'static str {
    match culprit {
        // There is no `spawn_blocking` to advise.
        Origin::Task(_) | Origin::Callback(_) | Origin::Foreign if cfg!(target_family = "wasm") => {
            "Do the work in a task that awaits `microtick::yield_now()` between its steps, or in a \
             worker"
        }
        Origin::Task(_) => {
            "If it loops on another crate's stream, channel or file, wrap that in \
             `microtick::cooperative`. If it computes, await `microtick::yield_if_busy()` or \
             `microtick::yield_now()` in its loop. If it blocks, use `microtick::spawn_blocking`"
        }
        Origin::Callback(_) | Origin::Foreign => {
            "Move the work to a task that awaits `microtick::yield_now()` between its steps, or to \
             `microtick::spawn_blocking`"
        }
        Origin::Microtasks => "`Builder::long_turn` times each one, and will name it",
        Origin::Tokio { .. } => {
            "tokio does not say which: to have a task named, start it with `microtick::spawn_named` \
             in place of `tokio::spawn`. If it blocks or computes, use `spawn_blocking`"
        }
    }
}
