//! Where the loop tells loom what it is doing.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::thread;

use loom::sync::Notify;
use loom::sync::atomic::{AtomicUsize, fence};

use super::primitives::IS_OPAQUE;
use super::{model, per_thread};

/// Each of these doubles the number of runs, so a loop's later jumps let other threads go first.
const JUMPS_TRIED_BOTH_WAYS: u32 = 3;

/// One run of a model.
struct Run {
    /// Loom reorders only steps that touch the same object. This is the one that all loops touch.
    crossing: Arc<AtomicUsize>,
}

impl Drop for Run {
    fn drop(&mut self) {
        // The loops of a failed run never close, and their wakers may be woken after it.
        if thread::panicking() {
            LIVE_LOOPS.take();
        }
    }
}

loom::lazy_static! {
    static ref RUN: Run = Run { crossing: Arc::default() };
}

std::thread_local! {
    // `RUN` ends with the model's main thread, which a blocking job may outlive.
    static CROSSING: RefCell<Option<Arc<AtomicUsize>>> = const { RefCell::new(None) };
    // Ids count up from run to run, so an earlier run's waker finds nothing here.
    static LIVE_LOOPS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
}

per_thread! {
    static JUMPS: Cell<u32> = Cell::new(0);
}

/// This thread is building a loop.
pub(crate) fn loop_starting() {
    CROSSING.set(Some(RUN.crossing.clone()));
    JUMPS.with(|jumps| jumps.set(0));
}

pub(crate) fn loop_started(id: u32) {
    LIVE_LOOPS.with_borrow_mut(|ids| ids.push(id));
}

pub(crate) fn loop_ended(id: u32) {
    LIVE_LOOPS.with_borrow_mut(|ids| ids.retain(|&live| live != id));
}

/// Lets loom try other threads' steps before this one. It orders no memory, so it hides no race.
pub(crate) fn interleave() {
    if IS_OPAQUE {
        cross(Relaxed);
    }
}

/// In this crate's own models, stands for the lock of a `PerProcess`.
pub(super) fn before_shared_access(ordering: Ordering) {
    if !IS_OPAQUE {
        cross(ordering);
    }
}

fn cross(ordering: Ordering) {
    if !model::has_stopped()
        && let Some(crossing) = CROSSING.with_borrow(Option::clone)
    {
        switch(|| _ = crossing.fetch_add(1, ordering));
    }
}

/// Stands for the ordering that the inbox's lock gives, which loom cannot see. It never switches.
pub(crate) fn synchronize() {
    if IS_OPAQUE && !model::has_stopped() {
        fence(SeqCst);
    }
}

/// Has loom try both that the timer comes first and that other threads do.
pub(crate) fn before_clock_jump() {
    interleave();
    if JUMPS.with(|jumps| jumps.replace(jumps.get() + 1)) < JUMPS_TRIED_BOTH_WAYS {
        // Loom tries a wait that yields and returns for no reason, and one that takes the notice.
        let choice = Notify::new();
        switch(|| choice.notify());
        switch(|| choice.wait());
    } else {
        switch(loom::thread::yield_now);
    }
}

/// Whether a waker has outlived its loop or its model, so that `wake` must not call loom.
pub(crate) fn must_ignore_wake(loop_id: u32) -> bool {
    let is_live = LIVE_LOOPS.try_with(|ids| ids.borrow().contains(&loop_id)) == Ok(true);
    (IS_OPAQUE && !is_live) || model::has_stopped()
}

/// Whether the model is failing. A destructor that called loom now could abort the process.
pub(crate) fn must_leak_tasks() -> bool {
    thread::panicking()
}

/// Whether `block_on` is unwinding from a deadlock, so that its future must not be dropped.
pub(crate) fn must_leak_root() -> bool {
    model::has_stopped()
}

/// As std's, but it lets through the panics with which loom ends a failed model: the report of a
/// deadlock, and the one that unwinds each other thread.
pub(crate) fn catch_unwind<R>(f: impl FnOnce() -> R + UnwindSafe) -> thread::Result<R> {
    let is_in_destructor = thread::panicking();
    match panic::catch_unwind(f) {
        Err(payload) if !is_in_destructor && !model::answers() => model::stop(payload),
        result => result,
    }
}

/// Makes a call at which loom may switch threads. If that panics, the model is over.
pub(super) fn switch(call: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(call)) {
        model::stop(payload);
    }
}
