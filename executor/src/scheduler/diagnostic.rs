//! Telling the user what went wrong when there is no caller to tell.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use crate::task::TaskInfo;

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
    /// A turn took longer than the threshold that was asked for.
    #[non_exhaustive]
    LongTurn {
        /// How long the turn took.
        elapsed: Duration,
        /// The task or callback that took the most of it.
        culprit: Origin,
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
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(task) => task.fmt(f),
            Self::Callback(location) => write!(f, "the callback from {location}"),
            Self::Foreign => f.write_str("a waker, destructor or hook"),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |origins: &[Origin]| {
            let names: Vec<String> = origins.iter().map(Origin::to_string).collect();
            names.join("; ")
        };
        match self {
            Self::Panic { origin, message } => write!(f, "{origin} panicked: {message}"),
            Self::Starvation { elapsed, busiest } => write!(
                f,
                "starvation: microtasks have run for {elapsed:.1?} without a break, and no timer, \
                 I/O or other macrotask can run until they stop. Busiest: {}. Wrap the future in \
                 `microtick::with_priority`, or await `microtick::yield_now()` in its loop \
                 (other crates' `yield_now` is only a microtask)",
                list(busiest)
            ),
            Self::StalledClock { elapsed, busiest } => write!(
                f,
                "starvation: the virtual clock has stood still for {elapsed:.1?} with a timer \
                 pending, because it only jumps when nothing is runnable. Busiest: {}. Sleep \
                 instead of yielding, or call `time::advance` in the loop",
                list(busiest)
            ),
            Self::UnobservedRejection { location } => write!(
                f,
                "unobserved rejection of the promise made at {location}: await it, or add a \
                 `catch`, before the checkpoint ends"
            ),
            Self::AbandonedPromise { location } => write!(
                f,
                "the promise made at {location} is awaited but can never settle: resolve or \
                 reject it before dropping its last `Resolver`, and return an error where its \
                 handler or future panics"
            ),
            Self::LongTurn { elapsed, culprit } => write!(
                f,
                "long turn: {elapsed:.1?}, most of it in {culprit}. Split the work with \
                 `microtick::yield_now()`, or move it to `microtick::spawn_blocking`"
            ),
        }
    }
}
