//! Entering and leaving the loop.

use microtick_common::AsyncContext;

use super::{Event, Loop, WindowEvent};
use crate::support::{OnDrop, trampoline};
use crate::task::LoopId;

/// The kind of call that runs the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// `block_on` or `run`: it may sleep, and a panic may unwind out of it.
    BlockOn,
    Host,
}

/// Whether the thread has a loop, who is running it, and how far it has come.
#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub(crate) id: LoopId,
    /// How many macrotasks have started.
    pub(crate) turns: u64,
    /// How many polls of tasks have started.
    pub(crate) polls: u64,
    /// How many calls are running the loop. Only a modal dialog makes it more than one.
    pub(crate) depth: u32,
    /// How many modal dialogs are open.
    pub(crate) dialogs: u32,
    /// Whether the outermost call is `block_on` or `run`.
    pub(super) is_in_block_on: bool,
    pub(super) has_root_ended: bool,
    /// [`Loop::close`], if the `EventLoop` was dropped while the loop ran. A program that never drops
    /// one then has no code for that.
    pub(super) pending_close: Option<fn(&Loop, Caller)>,
}

impl Status {
    pub(super) const NO_LOOP: Self = Self {
        id: LoopId::NONE,
        turns: 0,
        polls: 0,
        depth: 0,
        dialogs: 0,
        is_in_block_on: false,
        has_root_ended: false,
        pending_close: None,
    };

    /// Whether code of the loop's is on the stack, with no dialog above it.
    pub(crate) fn is_busy(self) -> bool {
        self.depth > self.dialogs
    }

    /// Who is running the turn that is under way.
    pub(super) fn caller(self) -> Caller {
        match self.dialogs {
            0 if self.is_in_block_on => Caller::BlockOn,
            _ => Caller::Host,
        }
    }
}

impl Loop {
    #[inline]
    pub(super) fn update(&self, change: impl FnOnce(&mut Status)) {
        let mut status = self.status();
        change(&mut status);
        self.status.set(status);
    }

    /// Calls `f` as the loop's own code, and then resumes the panic for which it halted, if any.
    pub(crate) fn enter<R>(&self, caller: Caller, f: impl FnOnce() -> R) -> R {
        self.update(|it| it.depth += 1);
        self.update(|it| it.is_in_block_on |= caller == Caller::BlockOn);
        let _leave = OnDrop(|| self.leave());
        // Work that has no context of its own must not get the caller's.
        let _entered = AsyncContext::default().enter();
        self.notify_window(WindowEvent::Entering);
        self.take_control(self.status().caller());
        // A destructor that is being dropped iteratively may wait here for another to have run.
        let result = trampoline::outside(f);
        self.reporter.resume_panic();
        result
    }

    fn leave(&self) {
        let is_outermost = self.status().depth == 1;
        let close = self.status().pending_close.filter(|_| is_outermost);
        self.update(|it| it.is_in_block_on &= !is_outermost);
        self.update(|it| it.has_root_ended &= !is_outermost);
        self.give_up_control(close.is_some());
        self.update(|it| it.depth -= 1);
        if let Some(close) = close {
            close(self, Caller::Host);
        }
    }

    /// Calls `f`, from a macrotask, with the loop open to the host.
    pub(crate) fn behind_dialog<R>(&self, f: impl FnOnce() -> R) -> R {
        self.update(|it| it.dialogs += 1);
        self.give_up_control(false);
        let _resume = OnDrop(|| {
            self.update(|it| it.dialogs -= 1);
            self.take_control(self.status().caller());
        });
        f()
    }

    pub(super) fn take_control(&self, caller: Caller) {
        let (status, seams) = (self.status(), &self.seams);
        self.reporter
            .set_callers(status.is_in_block_on, status.dialogs > 0);
        seams.set_host_has_control(false);
        seams.host.with(|host| host.enter(caller));
        self.monitor.restart(self.clock.read());
    }

    fn give_up_control(&self, is_closing: bool) {
        let status = self.status();
        self.announce(|| Event::Leaving);
        self.reporter
            .set_callers(status.is_in_block_on, status.dialogs > 0);
        if !is_closing {
            self.shrink_if_sparse();
            self.notify_window(WindowEvent::Leaving);
            self.seams.host.with(|host| host.leave(self));
            self.seams.set_host_has_control(self.seams.host.is_set());
        }
    }
}
