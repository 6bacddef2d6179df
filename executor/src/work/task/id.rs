//! Telling one task from another, and aborting it from anywhere on its thread.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::scheduler::{self, Loop};
use crate::task::TaskInfo;
use crate::task::cell::TaskRef;

/// Names one task. No other task of the process has the same id, before or after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId(NonZeroU64);

impl TaskId {
    /// The id of the task that is being polled or dropped, or `None` in a callback or outside the
    /// loop.
    ///
    /// ```
    /// use microtick::{TaskId, block_on, spawn};
    ///
    /// block_on(async {
    ///     let task = spawn(async { TaskId::current() });
    ///     let id = task.id();
    ///     assert_eq!(task.await.unwrap(), Some(id));
    /// });
    /// ```
    pub fn current() -> Option<Self> {
        scheduler::with(Loop::running_task).map(|task| Self::of(&task))
    }

    /// Few tasks are ever asked for their id, so a task gets its own on the first request.
    pub(crate) fn of(task: &TaskRef) -> Self {
        task.id().map_or_else(|| Self::next().give_to(task), Self)
    }

    /// Makes this the id of `task`, which has none yet.
    pub(super) fn give_to(self, task: &TaskRef) -> Self {
        task.set_id(self.0);
        self
    }

    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NonZeroU64::new(NEXT.fetch_add(1, Relaxed)).expect("64 bits do not run out"))
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The right to abort a task, without the right to its output.
///
/// Dropping it does nothing to the task. It belongs to the task's thread.
#[derive(Clone)]
pub struct AbortHandle(TaskRef);

impl AbortHandle {
    pub(super) fn of(task: &TaskRef) -> Self {
        Self(task.clone())
    }

    /// As [`JoinHandle::abort`](super::JoinHandle::abort).
    pub fn abort(&self) {
        scheduler::with(|state| state.abort_task(&self.0));
    }

    /// Whether the task has returned or panicked, or was aborted and has been dropped.
    pub fn is_finished(&self) -> bool {
        self.0.has_ended()
    }

    /// The task's id.
    pub fn id(&self) -> TaskId {
        TaskId::of(&self.0)
    }

    /// The task's name and spawn location.
    pub fn info(&self) -> TaskInfo {
        self.0.info()
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle")
            .field("id", &self.id())
            .field("task", &self.info())
            .finish()
    }
}
