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
}

fn clone(data: *const ()) -> RawWaker {
    RawWaker::new(data, &VTABLE)
}

fn wake(data: *const ()) {
    let word = Word(data.addr());
    if hooks::must_ignore_wake(word) {
        return;
    }
    state::with(|state| {
        if word.loop_id() != state.fast_path_id.get() || !state.tasks.borrow_mut().try_queue(word) {
            wake_slowly(word);
        }
    });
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
