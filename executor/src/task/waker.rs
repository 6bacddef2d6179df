//! Wakers that are numbers.
//!
//! # Safety rules
//!
//! - **W1.** A waker's data pointer is a [`Word`] and is never dereferenced. It owns nothing, so
//!   cloning and dropping do nothing, and each function of the vtable is safe code that any thread
//!   may call with any word at any time.

#![allow(unsafe_code)]

use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::Word;
use crate::sys::hooks;
use crate::{remote, state};

/// One `static`, so that `Waker::will_wake` knows a task's wakers for the same.
static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, |_| {});

impl Word {
    #[inline]
    pub(crate) fn waker(self) -> Waker {
        // SAFETY: W1.
        unsafe { Waker::new(ptr::without_provenance(self.0), &VTABLE) }
    }

    /// The word in `waker`, unless it is another library's.
    #[inline]
    pub(crate) fn of(waker: &Waker) -> Option<Self> {
        ptr::eq(waker.vtable(), &VTABLE).then(|| Self(waker.data().addr()))
    }

    /// Wakes the task, from any thread.
    #[inline]
    pub(crate) fn wake(self) {
        if hooks::must_ignore_wake(self) {
            return;
        }
        let is_done = state::with(|state| {
            self.loop_id() == state.fast_path_id.get() && state.tasks.borrow_mut().try_queue(self)
        });
        if !is_done {
            wake_slowly(self);
        }
    }
}

fn clone(data: *const ()) -> RawWaker {
    RawWaker::new(data, &VTABLE)
}

fn wake(data: *const ()) {
    Word(data.addr()).wake();
}

#[cold]
#[inline(never)]
fn wake_slowly(word: Word) {
    state::with(|state| {
        if word.loop_id() == state.id.get() {
            state.wake(word);
        } else {
            remote::wake(word);
        }
    });
}
