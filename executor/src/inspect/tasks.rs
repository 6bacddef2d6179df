//! Following each task from its spawn to its end: which one a run belongs to, and what it waits for.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Wake, Waker};

use super::text::clip_name;
use crate::scheduler::{self, Loop, Origin, Via};
use crate::task::LoopId;
use crate::task::cell::{Joiner, TaskRef};

/// Tells the tasks of one recorder apart, which names and locations need not.
pub(super) type TaskNumber = NonZeroU64;

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Ending {
    Returned,
    Panicked,
    /// Its last run only drops it.
    Aborted,
    /// With no run of its own, as when its machine crashes.
    Dropped,
}

/// A task that had not ended when a recording was taken.
#[derive(Clone)]
pub(super) struct Survivor {
    pub(super) number: TaskNumber,
    pub(super) origin: Origin,
    /// What its last poll was seen to wait for, apart from its own macrotasks.
    pub(super) waits: Vec<Via>,
    /// The tasks whose end would wake it.
    pub(super) joins: Vec<TaskNumber>,
}

/// What last woke one of a task's wakers, and the loop of the thread that did.
#[derive(Default)]
struct LastWake(Mutex<Option<(Via, LoopId)>>);

impl LastWake {
    fn lock(&self) -> MutexGuard<'_, Option<(Via, LoopId)>> {
        self.0.lock().expect("nothing panics under the lock")
    }
}

/// Is stored in place of a task's waker, and says what it was stored for when it is woken.
struct NamedWaker {
    via: Via,
    last_wake: Arc<LastWake>,
    waker: Waker,
}

impl Wake for NamedWaker {
    fn wake(self: Arc<Self>) {
        *self.last_wake.lock() = Some((self.via, scheduler::with(Loop::id)));
        self.waker.wake_by_ref();
    }
}

struct Task {
    survivor: Survivor,
    last_wake: Option<Arc<LastWake>>,
}

/// A poll that is under way.
pub(super) struct Polling {
    /// Keeps the outcome readable after the table has let go of the task.
    cell: TaskRef,
    was_aborted: bool,
    /// Those that outlive the poll have been stored, and so are waited for.
    wakers: Vec<(Via, Weak<NamedWaker>)>,
}

impl Polling {
    /// Whether the task has just ended, and so wakes the one at `index`.
    pub(super) fn is_joined_by(&self, index: u32) -> bool {
        self.cell.has_ended()
            && matches!(self.cell.joiner(), Joiner::Task(key) if key.index() == index)
    }
}

/// The live tasks, by their index in the loop's table.
#[derive(Default)]
pub(super) struct Tasks {
    live: HashMap<u32, Task>,
    count: u64,
}

impl Tasks {
    pub(super) fn add(&mut self, state: &Loop, index: u32) {
        let Some(info) = state.tasks().info(index) else {
            return;
        };
        let survivor = Survivor {
            number: TaskNumber::MIN.saturating_add(self.count),
            origin: clip_name(Origin::Task(info)),
            waits: Vec::new(),
            joins: Vec::new(),
        };
        self.count += 1;
        let task = Task {
            survivor,
            last_wake: None,
        };
        self.live.insert(index, task);
    }

    pub(super) fn remove(&mut self, index: u32) -> Option<Survivor> {
        self.live.remove(&index).map(|task| task.survivor)
    }

    pub(super) fn number(&self, index: u32) -> Option<TaskNumber> {
        Some(self.live.get(&index)?.survivor.number)
    }

    pub(super) fn begin_poll(&mut self, state: &Loop, index: u32) -> Option<Polling> {
        let (task, cell) = (
            self.live.get_mut(&index)?,
            state.tasks().get(index)?.clone(),
        );
        task.survivor.waits.clear();
        if let Some(last_wake) = &task.last_wake {
            // One from this thread found the task queued. One from another may be on its way.
            last_wake.lock().take_if(|(_, by)| *by == state.id());
        }
        Some(Polling {
            was_aborted: cell.is_aborted(),
            cell,
            wakers: Vec::new(),
        })
    }

    pub(super) fn end_poll(&mut self, poll: Polling) -> Option<Ending> {
        if !poll.cell.has_ended() {
            let stored = poll.wakers.iter().filter(|(_, it)| it.strong_count() > 0);
            stored.for_each(|&(via, _)| self.note_wait(&poll, via));
            return None;
        }
        self.remove(poll.cell.index());
        Some(match (poll.was_aborted, poll.cell.has_failed()) {
            (true, _) => Ending::Aborted,
            (false, true) => Ending::Panicked,
            (false, false) => Ending::Returned,
        })
    }

    pub(super) fn note_wait(&mut self, poll: &Polling, via: Via) {
        if let Some(task) = self.live.get_mut(&poll.cell.index())
            && !task.survivor.waits.contains(&via)
        {
            task.survivor.waits.push(via);
        }
    }

    pub(super) fn name_waker(&mut self, poll: &mut Polling, via: Via, waker: Waker) -> Waker {
        let Some(task) = self.live.get_mut(&poll.cell.index()) else {
            return waker;
        };
        let named = Arc::new(NamedWaker {
            via,
            last_wake: task.last_wake.get_or_insert_default().clone(),
            waker,
        });
        (poll.wakers).pop_if(|(_, last)| last.strong_count() == 0);
        poll.wakers.push((via, Arc::downgrade(&named)));
        named.into()
    }

    /// What has just woken the task at `index`, from another thread or from this one.
    pub(super) fn take_wake(&self, state: &Loop, index: u32, is_remote: bool) -> Option<Via> {
        if state.tasks().get(index)?.is_aborted() {
            return Some(Via::Abort);
        }
        let mut last_wake = self.live.get(&index)?.last_wake.as_ref()?.lock();
        let (via, _) = last_wake.take_if(|(_, by)| (*by != state.id()) == is_remote)?;
        Some(via)
    }

    /// Looks for who awaits whom. Awaiting a task sends no event, so that it costs nothing.
    pub(super) fn find_joins(&mut self, state: &Loop) {
        (self.live.values_mut()).for_each(|task| task.survivor.joins.clear());
        let table = state.tasks();
        for index in table.indices() {
            if let Some(Joiner::Task(key)) = table.get(index).map(TaskRef::joiner)
                && state.is_task(key)
                && let Some(number) = self.number(index)
                && let Some(joiner) = self.live.get_mut(&key.index())
            {
                joiner.survivor.joins.push(number);
            }
        }
    }

    pub(super) fn survivors(&self) -> Vec<Survivor> {
        let mut all = Vec::from_iter(self.live.values().map(|task| task.survivor.clone()));
        all.sort_unstable_by_key(|task| task.number);
        all
    }
}
