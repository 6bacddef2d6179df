//! Writing a recording to files.

mod page;
mod trace;

use std::panic::Location;

use super::Run;
use super::tasks::TaskEnd;
use crate::report::{Origin, Via};

impl Run {
    fn task_name(&self) -> Option<&str> {
        match &self.origin {
            Origin::Task(task) => task.name(),
            _ => None,
        }
    }

    /// Where its task was spawned, or its callback handed over.
    fn location(&self) -> Option<&'static Location<'static>> {
        match &self.origin {
            Origin::Task(task) => Some(task.location()),
            Origin::Callback(location) => Some(location),
            Origin::Foreign | Origin::Microtasks | Origin::Tokio { .. } => None,
        }
    }
}

fn name_of_via(via: Via) -> &'static str {
    match via {
        Via::Message => "message",
        Via::Room => "room",
        Via::Closing => "closing",
        Via::File => "file",
        Via::Stdio => "stdio",
        Via::Job => "job",
        Via::Lookup => "lookup",
        Via::Child => "child",
        Via::Orphan => "orphan",
        Via::Pipe => "pipe",
        Via::Signal => "signal",
        Via::Source => "source",
        Via::Tokio => "tokio",
        Via::Join => "join",
        Via::Abort => "abort",
    }
}

fn name_of_ending(ending: TaskEnd) -> &'static str {
    match ending {
        TaskEnd::Returned => "returned",
        TaskEnd::Panicked => "panicked",
        TaskEnd::Aborted => "aborted",
        TaskEnd::Dropped => "dropped",
    }
}
