//! Wakers that are numbers: the data of one is a [`TaskKey`], and points at nothing.

#![allow(unsafe_code)]

use std::task::{RawWaker, RawWakerVTable, Waker};
use std::{mem, ptr};

use super::{Loop, Origin};
use crate::platform::hooks;
use crate::remote;
use crate::task::TaskKey;

/// One `static`, so that `Waker::will_wake` knows a task's wakers for the same.
static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, |_| {});

#[inline]
pub(crate) fn waker_of(key: TaskKey) -> Waker {
    // SAFETY: the data owns nothing and is never dereferenced, so cloning and dropping have nothing
    // to do. Each function of the vtable is safe code, which any thread may call with any number.
    unsafe { Waker::new(ptr::without_provenance(key.to_bits()), &VTABLE) }
}

/// The key in `waker`, unless it is another library's.
#[inline]
pub(crate) fn key_of(waker: &Waker) -> Option<TaskKey> {
    ptr::eq(waker.vtable(), &VTABLE).then(|| TaskKey::from_bits(waker.data().addr()))
}

/// Whether a waker with these addresses is that of a task of this thread's loop that has ended.
pub(super) fn has_ended(data: usize, vtable: usize) -> bool {
    let key = TaskKey::from_bits(data);
    vtable == ptr::from_ref(&VTABLE).addr()
        && super::with(|state| {
            key.loop_id() == state.id.get() && state.tasks.borrow().has_ended(key)
        })
}

fn clone(data: *const ()) -> RawWaker {
    RawWaker::new(data, &VTABLE)
}

fn wake(data: *const ()) {
    let key = TaskKey::from_bits(data.addr());
    if !hooks::must_ignore_wake(key.loop_id().number()) {
        super::with(|state| state.wake_any(key));
    }
}

impl Loop {
    /// The key may be another loop's.
    #[inline(always)]
    pub(super) fn wake_any(&self, key: TaskKey) {
        if key.loop_id() != self.probes.fast_path_id() || !self.tasks.borrow_mut().try_queue(key) {
            wake_slowly(key);
        }
    }

    /// As [`Self::wake_foreign`], for a macrotask that does nothing else.
    #[inline(always)]
    pub(super) fn wake_as_macrotask(&self, waker: Waker) {
        match key_of(&waker) {
            Some(key) => {
                mem::forget(waker);
                self.resume(key);
            }
            None => self.call_waker(waker),
        }
    }

    /// Wakes a waker that may be another library's, and contains its panic.
    #[inline(always)]
    pub(crate) fn wake_foreign(&self, waker: Waker) {
        match key_of(&waker) {
            Some(key) => {
                // Its drop would be a call that does nothing.
                mem::forget(waker);
                self.wake_any(key);
            }
            None => self.call_waker(waker),
        }
    }

    /// Inlined, this would take registers from the wakes of tasks.
    #[inline(never)]
    fn call_waker(&self, waker: Waker) {
        self.call(Origin::Foreign, || waker.wake());
    }
}

#[cold]
#[inline(never)]
pub(super) fn wake_slowly(key: TaskKey) {
    if hooks::must_ignore_wake(key.loop_id().number()) {
        return;
    }
    super::with(|state| {
        let is_local = key.loop_id() == state.id.get();
        if is_local {
            state.refused.note_wake();
        }
        if state.is_watched() && state.is_wake_diverted(key) {
            return;
        }
        if is_local {
            state.wake(key);
        } else {
            remote::wake(key);
        }
    });
}
