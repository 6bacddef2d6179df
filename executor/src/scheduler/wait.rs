//! Rule 8: looking for I/O between turns, and waiting when nothing is ready.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Caller, Job, Loop, Macrotask, Priority};
use crate::platform::io::{self, SourceKey};
use crate::platform::{IN_MODEL, hooks};

/// A look is a system call, so a busy loop spreads it over this many turns...
const TURNS_BETWEEN_LOOKS: u64 = 64;
/// ...unless they are slow.
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(1);

/// The seam through which the loop waits. Each call has nothing of the loop borrowed.
pub(crate) trait Driver {
    /// Queues the sources that are ready, without waiting.
    fn look(&self, state: &Loop, look: Look);

    /// Sleeps until a source is ready, the inbox has something or `timeout` has passed. It may end
    /// sooner.
    fn park(&self, state: &Loop, timeout: Option<Duration>);

    /// Nothing is ready: moves the virtual clock to `deadline`, or as far as some earlier event.
    fn jump(&self, _state: &Loop, deadline: Instant) {
        timers::jump_to(deadline);
    }

    /// A host is about to take over the waiting, and will see only the poller and the inbox.
    fn make_way_for_host(&self, _state: &Loop) -> std::io::Result<()> {
        Ok(())
    }

    /// `caller` starts to run the loop, or goes on after a dialog.
    fn enter(&self, _state: &Loop, _caller: Caller) {}

    /// The loop stops running, or opens a dialog.
    fn leave(&self, _state: &Loop) {}

    /// The host has called `pump`, whether or not that can run anything.
    fn note_pump(&self) {}

    /// The loop is about to drop all that it holds.
    fn shut_down(&self, _state: &Loop) {}

    /// The loop has dropped its own work. Drops the driver's, and says whether there was any.
    fn release_work(&self, _state: &Loop) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    /// It comes between turns, and may be left to a thread that is watching the poller already.
    Routine,
    /// The order of turns depends on it.
    Required,
}

/// Times are on the loop's clock.
pub(super) struct Looks {
    latest: Cell<Option<Instant>>,
    /// The turn and the time of the next, whichever comes first.
    next: Cell<(u64, Instant)>,
    /// The last macrotask that the latest look found, until its turn.
    still_queued: Cell<Option<Macrotask>>,
    /// Reused by each look.
    found: RefCell<Vec<SourceKey>>,
}

impl Looks {
    pub(super) const fn new() -> Self {
        Self {
            latest: Cell::new(None),
            next: Cell::new((0, timers::NEVER)),
            still_queued: Cell::new(None),
            found: RefCell::new(Vec::new()),
        }
    }

    pub(super) fn reset(&self) {
        self.latest.take();
        self.next.set((0, timers::NEVER));
        self.still_queued.take();
        self.found.take();
    }
}

impl Loop {
    pub(crate) fn driver(&self) -> Rc<dyn Driver> {
        self.driver.borrow().clone().expect("a loop has a driver")
    }

    /// A driver that adds to the last one gets that from [`Self::driver`], and calls it.
    pub(crate) fn set_driver(&self, driver: Rc<dyn Driver>) {
        self.driver.replace(Some(driver));
    }

    /// While the sources of the last look are queued, another would only find them again.
    #[inline(always)]
    pub(super) fn is_look_due(&self, now: Instant) -> bool {
        let (turn, time) = self.looks.next.get();
        (self.turns() >= turn || now > time)
            && !self
                .looks
                .still_queued
                .get()
                .is_some_and(|last| self.is_live(last))
    }

    pub(super) fn has_looked_since(&self, moment: Instant) -> bool {
        self.looks.latest.get() >= Some(moment)
    }

    pub(crate) fn look(&self, look: Look) {
        if io::any_watched() {
            self.driver().look(self, look);
        }
    }

