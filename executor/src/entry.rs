//! Entering and leaving the loop: who is running it, and who may.

use std::cell::Cell;
use std::panic;

use crate::probe::Event;
use crate::state::Loop;
use crate::sys::hooks;

/// The kind of call that runs the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// `block_on` or `run`: it may sleep, and a panic may unwind out of it.
    Driver,
    Pump,
    /// `host::dispatch` or `host::frame`.
    Handler,
}

pub(crate) struct Entries {
    /// How many calls are running the loop. Only a modal dialog makes it more than one.
    depth: Cell<u32>,
    /// Whether code of the loop's is on the stack, with no dialog above it.
    is_busy: Cell<bool>,
    is_driving: Cell<bool>,
    dialogs: Cell<u32>,
    /// The `EventLoop` was dropped while the loop ran.
    is_doomed: Cell<bool>,
    /// The future of `block_on` has ended, and its checkpoint has not.
    pub(crate) has_finished_root: Cell<bool>,
}

impl Entries {
    pub(crate) const fn new() -> Self {
        Self {
            depth: Cell::new(0),
            is_busy: Cell::new(false),
            is_driving: Cell::new(false),
            dialogs: Cell::new(0),
            is_doomed: Cell::new(false),
            has_finished_root: Cell::new(false),
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.depth.get() > 0
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.is_busy.get()
    }

    pub(crate) fn is_driving(&self) -> bool {
        self.is_driving.get()
    }

    pub(crate) fn dialogs(&self) -> u32 {
        self.dialogs.get()
    }

    pub(crate) fn is_behind_dialog(&self) -> bool {
        self.dialogs.get() > 0
    }

    /// Whether the call that runs this checkpoint would return if only it ended.
    pub(crate) fn has_waiting_caller(&self) -> bool {
        let is_hosted = !self.is_driving() || self.is_behind_dialog();
        is_hosted || self.has_finished_root.get()
    }
}

impl Loop {
    /// Calls `f` as the loop's own code, and then resumes the panic for which it halted, if any.
    pub(crate) fn enter<R>(&self, caller: Caller, f: impl FnOnce() -> R) -> R {
        let _leave = self.begin(caller);
        let result = f();
        if let Some(payload) = self.panics.take_pending() {
            panic::resume_unwind(payload);
        }
        result
    }

    fn begin(&self, caller: Caller) -> Leave<'_> {
        let entries = &self.entries;
        entries.depth.update(|depth| depth + 1);
        entries.is_busy.set(true);
        if caller == Caller::Driver {
            entries.is_driving.set(true);
        }
        self.forget_unwanted_frame();
        self.take_over_from_host(caller);
        Leave(self)
    }

    /// Calls `f`, from a macrotask, with the loop open to the host.
    pub(crate) fn behind_dialog<R>(&self, f: impl FnOnce() -> R) -> R {
        struct Resume<'a>(&'a Loop);
        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                let entries = &self.0.entries;
                entries.dialogs.update(|dialogs| dialogs - 1);
                entries.is_busy.set(true);
                let is_driving = entries.is_driving() && !entries.is_behind_dialog();
                let caller = if is_driving {
                    Caller::Driver
                } else {
                    Caller::Handler
                };
                self.0.take_over_from_host(caller);
                self.0.halt_if_panic_is_pending();
            }
        }
        self.entries.dialogs.update(|dialogs| dialogs + 1);
        let _resume = Resume(self);
        self.open_to_host();
        f()
    }

    fn open_to_host(&self) {
        self.hand_over_to_host();
        self.entries.is_busy.set(false);
    }

    /// Ends the loop now, or if it is running, when the outermost call returns.
    ///
    /// With `Caller::Driver`, a destructor's panic may propagate, and is resumed afterwards.
    pub(crate) fn close(&self, caller: Caller) {
        let entries = &self.entries;
        if entries.is_running() {
            entries.is_doomed.set(true);
            return;
        }
        if hooks::must_leak_tasks() {
            return;
        }
        entries.depth.set(1);
        entries.is_busy.set(true);
        entries.is_driving.set(caller == Caller::Driver);
        self.tear_down();
        entries.depth.set(0);
        entries.is_busy.set(false);
        entries.is_driving.set(false);
        entries.is_doomed.set(false);
        if let Some(payload) = self.panics.take_pending() {
            panic::resume_unwind(payload);
        }
    }
}

struct Leave<'a>(&'a Loop);

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        self.0.probe(|| Event::Leaving);
        let entries = &self.0.entries;
        if entries.depth.get() == 1 {
            entries.is_driving.set(false);
        }
        if entries.depth.get() > 1 || !entries.is_doomed.get() {
            self.0.open_to_host();
        }
        entries.depth.update(|depth| depth - 1);
        if !entries.is_running() && entries.is_doomed.get() {
            self.0.close(Caller::Handler);
        }
    }
}
