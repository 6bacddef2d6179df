//! What a recorder has kept.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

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

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("runs", &self.runs)
            .field("marks", &self.marks)
            .field("dropped", &self.dropped)
            .finish_non_exhaustive()
    }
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
