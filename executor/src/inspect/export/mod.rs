//! Writing a recording to files.

mod page;
mod trace;

use std::panic::Location;

use super::Run;
use crate::scheduler::Origin;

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
            Origin::Foreign | Origin::Microtasks => None,
        }
    }
}
