//! Threads and locks inside a loom model.
//!
//! There are two kinds of model. A user's checks the user's code, and takes the loop on trust:
//! `opaque` hides the inbox's lock from loom, and `hooks` give loom a few points to explore in its
//! place. This crate's own, in `models`, check the loop: `exposed` shows loom every step.

#[cfg(test)]
mod exposed;
pub(crate) mod hooks;
pub(crate) mod io;
#[cfg(test)]
mod models;
#[cfg(not(test))]
mod opaque;

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Duration;

#[cfg(test)]
use exposed as primitives;
use microtick_common::model;
pub(crate) use model::per_thread;
#[cfg(not(test))]
use opaque as primitives;
use primitives::Parker;
pub(crate) use primitives::{AtomicU8, AtomicUsize, Condvar, Mutex, MutexGuard};

use crate::host::Helper;
use crate::remote::{LoopInbox, Registry};

/// Whether the loop runs inside a loom model.
pub(crate) const IN_MODEL: bool = true;

/// In words. Loom's default of 32 KiB is too little for much of what people call blocking work.
const JOB_STACK: usize = 1 << 15;

std::thread_local! {
    // A model's threads share one real thread, so this is shared by its loops and by no parallel
    // test's. It outlives each run, so ids count up and an earlier run's waker finds nothing.
    // Dropping it would drop a failed model's posts, with loom gone.
    static REGISTRY: ManuallyDrop<RefCell<Registry>> =
        const { ManuallyDrop::new(RefCell::new(Registry::new())) };
}

pub(crate) fn read_registry<R>(f: impl FnOnce(&Registry) -> R) -> R {
    hooks::before_registry(Acquire);
    REGISTRY.with(|registry| f(&registry.borrow()))
}

pub(crate) fn write_registry<R>(f: impl FnOnce(&mut Registry) -> R) -> R {
    hooks::before_registry(AcqRel);
    REGISTRY.with(|registry| f(&mut registry.borrow_mut()))
}

pub(crate) fn run_blocking(job: impl FnOnce() + Send + 'static) {
    let builder = loom::thread::Builder::new().stack_size(JOB_STACK);
    // A model that fails before the job starts would drop it with loom gone.
    let job = ManuallyDrop::new(job);
    let spawned = builder.spawn(move || ManuallyDrop::into_inner(job)());
    spawned.expect("loom's `spawn` has no errors");
}

/// How another thread gets a sleeping loop's attention.
pub(crate) enum Alarm {
    Parked(Parker),
    Hosted(Arc<Helper>),
}

impl Alarm {
    pub(crate) fn ring(self) {
        match self {
            Self::Parked(parker) => parker.unpark(),
            Self::Hosted(helper) => helper.nudge(),
        }
    }
}

/// Parks until there is mail. The clock is virtual and there is no I/O, so nothing else can come.
pub(crate) fn sleep(inbox: &LoopInbox, _timeout: Option<Duration>, _poll: impl FnOnce()) {
    hooks::interleave();
    let parker = Parker::current();
    let alarm = Alarm::Parked(parker.clone());
    inbox.sleep(alarm, || hooks::switch(|| parker.park()));
}
