//! Callbacks and waiters that get a macrotask of their own, and can be cancelled until then.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::panic::Location;
use std::task::{Context, Poll, Waker};

use slab::Slab;

use crate::macrotask::Macrotask;
use crate::microtask::Callback;
use crate::priority::Priority;
use crate::probe::Event;
use crate::state::{self, Loop};

/// Calls `f` in a macrotask of its own, behind those that are ready now.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn set_immediate(f: impl FnOnce() + 'static) -> CallbackId {
    state::require_loop("`set_immediate`");
    post_task(Priority::UserVisible, f)
}

/// Calls `f` in a macrotask of its own, at `priority`, as `scheduler.postTask` does.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn post_task(priority: Priority, f: impl FnOnce() + 'static) -> CallbackId {
    add("`post_task`", f, |state, key| {
        state.queue_macrotask(priority, Macrotask::Callback(key));
    })
}

/// Stores `f`, and has `queue` put its key where it will be run from.
#[track_caller]
pub(crate) fn add(
    what: &str,
    f: impl FnOnce() + 'static,
    queue: impl FnOnce(&Loop, CallbackKey),
) -> CallbackId {
    state::require_loop(what);
    CallbackId(store(
        Job::Call(Callback::new(Location::caller(), f)),
        queue,
    ))
}

#[inline]
pub(crate) fn store(job: Job, queue: impl FnOnce(&Loop, CallbackKey)) -> CallbackKey {
    state::with(|state| {
        let key = state.callbacks.borrow_mut().insert(job);
        queue(state, key);
        key
    })
}

/// Names a callback that is waiting for a macrotask, a frame or idle time.
///
/// Dropping it cancels nothing. Once the callback has run or its loop has gone, it is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallbackId(CallbackKey);

impl CallbackId {
    /// Drops the callback without calling it, unless it has already started.
    pub fn cancel(self) {
        state::with(|state| {
            let job = state.callbacks.borrow_mut().remove(self.0);
            if job.is_some() {
                state.probe(|| Event::CallbackCancelled(self.0));
            }
        });
    }
}

/// Serials are never reused on a thread, so a stale key matches nothing, in this loop or a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallbackKey {
    serial: u64,
    index: u32,
    not_send: PhantomData<*const ()>,
}

pub(crate) enum Job {
    Call(Callback),
    Wake(Waker),
}

pub(crate) struct Callbacks {
    jobs: Slab<(u64, Job)>,
    next_serial: u64,
    /// A missing job with at least this serial has run. An older one lost its loop.
    first_serial: u64,
}

impl Callbacks {
    pub(crate) const fn new() -> Self {
        Self {
            jobs: Slab::new(),
            next_serial: 0,
            first_serial: 0,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    #[inline]
    fn insert(&mut self, job: Job) -> CallbackKey {
        let serial = self.next_serial;
        self.next_serial += 1;
        CallbackKey {
            serial,
            index: self.jobs.insert((serial, job)) as u32,
            not_send: PhantomData,
        }
    }

    #[inline]
    fn get(&self, key: CallbackKey) -> Option<&Job> {
        let (serial, job) = self.jobs.get(key.index as usize)?;
        (*serial == key.serial).then_some(job)
    }

    #[inline]
    pub(crate) fn contains(&self, key: CallbackKey) -> bool {
        self.get(key).is_some()
    }

    /// Where a callback was handed over. A waiter has no location.
    pub(crate) fn location(&self, key: CallbackKey) -> Option<&'static Location<'static>> {
        match self.get(key)? {
            Job::Call(callback) => Some(callback.location),
            Job::Wake(_) => None,
        }
    }

    #[inline]
    fn remove(&mut self, key: CallbackKey) -> Option<Job> {
        self.get(key)?;
        Some(self.jobs.remove(key.index as usize).1)
    }

    /// Removes every job, as if its loop had gone.
    pub(crate) fn drain(&mut self) -> Vec<Job> {
        self.first_serial = self.next_serial;
        let jobs = std::mem::take(&mut self.jobs).into_iter();
        jobs.map(|(_, (_, job))| job).collect()
    }
}

impl Loop {
    #[inline]
    pub(crate) fn run_callback_at(&self, key: CallbackKey) {
        let job = self.callbacks.borrow_mut().remove(key);
        match job {
            Some(Job::Call(callback)) => self.run_callback(callback),
            Some(Job::Wake(waker)) => self.wake_foreign(waker),
            None => {}
        }
    }

    /// Drops cancelled keys from the front of `keys`, and says whether any key is left.
    pub(crate) fn has_live_key(&self, keys: &mut VecDeque<CallbackKey>) -> bool {
        let callbacks = self.callbacks.borrow();
        while keys.front().is_some_and(|key| !callbacks.contains(*key)) {
            keys.pop_front();
        }
        !keys.is_empty()
    }

    pub(crate) fn push_key(&self, keys: &mut VecDeque<CallbackKey>, key: CallbackKey) {
        make_room(keys, |key| self.callbacks.borrow().contains(*key));
        keys.push_back(key);
    }
}

/// Clears a full queue of cancelled entries before it grows, so that they cannot pile up.
#[inline]
pub(crate) fn make_room<T>(queue: &mut VecDeque<T>, is_live: impl FnMut(&T) -> bool) {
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

/// The heart of each future that waits for a macrotask: a yield, a frame or idle time.
#[derive(Debug)]
pub(crate) enum Waiter {
    Unqueued,
    Queued(CallbackKey),
    Done,
}

impl Waiter {
    /// Ready once its macrotask has run. `queue` is called at the first poll in each loop.
    #[inline]
    #[track_caller]
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        what: &str,
        queue: impl FnOnce(&Loop, CallbackKey),
    ) -> Poll<()> {
        if let Self::Queued(key) = *self {
            state::with(|state| self.refresh(state, key, cx.waker()));
        }
        match self {
            Self::Done => return Poll::Ready(()),
            Self::Queued(_) => {}
            Self::Unqueued => {
                state::require_loop(what);
                self.set(Self::Queued(store(Job::Wake(cx.waker().clone()), queue)));
            }
        }
        Poll::Pending
    }

    #[inline]
    fn refresh(&mut self, state: &Loop, key: CallbackKey, waker: &Waker) {
        let callbacks = state.callbacks.borrow();
        if callbacks.contains(key) {
            drop(callbacks);
            Self::replace_waker(state, key, waker.clone());
        } else if key.serial >= callbacks.first_serial {
            self.set(Self::Done);
        } else {
            self.set(Self::Unqueued);
        }
    }

    /// Unlike an assignment, this does not cancel the state that it replaces.
    #[inline]
    fn set(&mut self, state: Self) {
        std::mem::forget(std::mem::replace(self, state));
    }

    #[cold]
    fn replace_waker(state: &Loop, key: CallbackKey, waker: Waker) {
        let mut job = Job::Wake(waker);
        let mut callbacks = state.callbacks.borrow_mut();
        if callbacks.contains(key) {
            std::mem::swap(&mut callbacks.jobs[key.index as usize].1, &mut job);
        }
    }
}

impl Drop for Waiter {
    #[inline]
    fn drop(&mut self) {
        if let Self::Queued(key) = *self {
            CallbackId(key).cancel();
        }
    }
}
