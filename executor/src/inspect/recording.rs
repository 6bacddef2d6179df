//! What a recorder has kept.

use std::collections::HashMap;
use std::time::Duration;
use std::{fmt, io};

use super::run::{Run, RunId, Timestamp};
use super::tasks::Task;

/// What a [`Recorder`](super::Recorder) has kept. It is `Send`, so it can be written out on
/// another thread.
#[derive(Clone)]
#[cfg_attr(
    not(feature = "trace"),
    expect(dead_code, reason = "the exporters read it")
)]
pub struct Recording {
    pub(super) runs: Vec<Run>,
    /// Where each id is in `runs`.
    pub(super) indices: HashMap<RunId, usize>,
    /// What was cancelled, or is still to run.
    pub(super) unstarted: Vec<Run>,
    /// The tasks that had not ended.
    pub(super) survivors: Vec<Task>,
    pub(super) marks: Vec<Mark>,
    pub(super) calls: Vec<SocketCall>,
    pub(super) failure: Failure,
    pub(super) dropped: u64,
    /// When the newest of what was dropped ended. Nothing is missing from then on.
    pub(super) whole_after: Option<Timestamp>,
    pub(super) end: Timestamp,
    pub(super) is_virtual: bool,
}

impl Recording {
    /// The macrotasks and microtasks, in the order in which they started.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The run with this id, unless it was dropped.
    pub fn run(&self, id: RunId) -> Option<&Run> {
        self.indices.get(&id).map(|&index| &self.runs[index])
    }

    /// The marks, in the order in which they were made.
    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }

    /// How many of the oldest events were dropped to stay within the recorder's capacity.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }
}

/// What a search adds to the recording of a run that failed.
#[cfg(all(feature = "trace", not(target_family = "wasm")))]
impl Recording {
    pub(crate) fn failed_with(mut self, message: Option<&str>) -> Self {
        /// Enough for the tasks that a stuck run names, or both sides of a long assertion.
        const LONGEST: usize = 16 * 1024;
        self.failure.message = message.map(|it| super::text::clip_to(LONGEST, it));
        self
    }

    pub(crate) fn panicked_at(mut self, location: Option<String>) -> Self {
        self.failure.location = location;
        self
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("runs", &self.runs)
            .field("marks", &self.marks)
            .field("dropped", &self.dropped)
            .finish_non_exhaustive()
    }
}

/// How a search's run failed. Any other recording has no message.
#[derive(Clone, Default)]
#[cfg_attr(
    not(feature = "trace"),
    expect(dead_code, reason = "the page reads it")
)]
pub(super) struct Failure {
    pub(super) message: Option<String>,
    /// Where the panic came from.
    pub(super) location: Option<String>,
    /// When it failed, and in which run.
    pub(super) moment: Option<(Timestamp, Option<RunId>)>,
}

/// A call on a simulated socket. `verb` and `usage` are words that the page's `js/calls.js` knows.
#[derive(Clone)]
#[allow(dead_code, reason = "it takes both `sim` and `trace` to use one")]
pub(super) struct SocketCall {
    /// Its step names the call. The deviations up to `ended` befell it.
    pub(super) began: Timestamp,
    pub(super) ended: Timestamp,
    pub(super) run: Option<RunId>,
    pub(super) verb: &'static str,
    pub(super) descriptor: u32,
    pub(super) accepted: Option<u32>,
    pub(super) usage: &'static str,
    pub(super) connection: Option<u32>,
    /// A Unix socket has none.
    pub(super) port: Option<u16>,
    /// A machine's name, or an address that is no machine's.
    pub(super) peer: Option<String>,
    pub(super) peer_port: Option<u16>,
    pub(super) length: usize,
    /// The first of them.
    pub(super) bytes: Vec<u8>,
    pub(super) error: Option<io::ErrorKind>,
    pub(super) is_unwinding: bool,
    /// The calls that sent what it took: bytes, a connection or the end of a stream.
    pub(super) sources: Vec<u64>,
}

/// A note of the user's in a [`Recording`], from [`mark`](super::mark).
#[derive(Clone, Debug)]
pub struct Mark {
    pub(super) text: Box<str>,
    pub(super) moment: Timestamp,
    pub(super) run: Option<RunId>,
    pub(super) is_deviation: bool,
}

impl Mark {
    /// What it says.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it tells of a deviation, in the recording of a search's failure.
    pub fn is_deviation(&self) -> bool {
        self.is_deviation
    }

    /// When it was made, on the loop's clock, counted from the start of the recorder.
    pub fn at(&self) -> Duration {
        Duration::from_nanos(self.moment.nanos)
    }

    /// The macrotask or microtask that made it, if any did.
    pub fn run(&self) -> Option<RunId> {
        self.run
    }
}
