//! A task as an observer sees it.

use crate::report::TaskInfo;
use crate::task::cell::TaskRef;
use crate::task::{Joiner, TaskKey};

/// A reference that can only read. It stays valid after the task has ended.
pub(crate) struct TaskView(TaskRef);

impl TaskView {
    pub(super) fn of(task: &TaskRef) -> Self {
        Self(task.clone())
    }

    pub(crate) fn index(&self) -> u32 {
        self.0.index()
    }

    pub(crate) fn id(&self) -> std::num::NonZeroU64 {
        self.0.id()
    }

    pub(crate) fn info(&self) -> TaskInfo {
        self.0.info()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.0.is_busy()
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.0.is_aborted()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.0.has_ended()
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.0.has_failed()
    }

    /// The task that its end wakes.
    pub(crate) fn joiner(&self) -> Option<TaskKey> {
        match self.0.joiner() {
            Joiner::Task(key) => Some(key),
            _ => None,
        }
    }
}
