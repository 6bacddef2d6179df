//! Wakers that are numbers: the data of one is a [`TaskKey`], and points at nothing.

#![allow(unsafe_code)]

use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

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

fn clone(data: *const ()) -> RawWaker {
    RawWaker::new(data, &VTABLE)
}

fn wake(data: *const ()) {
    wake_from_any_thread(TaskKey::from_bits(data.addr()));
}

#[inline]
pub(super) fn wake_from_any_thread(key: TaskKey) {
    if hooks::must_ignore_wake(key.loop_id().number()) {
        return;
    }
    let is_done = super::with(|state| {
        key.loop_id() == state.probes.fast_path_id() && state.tasks.borrow_mut().try_queue(key)
    });
    if !is_done {
        wake_slowly(key);
    }
}

#[cold]
#[inline(never)]
fn wake_slowly(key: TaskKey) {
    super::with(|state| {
        if state.is_watched() && state.is_wake_diverted(key) {
            return;
        }
        if key.loop_id() == state.id.get() {
            state.wake(key);
        } else {
            remote::wake(key);
        }
    });
}
