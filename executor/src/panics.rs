//! Containing panics, and letting the chosen ones unwind out of the loop.
//!
//! Nothing unwinds through the loop's own code. A panic that is to propagate is kept here, the loop
//! *halts* with its queues whole, and the call that entered it resumes the panic.

use std::any::Any;
use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::task::Waker;

use crate::diagnostic::{Diagnostic, Origin};
use crate::state::Loop;
use crate::sys::hooks;

/// What to do with a panic that no [`JoinHandle`](crate::JoinHandle) collects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnPanic {
    /// Report it as a [`Diagnostic`], and go on.
    #[default]
    Report,
    /// Let it unwind out of `block_on` or `run`. Outside those it is reported.
    Propagate,
}

pub(crate) type Payload = Box<dyn Any + Send>;

#[inline]
pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Payload> {
    hooks::catch_unwind(AssertUnwindSafe(f))
}

pub(crate) fn message(payload: &Payload) -> String {
    let text = (payload.downcast_ref::<&str>().copied())
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("(a payload that is not text)").to_owned()
}

/// Drops a payload, whose destructor may panic in its turn. A third is leaked, to make an end.
fn discard(payload: Payload) {
    if let Err(second) = catch(|| drop(payload))
        && let Err(third) = catch(|| drop(second))
    {
        std::mem::forget(third);
    }
}

pub(crate) struct Panics {
    pub(crate) action: Cell<OnPanic>,
    pending: Cell<Option<(Origin, Payload)>>,
    is_halted: Cell<bool>,
}

impl Panics {
    pub(crate) const fn new() -> Self {
        Self {
            action: Cell::new(OnPanic::Report),
            pending: Cell::new(None),
            is_halted: Cell::new(false),
        }
    }

    /// Whether the loop should start nothing more, and return to the call that entered it.
    #[inline]
    pub(crate) fn is_halted(&self) -> bool {
        self.is_halted.get()
    }

    /// Takes the panic for which the loop has halted.
    pub(crate) fn take_pending(&self) -> Option<Payload> {
        let (_, payload) = self.is_halted.take().then(|| self.pending.take())??;
        Some(payload)
    }
}

impl Loop {
    /// Runs user code, and contains its panic.
    #[inline]
    pub(crate) fn call(&self, origin: Origin, f: impl FnOnce()) {
        if let Err(payload) = catch(f) {
            self.handle_panic(origin, payload);
        }
    }

    /// Wakes a waker that may be another library's.
    #[inline]
    pub(crate) fn wake_foreign(&self, waker: Waker) {
        if let Err(payload) = catch(|| waker.wake()) {
            self.handle_panic(Origin::Foreign, payload);
        }
    }

    #[cold]
    pub(crate) fn handle_panic(&self, origin: Origin, payload: Payload) {
        if self.panics.action.get() == OnPanic::Propagate && self.entries.is_driving() {
            self.unwind(origin, payload);
        } else {
            self.report_panic(origin, payload);
        }
    }

    fn report_panic(&self, origin: Origin, payload: Payload) {
        let message = message(&payload);
        discard(payload);
        self.report(Diagnostic::Panic { origin, message });
    }

    /// Has `payload` unwind out of `block_on` or `run`. If another is ahead of it, it is reported.
    fn unwind(&self, origin: Origin, payload: Payload) {
        if let Err(payload) = self.keep_panic(origin.clone(), payload) {
            self.report_panic(origin, payload);
        }
    }

    /// The panic of `block_on`'s future always unwinds, so one that was ahead of it is reported.
    pub(crate) fn unwind_from_root(&self, origin: Origin, payload: Payload) {
        let displaced = self.panics.pending.take();
        self.unwind(origin, payload);
        if let Some((origin, payload)) = displaced {
            self.report_panic(origin, payload);
        }
    }

    /// A diagnostic handler's panic is how a test says "fail", and it cannot be reported there.
    pub(crate) fn unwind_from_handler(&self, payload: Payload) {
        if self.entries.is_driving() {
            self.keep_panic(Origin::Foreign, payload)
                .unwrap_or_else(discard);
        } else {
            discard(payload);
        }
    }

    /// Halts at once, even behind a dialog, for a loop that cannot go on.
    pub(crate) fn halt(&self, payload: Payload) {
        self.keep_panic(Origin::Foreign, payload)
            .unwrap_or_else(discard);
        self.panics.is_halted.set(true);
    }

    fn keep_panic(&self, origin: Origin, payload: Payload) -> Result<(), Payload> {
        if let Some(earlier) = self.panics.pending.take() {
            self.panics.pending.set(Some(earlier));
            return Err(payload);
        }
        self.panics.pending.set(Some((origin, payload)));
        self.halt_if_panic_is_pending();
        Ok(())
    }

    /// Behind a modal dialog the loop goes on: the panic must not unwind into the toolkit.
    pub(crate) fn halt_if_panic_is_pending(&self) {
        let pending = self.panics.pending.take();
        if pending.is_some() && !self.entries.is_behind_dialog() {
            self.panics.is_halted.set(true);
            self.microtasks.countdown.set(0);
        }
        self.panics.pending.set(pending);
    }
}
