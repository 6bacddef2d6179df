//! Telling one task from another, and aborting it from anywhere on its thread.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU64;

use crate::report::TaskInfo;
use crate::scheduler;
use crate::task::cell::TaskRef;

/// Names one task. No other task of the process has the same id, before or after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId(pub(crate) NonZeroU64);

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
        scheduler::with(|state| state.tasks().borrow().running().map(Self::of))
    }

    pub(crate) fn of(task: &TaskRef) -> Self {
        Self(task.id())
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
pub struct AbortHandle {
    // A reference to the task would keep the room of its future.
    index: u32,
    id: TaskId,
    info: TaskInfo,
    not_send: PhantomData<*const ()>,
}

impl AbortHandle {
    pub(super) fn of(task: &TaskRef) -> Self {
        Self {
            index: task.index(),
            id: TaskId::of(task),
            info: task.info(),
            not_send: PhantomData,
        }
    }

    fn task(&self) -> Option<TaskRef> {
        let task = scheduler::with(|state| state.tasks().borrow().get(self.index).cloned());
        task.filter(|task| TaskId::of(task) == self.id)
    }

    /// As [`JoinHandle::abort`](super::JoinHandle::abort).
    pub fn abort(&self) {
        self.task().inspect(abort);
    }

    /// Whether the task has returned or panicked, or was aborted and has been dropped.
    pub fn is_finished(&self) -> bool {
        self.task().is_none()
    }

    /// The task's id.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// The task's name and spawn location.
    pub fn info(&self) -> TaskInfo {
        self.info.clone()
    }
}

/// Has the task's next microtask drop it.
pub(in crate::work) fn abort(task: &TaskRef) {
    if !task.has_ended() {
        task.mark_aborted();
        scheduler::with(|state| {
            let key = state.tasks().borrow().key(state.status().id, task.index());
            state.queue_task(key);
        });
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
