//! What a recording says of one macrotask or microtask.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use super::tasks::{TaskEnd, TaskNumber};
use crate::report::{Origin, Via};
use crate::scheduler::Priority;

/// When something happened. On a virtual clock many things share a time, but never a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Timestamp {
    pub(super) step: NonZeroU64,
    /// Since the recorder started.
    pub(super) nanos: u64,
}

/// A macrotask and its checkpoint, or a checkpoint alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Turn {
    /// Its first run.
    pub(super) first: RunId,
    /// The loop's count of turns, if it has a macrotask.
    pub(super) number: Option<NonZeroU64>,
}

/// One macrotask or microtask of a [`Recording`](super::Recording).
///
/// Times are on the loop's clock.
#[derive(Clone, Debug)]
pub struct Run {
    pub(super) id: RunId,
    pub(super) kind: Kind,
    pub(super) queue: Queue,
    pub(super) priority: Priority,
    pub(super) origin: Origin,
    /// The task that it polls, or that it only wakes.
    pub(super) task: Option<TaskNumber>,
    pub(super) cause: Cause,
    pub(super) via: Option<Via>,
    /// How its task ended, if this was the task's last run.
    pub(super) ending: Option<TaskEnd>,
    /// When its timer was set, its source awaited, or its frame or idle time asked for.
    pub(super) requested: Option<Timestamp>,
    /// When it was ready, if the loop may have noticed that only later.
    pub(super) ready_nanos: Option<u64>,
    pub(super) queued: Option<Timestamp>,
    pub(super) started: Option<Timestamp>,
    /// A run that has ended and never started was cancelled.
    pub(super) ended: Option<Timestamp>,
    pub(super) turn: Option<Turn>,
    pub(super) descriptor: Option<u64>,
    /// Behind a thin pointer, since most runs have none.
    pub(super) machine: Option<Arc<Box<str>>>,
}

impl Run {
    /// Names it within its recording.
    pub fn id(&self) -> RunId {
        self.id
    }

    /// What kind of work it was.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether it was a macrotask, a microtask or a `next_tick` callback.
    pub fn queue(&self) -> Queue {
        self.queue
    }

    /// The task, with its name and spawn location, or the callback. For a macrotask that only
    /// wakes a task, such as that of a sleep, it is that task.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The simulated machine that it ran on, under `Explorer::simulate`.
    pub fn machine(&self) -> Option<&str> {
        self.machine.as_deref().map(|name| &**name)
    }

    /// What spawned, woke or queued it. For a timer that is what set it, and for a source what
    /// began to wait on it.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// The number of its turn, as [`Counters::turns`](super::Counters::turns) counts them. A
    /// checkpoint that follows no macrotask has none.
    pub fn turn(&self) -> Option<u64> {
        self.turn?.number.map(NonZeroU64::get)
    }

    /// When it started, counted from the start of the recorder.
    pub fn started(&self) -> Duration {
        Duration::from_nanos(nanos(self.started))
    }

    /// How long it waited to start: a timer since it was due, a post since it was made, a frame or
    /// idle callback since it was requested, and anything else since it was queued.
    pub fn waited(&self) -> Duration {
        let since = self.queued.or(self.requested).or(self.started);
        let since = self.ready_nanos.unwrap_or(nanos(since));
        Duration::from_nanos(nanos(self.started).saturating_sub(since))
    }

    /// How long it ran, or had run when the recording was taken. A macrotask's checkpoint is not
    /// part of that.
    pub fn ran(&self) -> Duration {
        Duration::from_nanos(nanos(self.ended).saturating_sub(nanos(self.started)))
    }
}

fn nanos(moment: Option<Timestamp>) -> u64 {
    moment.map_or(0, |moment| moment.nanos)
}

/// Names a [`Run`] among those of one recorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunId(pub(super) NonZeroU64);

/// Why a [`Run`] came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// Another run, which a full recorder may have dropped since.
    Run(RunId),
    /// A wake, a post or a blocking job's end, from another thread.
    OtherThread,
    /// Code that the loop was not running, or that ran before the recorder started.
    Outside,
}

/// Where in the loop's order a [`Run`] belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Queue {
    /// It starts a turn.
    Macrotask,
    /// It runs in a checkpoint.
    Microtask,
    /// It runs in a checkpoint, ahead of the microtasks.
    NextTick,
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Macrotask => "macrotask",
            Self::Microtask => "microtask",
            Self::NextTick => "next_tick",
        })
    }
}

/// What kind of work a [`Run`] was. `Display` gives the word that exported files use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// The first poll of the future given to `block_on`.
    BlockOn,
    /// A timeout, a tick of an interval, or the end of a sleep.
    Timer,
    /// A socket or other source became ready.
    Source,
    /// A `set_immediate` or `post_task` callback, or a listener of a posted event.
    Immediate,
    /// The end of a `yield_now` or `yield_at`.
    Yield,
    /// A wake of a `with_priority` future.
    Wake,
    /// A callback from `Handle::post`, or a blocking job's end.
    Post,
    /// A host's handler, in `host::dispatch`.
    Dispatch,
    /// An animation frame callback, or the end of a `next_frame`.
    Frame,
    /// The render callback.
    Render,
    /// An idle callback, or the end of an `idle`.
    Idle,
    /// The first poll of a spawned task.
    Spawn,
    /// A later poll of a task.
    Poll,
    /// A `queue_microtask` callback, a promise's reaction or an observer's delivery.
    Microtask,
    /// A `next_tick` callback.
    NextTick,
    /// The rest of whatever was running when the recorder started. Its [`Queue`] is known only
    /// once it has ended, and is given as `Macrotask` until then.
    Underway,
    /// A batch of the tasks that were given to `tokio::spawn`, with tokio as the loop's guest. It
    /// comes between two turns, and has no [number](Run::turn).
    Tokio,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::BlockOn => "block_on",
            Self::Timer => "timer",
            Self::Source => "source",
            Self::Immediate => "immediate",
            Self::Yield => "yield",
            Self::Wake => "wake",
            Self::Post => "post",
            Self::Dispatch => "dispatch",
            Self::Frame => "frame",
            Self::Render => "render",
            Self::Idle => "idle",
            Self::Spawn => "spawn",
            Self::Poll => "poll",
            Self::Microtask => "microtask",
            Self::NextTick => "next_tick",
            Self::Underway => "underway",
            Self::Tokio => "tokio",
        }
    }

    pub(super) fn queue(self) -> Queue {
        match self {
            Self::Spawn | Self::Poll | Self::Microtask => Queue::Microtask,
            Self::NextTick => Queue::NextTick,
            _ => Queue::Macrotask,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
