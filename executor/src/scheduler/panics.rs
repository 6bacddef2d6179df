//! Containing panics and reporting trouble, and letting the chosen panics unwind out of the loop.
//!
//! Nothing unwinds through the loop's own code. A panic that is to propagate is kept here, the loop
//! *halts* with its queues whole, and the call that entered it resumes the panic.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::{fmt, panic};

use microtick_common::{Serial, budget};

use super::{Diagnostic, Loop, Origin};
use crate::platform::{Payload, catch, discard, message, print_error};
use crate::task::cell::TaskRef;

/// What to do with a panic that no [`JoinHandle`](crate::JoinHandle) collects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnPanic {
    /// Report it as a [`Diagnostic`], and go on.
    #[default]
    Report,
    /// Let it unwind out of `block_on` or `run`. Outside those it is reported.
    Propagate,
    /// As `Report`, without waiting to see whether a handle collects it.
    ///
    /// A task's panic is reported as it happens, unless its `JoinHandle` has been polled. The
    /// handle still gives the panic, and dropping it reports nothing more. This is for an app that
    /// keeps handles only to abort them, and would otherwise hear nothing until it drops one.
    ReportAtOnce,
}

/// The payload of a panic that has been reported, and still waits for its handle.
struct Reported(Payload);

/// The payload that the task panicked with.
pub(crate) fn original_payload(payload: Payload) -> Payload {
    (payload.downcast::<Reported>()).map_or_else(|payload| payload, |reported| reported.0)
}

type Handler = Box<dyn FnMut(&Diagnostic)>;

pub(super) struct Panics {
    pending: RefCell<Option<(Origin, Payload)>>,
    is_halted: Cell<bool>,
    handler: Cell<Option<Handler>>,
    /// `Some` while the handler runs, with the reports that its own doings raise.
    backlog: RefCell<Option<VecDeque<Diagnostic>>>,
}

impl Panics {
    pub(super) const fn new() -> Self {
        Self {
            pending: RefCell::new(None),
            is_halted: Cell::new(false),
            handler: Cell::new(None),
            backlog: RefCell::new(None),
        }
    }

    pub(super) fn has_handler(&self) -> bool {
        let handler = self.handler.take();
        let has_handler = handler.is_some();
        self.handler.set(handler);
        has_handler
    }

    pub(super) fn take_handler(&self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.handler.take()?))
    }
}

impl Loop {
    /// Runs user code, and contains its panic.
    #[inline]
    pub(crate) fn call(&self, origin: Origin, f: impl FnOnce()) {
        // A poll may be under way, whose own refusal has to last.
        let was_refused = budget::is_refused();
        let result = catch(f);
        budget::set_refused(was_refused);
        if let Err(payload) = result {
            self.handle_panic(origin, payload);
        }
    }

    #[cold]
    pub(crate) fn handle_panic(&self, origin: Origin, payload: Payload) {
        if payload.is::<Reported>() {
            discard(payload);
        } else if self.settings.get().on_panic == OnPanic::Propagate
            && self.entries.is_in_block_on()
        {
            self.unwind(origin, payload);
        } else {
            self.report_panic(origin, payload);
        }
    }

    /// `task` has panicked, and its handle has been neither polled nor dropped.
    #[cold]
    pub(super) fn report_held_panic(&self, task: &TaskRef) {
        let mut report = None;
        task.map_panic(|payload| {
            let (payload, message) = self.mark_if_reported_at_once(payload);
            report = message;
            payload
        });
        if let Some(message) = report {
            let origin = Origin::Task(task.info());
            self.report(Diagnostic::Panic { origin, message });
        }
    }

    /// Under `OnPanic::ReportAtOnce` this gives the message, which the caller must report.
    pub(crate) fn mark_if_reported_at_once(&self, payload: Payload) -> (Payload, Option<String>) {
        if self.settings.get().on_panic != OnPanic::ReportAtOnce {
            return (payload, None);
        }
        let message = message(&payload);
        (Box::new(Reported(payload)), Some(message))
    }

