//! What the seams hear of: observers of each event, and hosts and guests of new work.

use microtick_timers::Instant;
use microtick_timers::driver::TimerKey;

use super::{Loop, Macrotask, Microtask, Priority, WindowEvent};
use crate::support::out_of_line;

/// Something that the loop is doing.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    /// The task with this index is new, and has been queued.
    Spawned(u32),
    MicrotaskQueued(Microtask),
    /// The task that had this many ahead of it in the queue waits for a macrotask instead.
    #[allow(dead_code, reason = "only a guest needs it")]
    MicrotaskWithdrawn(usize),
    /// The tasks queued until the next `MicrotaskStarted` were woken by other threads.
    JoiningRemoteWakes,
    MicrotaskStarted(Microtask),
    MicrotaskFinished,
    /// The task with this index is about to be dropped, with no microtask of its own.
    Dropping(u32),
    /// With the moment at which it becomes ready.
    TimerArmed(TimerKey, Instant),
    /// Code has moved the virtual clock on.
    Advanced,
    /// A source is awaited, or a callback has asked for a turn that no queue gives.
    Requested(Macrotask),
    MacrotaskQueued(Priority, Macrotask),
    /// An action is given as `Macrotask::Callback`, whatever it was waiting for.
    Cancelled(Macrotask),
    MacrotaskStarted(Macrotask),
    MacrotaskFinished,
    /// Also sent after a checkpoint that followed no macrotask.
    TurnFinished,
    /// The call that ran the loop is over, or a dialog opens. If a host's handler unwinds, its turn
    /// has no other end.
    Leaving,
    Marked(&'a str),
    /// The loop is being dropped. Its tasks are still there, and no event follows.
    Ending,
}

/// What has changed, for a host or guest that may be about to sleep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    Microtask,
    Macrotask,
    /// A timer or frame has been given a time.
    Deadline,
    /// The virtual clock has been advanced.
    Clock,
    /// A source is awaited.
    Source,
    Cancelled,
}

impl Loop {
    /// Tells the observers of `event`.
    #[inline]
    pub(crate) fn announce<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if self.seams.is_observed() {
            out_of_line(move || self.seams.observers.with(|it| it.notice(self, event())));
        }
    }

    /// Tells a guest, and a host that has control, of `work`. Whatever makes work has to call it.
    #[inline]
    pub(crate) fn add_work<'a>(&self, work: Work, event: impl FnOnce() -> Option<Event<'a>>) {
        if self.seams.is_active() {
            out_of_line(move || self.tell_seams(work, event()));
        }
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    fn tell_seams(&self, work: Work, event: Option<Event<'_>>) {
        use Event::{Advanced, Cancelled, Spawned, TimerArmed};
        if let Some(event @ (Spawned(_) | TimerArmed(..) | Cancelled(_) | Advanced)) = event {
            self.seams.chooser.with(|it| it.notice(self, event));
        }
        event.inspect(|&event| self.announce(|| event));
        self.seams.guest.with(|it| it.notice_work(work));
        if self.seams.host_has_control.get() {
            self.seams.host.with(|it| it.notice_work(self, work));
        }
    }

    /// Tells the chooser and the observers that a macrotask's own code, or a microtask, has returned.
    #[inline]
    pub(super) fn after_code<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if self.seams.is_active() {
            out_of_line(move || self.seams.chooser.with(|it| it.after_code(self)));
            self.announce(event);
        }
    }

    pub(super) fn notify_window(&self, event: WindowEvent) {
        self.seams.window.with(|it| it.notice(self, event));
    }
}
