//! Containing panics, handing diagnostics to the user, and letting the chosen panics unwind.
//!
//! Nothing unwinds through the loop's own code. A panic that is to propagate is kept here, the loop
//! *halts* with its queues whole, and the call that entered it resumes the panic.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::{fmt, panic};

use microtick_common::{AsyncContext, Serial, budget};

use super::panic::Reported;
use super::{Diagnostic, OnPanic, Origin};
use crate::platform::{Payload, catch, discard, message, print_error};

pub(crate) type Handler = Box<dyn FnMut(&Diagnostic)>;

/// Its methods call the user's handler, so nothing may be borrowed.
pub(crate) struct Reporter {
    on_panic: Cell<OnPanic>,
    handler: Cell<Option<Handler>>,
    /// The reports that wait for the handler, such as those that its own doings raise.
    backlog: RefCell<VecDeque<Diagnostic>>,
    is_reporting: Cell<bool>,
    /// Whether `block_on` or `run` is there to unwind out of.
    is_in_block_on: Cell<bool>,
    /// Behind a modal dialog the loop goes on, since a panic must not unwind into the toolkit.
    is_behind_dialog: Cell<bool>,
    /// The panic that is to unwind.
    panic: RefCell<Option<(Origin, Payload)>>,
    is_halted: Cell<bool>,
}

impl Reporter {
    pub(crate) const fn new() -> Self {
        Self {
            on_panic: Cell::new(OnPanic::Report),
            handler: Cell::new(None),
            backlog: RefCell::new(VecDeque::new()),
            is_reporting: Cell::new(false),
            is_in_block_on: Cell::new(false),
            is_behind_dialog: Cell::new(false),
            panic: RefCell::new(None),
            is_halted: Cell::new(false),
        }
    }

    pub(crate) fn configure(&self, on_panic: OnPanic, handler: Option<Handler>) {
        self.on_panic.set(on_panic);
        self.handler.set(handler);
    }

    pub(crate) fn has_handler(&self) -> bool {
        let handler = self.handler.take();
        let has_handler = handler.is_some();
        self.handler.set(handler);
        has_handler
    }

    /// Says whether there was a handler to drop.
    pub(crate) fn drop_handler(&self) -> bool {
        let drop_it = |handler| self.call(Origin::Foreign, || drop(handler));
        self.handler.take().map(drop_it).is_some()
    }

    /// Call it whenever the loop is entered or left, and when a dialog opens or closes.
    pub(crate) fn set_callers(&self, is_in_block_on: bool, is_behind_dialog: bool) {
        self.is_in_block_on.set(is_in_block_on);
        self.is_behind_dialog.set(is_behind_dialog);
        self.halt_if_panicking();
    }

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

    /// Deals with a panic that nobody collects, as `OnPanic` says.
    #[cold]
    pub(crate) fn handle_panic(&self, origin: Origin, payload: Payload) {
        let propagates = self.on_panic.get() == OnPanic::Propagate && self.is_in_block_on.get();
        if payload.is::<Reported>() {
            discard(payload);
        } else if propagates && self.panic.borrow().is_none() {
            self.keep_panic(origin, payload);
        } else {
            self.report_panic(origin, payload);
        }
    }

    /// For a panic that a handle may still collect. Under `OnPanic::ReportAtOnce` this marks it as
    /// reported, and gives the report to make.
    pub(crate) fn mark_held_panic(
        &self,
        origin: Origin,
        payload: Payload,
    ) -> (Payload, Option<Diagnostic>) {
        if self.on_panic.get() != OnPanic::ReportAtOnce {
            return (payload, None);
        }
        let message = message(&payload);
        (
            Box::new(Reported(payload)),
            Some(Diagnostic::Panic { origin, message }),
        )
    }

    /// The panic of `block_on`'s future always unwinds, so one that was ahead of it is reported.
    #[cold]
    pub(crate) fn unwind_from_root(&self, origin: Origin, payload: Payload) {
        let displaced = self.panic.take();
        self.keep_panic(origin, payload);
        if let Some((origin, payload)) = displaced {
            self.report_panic(origin, payload);
        }
    }

    fn report_panic(&self, origin: Origin, payload: Payload) {
        let message = message(&payload);
        discard(payload);
        self.report(Diagnostic::Panic { origin, message });
    }

    #[cold]
    pub(crate) fn report(&self, diagnostic: Diagnostic) {
        self.backlog.borrow_mut().push_back(diagnostic);
        if self.is_reporting.replace(true) {
            return;
        }
        // What the handler starts is no part of the work that it hears about.
        let _entered = AsyncContext::default().enter();
        let (mut handler, taken_at) = (self.handler.take(), Serial::next());
        let next = || self.backlog.borrow_mut().pop_front();
        while let Some(diagnostic) = next() {
            match handler.as_mut().map(|f| catch(|| f(&diagnostic))) {
                None => print_error(&diagnostic),
                // A handler's panic is how a test says "fail", and cannot be reported to the handler.
                Some(Err(panic)) if self.is_in_block_on.get() => {
                    self.keep_panic(Origin::Foreign, panic)
                }
                Some(result) => result.unwrap_or_else(discard),
            }
        }
        self.backlog.take();
        self.is_reporting.set(false);
        // The handler may have dropped its own loop.
        if !taken_at.has_outlived_its_loop() {
            self.handler.set(handler);
        }
    }

    /// Whether the loop should start nothing more, so that a panic can unwind.
    pub(crate) fn is_halted(&self) -> bool {
        self.is_halted.get()
    }

    /// Halts at once with a panic, even behind a dialog, for a loop that cannot go on.
    pub(crate) fn halt(&self, why: impl fmt::Display) {
        let Err(payload) = catch::<Infallible>(|| panic!("{why}"));
        self.keep_panic(Origin::Foreign, payload);
        self.is_halted.set(true);
    }

    /// Calls `step` until it returns `false`, and only then lets the loop halt.
    pub(crate) fn despite_halt(&self, mut step: impl FnMut() -> bool) {
        let mut has_halted = false;
        while step() {
            has_halted |= self.is_halted.take();
        }
        self.is_halted.update(|halts| halts || has_halted);
    }

    /// Resumes the panic for which the loop has halted, if it has.
    pub(crate) fn resume_panic(&self) {
        if self.is_halted.take()
            && let Some((_, payload)) = self.panic.take()
        {
            panic::resume_unwind(payload);
        }
    }

    /// For a loop that is dropped by an unwind, where a second panic would abort the process.
    pub(crate) fn report_kept_panic(&self) {
        if let Some((origin, payload)) = self.panic.take() {
            self.report_panic(origin, payload);
        }
    }

    /// Has `payload` unwind out of the loop, unless another is to.
    fn keep_panic(&self, origin: Origin, payload: Payload) {
        if self.panic.borrow().is_some() {
            return discard(payload);
        }
        self.panic.replace(Some((origin, payload)));
        self.halt_if_panicking();
    }

    fn halt_if_panicking(&self) {
        if self.panic.borrow().is_some() && !self.is_behind_dialog.get() {
            self.is_halted.set(true);
        }
    }
}