    /// For a driver: waits in the reactor, and queues the sources that are ready.
    pub(crate) fn poll_reactor(&self, timeout: Option<Duration>) {
        // A look vouches for the data that came before it began, and a sleep for all until its end.
        let began = (timeout == Some(Duration::ZERO)).then(|| self.now());
        let mut found = self.looks.found.take();
        let result = io::wait(timeout, |source| found.push(source));
        (self.looks.still_queued).set(found.last().copied().map(Macrotask::Source));
        for source in found.drain(..) {
            self.push_macrotask(Priority::UserVisible, Macrotask::Source(source));
        }
        self.looks.found.replace(found);

        let now = began.unwrap_or_else(|| self.now());
        self.looks.latest.set(Some(now));
        // This look must not vouch for a timeout that is armed later, with a deadline in the past.
        timers::note_time(now);
        (self.looks.next).set((self.turns() + TURNS_BETWEEN_LOOKS, now + TIME_BETWEEN_LOOKS));
        result.expect("the operating system's poller failed");
    }

    #[inline(always)]
    pub(super) fn run_source(&self, key: SourceKey) {
        if self.looks.still_queued.get() == Some(Macrotask::Source(key)) {
            self.looks.still_queued.set(None);
        }
        io::fire(key, |waker| self.wake_foreign(waker));
    }

    /// The next moment at which something becomes ready by the clock alone.
    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        let frame_or_idle = least(self.next_frame_time(), self.next_idle_period());
        least(frame_or_idle, timers::next_deadline())
    }

    /// Lets time pass until something may be ready, or the real time is `limit`.
    pub(super) fn wait(&self, limit: Option<Instant>) {
        self.shrink_if_sparse();
        #[cfg(all(feature = "sim", not(loom)))]
        if self.has_chooser_passed_time() {
            return;
        }
        let timeout = match self.next_deadline() {
            deadline if !self.is_virtual() => deadline.map(|deadline| deadline - self.now()),
            // Loom tries both the jump and letting a job end first.
            Some(deadline) if IN_MODEL || !self.has_blocking_jobs() => {
                return self.jump_unless_ready(deadline);
            }
            Some(_) => self.judge_held_clock(),
            None => self.chooser().and_then(|chooser| chooser.patience(self)),
        };
        if !self.is_halted() {
            let left = limit.map(|limit| limit - timers::real_now());
            self.driver().park(self, least(timeout, left));
            self.restart_stopwatch();
        }
    }

    fn jump_unless_ready(&self, deadline: Instant) {
        hooks::before_clock_jump();
        self.look(Look::Routine);
        if !self.has_queued_macrotask() && !self.inbox().has_any() {
            self.driver().jump(self, deadline);
        }
    }
}

/// Chaining the two as iterators would cost each wait dozens of instructions more.
#[inline]
fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        (one, other) => one.or(other),
    }
}

/// For a driver that has events of its own.
#[allow(dead_code, reason = "only some drivers need it")]
impl Loop {
    /// Queues a wake as a look queues a source.
    pub(crate) fn queue_found_wake(&self, waker: Waker) {
        let job = self.callbacks.borrow_mut().insert(Job::Wake(waker));
        self.push_macrotask(Priority::UserVisible, Macrotask::Wake(job));
        self.looks.still_queued.set(Some(Macrotask::Wake(job)));
    }

    /// All that was ready at `moment` has been queued. The time that this took is nobody's.
    pub(crate) fn note_look(&self, moment: Instant) {
        if self.stopwatch.is_sample_due() {
            self.restart_stopwatch();
        }
        self.looks.latest.set(Some(moment));
        let next = self.now() + TIME_BETWEEN_LOOKS;
        (self.looks.next).set((self.turns() + TURNS_BETWEEN_LOOKS, next));
    }

    /// Has a routine look come before the next turn that is chosen.
    pub(crate) fn look_soon(&self) {
        self.looks.next.set((0, timers::NEVER));
        self.looks.still_queued.take();
    }
}
