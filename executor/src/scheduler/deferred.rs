//! Wakers whose wake is a macrotask.
//!
//! Such a waker names a slot of the task table that holds no task, so it costs what a task's does
//! and works from any thread. Waking it queues the job that wakes the real waker.

use std::collections::BTreeMap;
use std::task::Waker;

use super::{CallbackKey, Job, Loop, Macrotask, Priority};
use crate::task::TaskKey;

/// The jobs that are waiting for their wake.
pub(super) type Deferred = BTreeMap<TaskKey, (Priority, CallbackKey)>;

impl Loop {
    pub(crate) fn add_deferred_waker(&self) -> TaskKey {
        self.tasks.borrow_mut().insert_deferred(self.id.get())
    }

    pub(crate) fn remove_deferred_waker(&self, key: TaskKey) {
        self.tasks.borrow_mut().remove(key.index());
        self.deferred.borrow_mut().remove(&key);
    }

    /// Has the next wake of `key` queue a macrotask that wakes `waker`. Later ones do nothing.
    pub(crate) fn defer(&self, key: TaskKey, priority: Priority, waker: Waker) -> CallbackKey {
        let job = self.callbacks.borrow_mut().insert(Job::Wake(waker));
        self.deferred.borrow_mut().insert(key, (priority, job));
        job
    }

    pub(super) fn wake_deferred(&self, key: TaskKey) {
        let deferred = self.deferred.borrow_mut().remove(&key);
        if let Some((priority, job)) = deferred {
            self.queue_macrotask(priority, Macrotask::Wake(job));
        }
    }
}
