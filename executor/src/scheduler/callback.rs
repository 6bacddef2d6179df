//! Callbacks and wakers that wait for a macrotask of their own, and can be cancelled until then.

use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::panic::Location;
use std::task::Waker;

pub(crate) use microtick_common::Key as CallbackKey;

use super::{Event, Loop, Macrotask, Priority, key_of, waker_of};
use crate::task::TaskKey;

/// A closure of the user's, and where it was handed over.
pub(crate) struct Callback {
    pub(crate) location: &'static Location<'static>,
    pub(crate) closure: Box<dyn FnOnce()>,
}

impl Callback {
    pub(crate) fn new(location: &'static Location<'static>, f: impl FnOnce() + 'static) -> Self {
        Self {
            location,
            closure: Box::new(f),
        }
    }
}

/// The queues whose callbacks have no key, and run in the order in which they were announced.
#[derive(Clone, Copy)]
pub(crate) enum CallbackQueue {
    Microtasks,
    NextTicks,
    Posts,
}

pub(crate) enum Job {
    Call(Callback),
    Wake(Waker),
}

impl Job {
    /// Cloning a task's waker would be a call, to copy a number.
    #[inline(always)]
    pub(crate) fn waking(waker: &Waker) -> Self {
        Self::Wake(key_of(waker).map_or_else(|| waker.clone(), waker_of))
    }
}

/// When a job gets its turn.
#[derive(Clone, Copy)]
pub(crate) enum When {
    /// Behind the macrotasks of this priority that are ready now.
    Queued(Priority),
    /// Right after the turn of the queued macrotask that is running, with nothing between.
    NextTurn,
    NextFrame,
    Idle,
}

impl Loop {
    #[inline(always)]
    pub(crate) fn schedule(&self, job: Job, when: When) -> CallbackKey {
        // With no drop on unwinding it stays in registers, which saves a tenth of a yield's time.
        let job = ManuallyDrop::new(job);
        let key = (self.callbacks.borrow_mut()).insert(ManuallyDrop::into_inner(job));
        match when {
            When::Queued(priority) => self.queue_macrotask(priority, Macrotask::Callback(key)),
            When::NextTurn => {
                self.macrotasks.continue_with(key);
                self.announce(|| Event::Requested(Macrotask::Callback(key)));
            }
            When::NextFrame => self.add_to_frame(key),
            When::Idle => self.add_to_idle(key),
        }
        key
    }

    /// Whether a job has neither started nor been cancelled.
    #[inline]
    pub(crate) fn is_waiting(&self, key: CallbackKey) -> bool {
        self.callbacks.borrow().contains(key)
    }

    pub(crate) fn cancel(&self, key: CallbackKey) {
        let job = self.callbacks.borrow_mut().remove(key);
        if job.is_some() {
            self.announce(|| Event::Cancelled(Macrotask::Callback(key)));
        }
    }

    /// Has a waiting job wake `waker` instead.
    #[cold]
    pub(crate) fn replace_waker(&self, key: CallbackKey, waker: &Waker) {
        let mut job = Job::waking(waker);
        if let Some(stored) = self.callbacks.borrow_mut().get_mut(key) {
            mem::swap(stored, &mut job);
        }
    }

    /// Takes a job out ahead of its turn, if it only wakes a task. That spares a second look-up.
    #[inline(always)]
    pub(super) fn take_yield(&self, key: CallbackKey) -> Option<TaskKey> {
        let mut callbacks = self.callbacks.borrow_mut();
        let Job::Wake(waker) = callbacks.get(key)? else {
            return None;
        };
        let task = key_of(waker)?;
        mem::forget(callbacks.remove(key));
        Some(task)
    }

    #[inline(always)]
    pub(super) fn run_job(&self, key: CallbackKey) {
        let job = self.callbacks.borrow_mut().remove(key);
        match job {
            Some(Job::Call(callback)) => self.call_macrotask(callback.location, callback.closure),
            Some(Job::Wake(waker)) => self.wake_as_macrotask(waker),
            None => {}
        }
    }

    pub(super) fn location_of_job(&self, key: CallbackKey) -> Option<&'static Location<'static>> {
        match self.callbacks.borrow().get(key)? {
            Job::Call(callback) => Some(callback.location),
            Job::Wake(_) => None,
        }
    }

    /// Whether any job has asked for its turn.
    pub(super) fn has_scheduled_jobs(&self) -> bool {
        self.callbacks.borrow().len() > self.deferred.borrow().len()
    }

    /// Drops cancelled keys from the front of `keys`, and says whether any key is left.
    pub(super) fn has_live_key(&self, keys: &mut VecDeque<CallbackKey>) -> bool {
        while keys.front().is_some_and(|&key| !self.is_waiting(key)) {
            keys.pop_front();
        }
        !keys.is_empty()
    }

    pub(super) fn push_key(&self, keys: &mut VecDeque<CallbackKey>, key: CallbackKey) {
        make_room(keys, |&key| self.is_waiting(key));
        keys.push_back(key);
    }
}

/// Clears a full queue of cancelled entries before it grows, so that they cannot pile up.
#[inline]
pub(super) fn make_room<T>(queue: &mut VecDeque<T>, is_live: impl FnMut(&T) -> bool) {
    #[cold]
    fn sweep<T>(queue: &mut VecDeque<T>, is_live: impl FnMut(&T) -> bool) {
        queue.retain(is_live);
        // Leave as much room as is used, so that sweeps take constant time for each entry.
        queue.reserve(queue.len());
    }
    if queue.len() == queue.capacity() {
        sweep(queue, is_live);
    }
}
