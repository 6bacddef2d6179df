//! Entering and leaving the loop: who is running it, and who may.

use std::cell::Cell;

use super::{Event, Loop};
use crate::platform::hooks;
use crate::support::{OnDrop, trampoline};

/// The kind of call that runs the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// `block_on` or `run`: it may sleep, and a panic may unwind out of it.
    BlockOn,
    Host,
}

pub(super) struct Entries {
    /// How many calls are running the loop. Only a modal dialog makes it more than one.
    depth: Cell<u32>,
    dialogs: Cell<u32>,
    /// Whether the outermost call is `block_on` or `run`.
    is_in_block_on: Cell<bool>,
    /// The `EventLoop` was dropped while the loop ran.
    must_close: Cell<bool>,
}

impl Entries {
    pub(super) const fn new() -> Self {
        Self {
            depth: Cell::new(0),
            dialogs: Cell::new(0),
            is_in_block_on: Cell::new(false),
            must_close: Cell::new(false),
        }
    }

    pub(super) fn is_in_block_on(&self) -> bool {
        self.is_in_block_on.get()
    }
}

impl Loop {
    /// Whether code of the loop's is on the stack.
    pub(crate) fn is_running(&self) -> bool {
        self.entries.depth.get() > 0
    }

    /// Whether code of the loop's is on the stack, with no dialog above it.
    pub(crate) fn is_busy(&self) -> bool {
        self.entries.depth.get() > self.dialogs()
    }

    /// How many modal dialogs are open.
    pub(crate) fn dialogs(&self) -> u32 {
        self.entries.dialogs.get()
    }

    /// Who is running the turn that is under way.
    pub(super) fn caller(&self) -> Caller {
        match self.entries.is_in_block_on() && self.dialogs() == 0 {
            true => Caller::BlockOn,
            false => Caller::Host,
        }
    }

    /// Calls `f` as the loop's own code, and then resumes the panic for which it halted, if any.
    pub(crate) fn enter<R>(&self, caller: Caller, f: impl FnOnce() -> R) -> R {
        self.entries.depth.update(|depth| depth + 1);
        if caller == Caller::BlockOn {
            self.entries.is_in_block_on.set(true);
        }
        let _leave = OnDrop(|| self.leave());
        self.forget_unwanted_frame();
        self.resume_as(self.caller());
        // A destructor that is being dropped iteratively may wait here for another to have run.
        let result = trampoline::outside(f);
        self.resume_pending_panic();
        result
    }

    fn leave(&self) {
        self.announce(|| Event::Leaving);
        let entries = &self.entries;
        let is_outermost = entries.depth.get() == 1;
        if is_outermost {
            entries.is_in_block_on.set(false);
        }
        if !(is_outermost && entries.must_close.get()) {
            self.suspend();
        }
        entries.depth.update(|depth| depth - 1);
        if is_outermost && entries.must_close.get() {
            self.close(Caller::Host);
        }
    }

    /// Calls `f`, from a macrotask, with the loop open to the host.
    pub(crate) fn behind_dialog<R>(&self, f: impl FnOnce() -> R) -> R {
        self.entries.dialogs.update(|dialogs| dialogs + 1);
        self.announce(|| Event::Leaving);
        self.suspend();
        let _resume = OnDrop(|| {
            self.entries.dialogs.update(|dialogs| dialogs - 1);
            self.resume_as(self.caller());
            self.halt_if_panic_is_pending();
        });
        f()
    }

    pub(super) fn resume_as(&self, caller: Caller) {
        self.driver().enter(self, caller);
        self.restart_stopwatch();
    }

    fn suspend(&self) {
        self.shrink_if_sparse();
        self.ask_for_missed_frame();
        self.driver().leave(self);
    }

    /// Ends the loop now, or if it is running, when the outermost call returns.
    ///
    /// With `Caller::BlockOn`, a destructor's panic may propagate, and is resumed afterwards.
    pub(crate) fn close(&self, caller: Caller) {
        let entries = &self.entries;
        if self.is_running() {
            return entries.must_close.set(true);
        }
        if hooks::must_leak_tasks() {
            return;
        }
        entries.depth.set(1);
        entries.is_in_block_on.set(caller == Caller::BlockOn);
        self.tear_down();
        entries.depth.set(0);
        entries.is_in_block_on.set(false);
        entries.must_close.set(false);
        self.resume_pending_panic();
    }
}
