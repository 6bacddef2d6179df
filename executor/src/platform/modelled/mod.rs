//! Threads and locks inside a loom model.
//!
//! There are two kinds of model. A user's checks the user's code, and takes the loop on trust:
//! `opaque` hides the inbox's lock from loom, and `hooks` give loom a few points to explore in its
//! place. This crate's own, in `crate::models`, check the loop: `exposed` shows loom every step.

#[cfg(test)]
mod exposed;
pub(crate) mod hooks;
#[cfg(not(test))]
mod opaque;
pub(crate) mod visible;

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::Waker;
use std::thread::LocalKey;
use std::time::Duration;

#[cfg(test)]
use exposed as primitives;
use microtick_common::{model, per_thread};
#[cfg(not(test))]
use opaque as primitives;
pub(crate) use primitives::{AtomicU8, Condvar, Mutex, MutexGuard};

pub(crate) use super::no_io as io;

/// Whether the loop runs inside a loom model.
pub(crate) const IN_MODEL: bool = true;

/// In words. Loom's default of 32 KiB is too little for much of what people call blocking work.
const JOB_STACK: usize = 1 << 15;

/// A value that all loops share.
///
/// A model's threads share one real thread, so this is shared by its loops and by no parallel
/// test's. It outlives each run, and is never dropped: that would drop a failed model's posts, with
/// loom gone.
pub(crate) struct PerProcess<T: 'static>(pub(crate) &'static LocalKey<ManuallyDrop<RefCell<T>>>);

impl<T> PerProcess<T> {
    pub(crate) fn read<R>(&self, f: impl FnOnce(&T) -> R) -> R {
        hooks::before_shared_access(Acquire);
        self.0.with(|value| f(&value.borrow()))
    }

    pub(crate) fn write<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        hooks::before_shared_access(AcqRel);
        self.0.with(|value| f(&mut value.borrow_mut()))
    }
}

/// Declares a [`PerProcess`].
macro_rules! per_process {
    (static $name:ident: $type:ty = $value:expr;) => {
        static $name: $crate::platform::PerProcess<$type> = {
            use std::{cell::RefCell, mem::ManuallyDrop};
            std::thread_local! {
                static KEY: ManuallyDrop<RefCell<$type>> =
                    const { ManuallyDrop::new(RefCell::new($value)) };
            }
            $crate::platform::PerProcess(&KEY)
        };
    };
}
pub(crate) use per_process;

pub(crate) fn run_blocking(_: u64, job: Box<dyn FnOnce() + Send>) -> std::io::Result<()> {
    let builder = loom::thread::Builder::new().stack_size(JOB_STACK);
    // A model that fails before the job starts would drop it with loom gone.
    let job = ManuallyDrop::new(job);
    let spawned = builder.spawn(move || ManuallyDrop::into_inner(job)());
    spawned.map(drop)
}

/// Puts a loom thread to sleep.
pub(crate) struct Parker;

impl Parker {
    pub(crate) fn unparker() -> Waker {
        primitives::unparker()
    }

    /// The clock is virtual and there is no I/O, so only another thread can end the sleep.
    pub(crate) fn park(_timeout: Option<Duration>) {
        hooks::switch(primitives::park);
    }
}
