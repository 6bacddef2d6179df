//! Telling one task from another, and aborting it from anywhere on its thread.
//!
//! Few tasks are ever asked for their id, so none has room for one. It is given out on the first
//! request, and kept here.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::scheduler::{self, Loop};
use crate::task::TaskInfo;
use crate::task::cell::TaskRef;

/// Names one task. No other task of the process has the same id, before or after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId(u64);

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

    pub(crate) fn of(task: &TaskRef) -> Self {
        AbortHandle::of(task).id()
    }

    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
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
pub struct AbortHandle(Rc<(TaskId, TaskRef)>);

impl AbortHandle {
    pub(super) fn of(task: &TaskRef) -> Self {
        let new = || Self(Rc::new((TaskId::next(), task.clone())));
        // While the thread's locals are destroyed, there is nowhere to keep it.
        (KNOWN.try_with(|known| known.borrow_mut().get(task, new))).unwrap_or_else(|_| new())
    }

    /// As [`JoinHandle::abort`](super::JoinHandle::abort).
    pub fn abort(&self) {
        scheduler::with(|state| state.abort_task(&self.0.1));
    }

    /// Whether the task has returned or panicked, or was aborted and has been dropped.
    pub fn is_finished(&self) -> bool {
        self.0.1.has_ended()
    }

    /// The task's id.
    pub fn id(&self) -> TaskId {
        self.0.0
    }

    /// The task's name and spawn location.
    pub fn info(&self) -> TaskInfo {
        self.0.1.info()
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

thread_local! {
    static KNOWN: RefCell<Known> = RefCell::default();
}

/// The tasks that have an id, by the address of their cell, which the entry keeps from being reused.
#[derive(Default)]
struct Known {
    handles: BTreeMap<usize, AbortHandle>,
    /// How many were left by the last sweep.
    kept: usize,
}

impl Known {
    fn get(&mut self, task: &TaskRef, new: impl FnOnce() -> AbortHandle) -> AbortHandle {
        if self.handles.len() > 2 * self.kept {
            // With no other reference a task has ended and its outcome has gone, so this runs no
            // code of the user's, and nobody can ask for the id again.
            self.handles
                .retain(|_, handle| !handle.0.1.is_only_reference());
            self.kept = self.handles.len();
        }
        self.handles
            .entry(task.address())
            .or_insert_with(new)
            .clone()
    }
}