    fn report_panic(&self, origin: Origin, payload: Payload) {
        let message = message(&payload);
        discard(payload);
        self.report(Diagnostic::Panic { origin, message });
    }

    pub(crate) fn set_diagnostic_handler(&self, handler: Handler) {
        self.panics.handler.set(Some(handler));
    }

    /// Calls the user's handler, so nothing may be borrowed.
    #[cold]
    pub(crate) fn report(&self, diagnostic: Diagnostic) {
        let Panics { backlog, .. } = &self.panics;
        if let Some(backlog) = &mut *backlog.borrow_mut() {
            return backlog.push_back(diagnostic);
        }
        backlog.replace(Some([diagnostic].into()));
        let (mut handler, taken_at) = (self.panics.handler.take(), Serial::next());
        let next = || backlog.borrow_mut().as_mut()?.pop_front();
        while let Some(diagnostic) = next() {
            match handler.as_mut().map(|f| catch(|| f(&diagnostic))) {
                None => print_error(&diagnostic),
                // That is how a test says "fail", and it cannot be reported to the handler.
                Some(Err(payload)) if self.entries.is_in_block_on() => {
                    self.keep_or_discard(payload)
                }
                Some(result) => result.unwrap_or_else(discard),
            }
        }
        backlog.take();
        if !taken_at.has_outlived_its_loop() {
            self.panics.handler.set(handler);
        }
    }

    /// Whether the loop should start nothing more, and return to the call that entered it.
    #[inline]
    pub(crate) fn is_halted(&self) -> bool {
        self.panics.is_halted.get()
    }

    /// Halts at once with a panic, even behind a dialog, for a loop that cannot go on.
    pub(crate) fn halt(&self, why: impl fmt::Display) {
        let Err(payload) = catch::<Infallible>(|| panic!("{why}"));
        self.keep_or_discard(payload);
        self.panics.is_halted.set(true);
    }

    /// Calls `step` until it returns `false`, and only then lets the loop halt.
    pub(super) fn despite_halt(&self, mut step: impl FnMut() -> bool) {
        let mut has_halted = false;
        while step() {
            has_halted |= self.panics.is_halted.take();
        }
        self.panics.is_halted.update(|halts| halts || has_halted);
    }

    /// Has `payload` unwind out of `block_on` or `run`. If another is ahead of it, it is reported.
    fn unwind(&self, origin: Origin, payload: Payload) {
        if let Err(payload) = self.keep_panic(origin.clone(), payload) {
            self.report_panic(origin, payload);
        }
    }

    /// The panic of `block_on`'s future always unwinds, so one that was ahead of it is reported.
    pub(super) fn unwind_from_root(&self, origin: Origin, payload: Payload) {
        let displaced = self.panics.pending.take();
        self.unwind(origin, payload);
        if let Some((origin, payload)) = displaced {
            self.report_panic(origin, payload);
        }
    }

    fn keep_or_discard(&self, payload: Payload) {
        (self.keep_panic(Origin::Foreign, payload)).unwrap_or_else(discard);
    }

    fn keep_panic(&self, origin: Origin, payload: Payload) -> Result<(), Payload> {
        if self.panics.pending.borrow().is_some() {
            return Err(payload);
        }
        self.panics.pending.replace(Some((origin, payload)));
        self.halt_if_panic_is_pending();
        Ok(())
    }

    /// Behind a modal dialog the loop goes on: the panic must not unwind into the toolkit.
    pub(super) fn halt_if_panic_is_pending(&self) {
        if self.panics.pending.borrow().is_some() && self.dialogs() == 0 {
            self.panics.is_halted.set(true);
            self.microtasks.pause_before_next();
        }
    }

    /// Resumes the panic for which the loop has halted, if it has.
    pub(super) fn resume_pending_panic(&self) {
        if self.panics.is_halted.take()
            && let Some((_, payload)) = self.panics.pending.take()
        {
            panic::resume_unwind(payload);
        }
    }
}
