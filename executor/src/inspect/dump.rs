//! Listing the live tasks.

use std::{fmt, slice};

use crate::observe::view;
use crate::report::TaskInfo;
use crate::work::{TaskId, guest, require_loop};

/// Lists every task of this thread's loop that has not ended. It needs no recorder.
///
/// ```
/// microtick::block_on(async {
///     microtick::spawn_named("stuck", std::future::pending::<()>());
///     microtick::yield_now().await;
///     println!("{}", microtick::inspect::tasks());
/// });
/// ```
///
/// # Panics
///
/// If this thread has no event loop.
#[must_use]
#[track_caller]
pub fn tasks() -> TaskDump {
    require_loop("`inspect::tasks`");
    view(|view| {
        let live = view.tasks().map(|task| {
            let state = if task.is_running() {
                TaskState::Running
            } else if view.is_queued(task.index()) {
                TaskState::Queued
            } else {
                TaskState::Waiting
            };
            let (id, info) = (TaskId(task.id()), task.info());
            LiveTask { id, info, state }
        });
        TaskDump {
            tasks: live.collect(),
            tokio_tasks: guest::current().map_or(0, |guest| guest.live_tasks()),
        }
    })
}

/// The live tasks at one moment, from [`tasks`], in no set order. `Display` gives a line for each.
#[derive(Clone, Debug)]
pub struct TaskDump {
    tasks: Vec<LiveTask>,
    tokio_tasks: usize,
}

impl TaskDump {
    /// Each task.
    pub fn iter(&self) -> slice::Iter<'_, LiveTask> {
        self.tasks.iter()
    }

    /// How many tasks there are.
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Whether there is no task.
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// How many tasks from `tokio::spawn` have not ended, with tokio as the loop's guest. tokio does
    /// not list them, so the other methods leave them out.
    pub fn tokio_tasks(&self) -> usize {
        self.tokio_tasks
    }
}

impl<'a> IntoIterator for &'a TaskDump {
    type Item = &'a LiveTask;
    type IntoIter = slice::Iter<'a, LiveTask>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for TaskDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.len() == 1 { "" } else { "s" };
        write!(f, "{} live task{plural}", self.len())?;
        let line = |task: &LiveTask| write!(f, "\n  {:<7}  {}", task.state, task.info);
        self.iter().try_for_each(line)?;
        if self.tokio_tasks > 0 {
            write!(
                f,
                "\nand {} of tokio's. To have one listed, start it with `microtick::spawn_named` in \
                 place of `tokio::spawn`",
                self.tokio_tasks
            )?;
        }
        Ok(())
    }
}

/// One task of a [`TaskDump`].
#[derive(Clone, Debug)]
pub struct LiveTask {
    id: TaskId,
    info: TaskInfo,
    state: TaskState,
}

impl LiveTask {
    /// Its id.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// Its name and spawn location.
    pub fn info(&self) -> &TaskInfo {
        &self.info
    }

    /// What it was doing.
    pub fn state(&self) -> TaskState {
        self.state
    }
}

/// What a live task is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskState {
    /// It is being polled.
    Running,
    /// It is in the microtask queue.
    Queued,
    /// It waits for a wake, or for one from another thread to join the queue.
    Waiting,
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Queued => "queued",
            Self::Waiting => "waiting",
        })
    }
}
