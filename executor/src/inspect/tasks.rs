//! Following each task from its spawn to its end: which one a run belongs to, and what it waits for.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Wake, Waker};

use super::text::clip_name;
use crate::observe::{TaskView, View, view};
use crate::report::{Origin, Via};
use crate::task::LoopId;

/// Tells the tasks of one recorder apart, which names and locations need not.
pub(super) type TaskNumber = NonZeroU64;

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum TaskEnd {
    Returned,
    Panicked,
    /// Its last run only drops it.
    Aborted,
    /// With no run of its own, as when its machine crashes.
    Dropped,
}

/// A task that has not ended.
#[derive(Clone)]
pub(super) struct Task {
    pub(super) number: TaskNumber,
    pub(super) origin: Origin,
    /// What its last poll was seen to wait for, apart from its own macrotasks.
    pub(super) waits: Vec<Via>,
    /// The tasks whose end would wake it.
    pub(super) joins: Vec<TaskNumber>,
    last_wake: Option<Arc<LastWake>>,
}

/// What last woke one of a task's wakers, and the loop of the thread that did.
#[derive(Default)]
struct LastWake(Mutex<Option<(Via, LoopId)>>);

impl LastWake {
    fn lock(&self) -> MutexGuard<'_, Option<(Via, LoopId)>> {
        self.0.lock().expect("nothing panics under the lock")
    }
}

/// Is stored along with a task's waker, and says what that was stored for when it is woken.
struct NamedWaker {
    via: Via,
    last_wake: Arc<LastWake>,
}

impl Wake for NamedWaker {
    fn wake(self: Arc<Self>) {
        *self.last_wake.lock() = Some((self.via, view(|view| view.status().id)));
    }
}

/// A poll that is under way.
pub(super) struct PollUnderway {
    /// Keeps the outcome readable after the table has let go of the task.
    cell: TaskView,
    was_aborted: bool,
    /// Those that outlive the poll have been stored, and so are waited for.
    wakers: Vec<(Via, Weak<NamedWaker>)>,
}

impl PollUnderway {
    /// Whether the task has just ended, and so wakes the one at `index`.
    pub(super) fn is_joined_by(&self, index: u32) -> bool {
        self.cell.has_ended() && self.cell.joiner().is_some_and(|key| key.index() == index)
    }
}

/// The live tasks, by their index in the loop's table.
#[derive(Default)]
pub(super) struct Tasks {
    live: HashMap<u32, Task, super::FixedKeys>,
    count: u64,
}

impl Tasks {
    pub(super) fn add(&mut self, view: View<'_>, index: u32) {
        let Some(info) = view.task(index).map(|task| task.info()) else {
            return;
        };
        let task = Task {
            number: TaskNumber::MIN.saturating_add(self.count),
            origin: clip_name(Origin::Task(info)),
            waits: Vec::new(),
            joins: Vec::new(),
            last_wake: None,
        };
        self.count += 1;
        self.live.insert(index, task);
    }

    pub(super) fn remove(&mut self, index: u32) -> Option<Task> {
        self.live.remove(&index)
    }

    pub(super) fn number(&self, index: u32) -> Option<TaskNumber> {
        Some(self.live.get(&index)?.number)
    }

    pub(super) fn begin_poll(&mut self, view: View<'_>, index: u32) -> Option<PollUnderway> {
        let (task, cell) = (self.live.get_mut(&index)?, view.task(index)?);
        task.waits.clear();
        if let Some(last_wake) = &task.last_wake {
            // A wake from this thread found the task queued. One from another may be on its way.
            let this_loop = view.status().id;
            last_wake.lock().take_if(|(_, by)| *by == this_loop);
        }
        Some(PollUnderway {
            was_aborted: cell.is_aborted(),
            cell,
            wakers: Vec::new(),
        })
    }

    pub(super) fn end_poll(&mut self, poll: PollUnderway) -> Option<TaskEnd> {
        if !poll.cell.has_ended() {
            let stored = poll.wakers.iter().filter(|(_, it)| it.strong_count() > 0);
            stored.for_each(|&(via, _)| self.note_wait(&poll, via));
            return None;
        }
        self.remove(poll.cell.index());
        Some(match (poll.was_aborted, poll.cell.has_failed()) {
            (true, _) => TaskEnd::Aborted,
            (false, true) => TaskEnd::Panicked,
            (false, false) => TaskEnd::Returned,
        })
    }

    pub(super) fn note_wait(&mut self, poll: &PollUnderway, via: Via) {
        if let Some(task) = self.live.get_mut(&poll.cell.index())
            && !task.waits.contains(&via)
        {
            task.waits.push(via);
        }
    }

    pub(super) fn notice_wait(&mut self, poll: &mut PollUnderway, via: Via) -> Option<Waker> {
        let task = self.live.get_mut(&poll.cell.index())?;
        let named = Arc::new(NamedWaker {
            via,
            last_wake: task.last_wake.get_or_insert_default().clone(),
        });
        poll.wakers.pop_if(|(_, last)| last.strong_count() == 0);
        poll.wakers.push((via, Arc::downgrade(&named)));
        Some(named.into())
    }

    /// What has just woken the task at `index`, from another thread or from this one.
    pub(super) fn take_wake(&self, view: View<'_>, index: u32, is_remote: bool) -> Option<Via> {
        if view.task(index)?.is_aborted() {
            return Some(Via::Abort);
        }
        let mut last_wake = self.live.get(&index)?.last_wake.as_ref()?.lock();
        let (via, _) = last_wake.take_if(|(_, by)| (*by != view.status().id) == is_remote)?;
        Some(via)
    }

    /// Looks for who awaits whom. Awaiting a task sends no event, so that it costs nothing.
    pub(super) fn find_joins(&mut self, view: View<'_>) {
        self.live.values_mut().for_each(|task| task.joins.clear());
        for task in view.tasks() {
            if let Some(key) = task.joiner()
                && view.is_task(key)
                && let Some(number) = self.number(task.index())
                && let Some(joiner) = self.live.get_mut(&key.index())
            {
                joiner.joins.push(number);
            }
        }
    }

    pub(super) fn survivors(&self) -> Vec<Task> {
        let mut all = Vec::from_iter(self.live.values().cloned());
        all.sort_unstable_by_key(|task| task.number);
        all
    }
}
