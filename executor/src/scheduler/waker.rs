//! Wakers that are numbers: the data of one is a [`TaskKey`], and points at nothing.

#![allow(unsafe_code)]

use std::task::{RawWaker, RawWakerVTable, Waker};
use std::{mem, ptr};

use super::Loop;
use crate::platform::hooks;
use crate::remote;
use crate::report::Origin;
use crate::support::{OnDrop, out_of_line};
use crate::task::{LoopId, TaskKey, Woken};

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
    let key = TaskKey::from_bits(data.addr());
    if !hooks::must_ignore_wake(key.loop_id().number()) {
        super::with(|state| state.wake(key));
    }
}

/// Sends a wake to the guest, to this loop or to another.
#[cold]
#[inline(never)]
fn route(key: TaskKey) {
    if hooks::must_ignore_wake(key.loop_id().number()) {
        return;
    }
    super::with(|state| {
        let is_local = key.loop_id() == state.status().id;
        state.seams.has_routed_wake.update(|has| has || is_local);
        if state.seams.guest.with(|it| it.route_wake(state, key)) {
            return;
        }
        if is_local {
            state.queue_task(key)
        } else {
            remote::wake(key)
        }
    });
}

impl Loop {
    /// The key may be another loop's. Most wakes are this one's, with no seam to tell.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub(super) fn wake(&self, key: TaskKey) {
        if key.loop_id() != self.seams.direct_id.get() {
            return route(key);
        }
        // With each call at the very end, a wake need not save registers.
        let woken = self.tasks.borrow_mut().try_wake(key);
        match woken {
            Some(Woken::Queued | Woken::Ignored) => {}
            Some(Woken::Deferred) => route(key),
            None => out_of_line(move || super::with(|state| state.queue_task(key))),
        }
    }

    /// Wakes a waker that may be another library's, and contains its panic.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub(crate) fn wake_foreign(&self, waker: Waker) {
        match key_of(&waker) {
            Some(key) => {
                // Its drop would be a call that does nothing.
                mem::forget(waker);
                self.wake(key);
            }
            None => out_of_line(|| self.reporter.call(Origin::Foreign, || waker.wake())),
        }
    }

    /// Wakes `waker`, and says whether that woke a task of this loop, even one that was queued already.
    pub(crate) fn try_wake_through(&self, waker: &Waker) -> bool {
        self.seams.direct_id.set(LoopId::NONE);
        let _restore = OnDrop(|| self.seams.refresh());
        self.seams.has_routed_wake.set(false);
        waker.wake_by_ref();
        self.seams.has_routed_wake.get()
    }
}
