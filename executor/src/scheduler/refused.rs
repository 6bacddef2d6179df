//! What rule 12 needs of the loop, to wake an operation that has been refused.

use std::cell::{Cell, RefCell};
use std::task::Waker;

use super::{CallbackKey, Job, Loop, Priority, When, waker_of};
use crate::support::OnDrop;
use crate::task::TaskKey;

pub(super) struct Refused {
    /// The latest wake that was queued for each task's index. It may have run.
    wakes: RefCell<Vec<Option<(TaskKey, CallbackKey)>>>,
    /// Set by each wake for this loop that takes the slow path.
    has_seen_wake: Cell<bool>,
}

impl Refused {
    pub(super) const fn new() -> Self {
        Self {
            wakes: RefCell::new(Vec::new()),
            has_seen_wake: Cell::new(false),
        }
    }

    pub(super) fn note_wake(&self) {
        self.has_seen_wake.set(true);
    }

    /// Frees its memory. At worst a task is then woken once too often.
    pub(super) fn clear(&self) {
        self.wakes.take();
    }
}

impl Loop {
    /// Has a macrotask wake `task`, unless this has queued one already. A task that is refused twice
    /// in each turn would otherwise grow the queue without end.
    pub(crate) fn queue_wake_once(&self, task: TaskKey) {
        let (wakes, index) = (&self.refused.wakes, task.index() as usize);
        let latest = wakes.borrow().get(index).copied().flatten();
        if latest.is_some_and(|(owner, job)| owner == task && self.is_waiting(job)) {
            return;
        }
        let job = self.schedule(
            Job::Wake(waker_of(task)),
            When::Queued(Priority::UserVisible),
        );
        let mut wakes = wakes.borrow_mut();
        if wakes.len() <= index {
            wakes.resize(index + 1, None);
        }
        wakes[index] = Some((task, job));
    }

    /// Wakes `waker`, and says whether that woke one of this loop's, even one that was queued already.
    pub(crate) fn is_reached_by(&self, waker: &Waker) -> bool {
        self.probes.close_fast_path();
        let _reopen = OnDrop(|| self.update_is_watched());
        self.refused.has_seen_wake.set(false);
        waker.wake_by_ref();
        self.refused.has_seen_wake.get()
    }
}
