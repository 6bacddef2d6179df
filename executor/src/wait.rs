//! Looking for I/O between turns, and waiting when nothing is ready: rule 8 and the virtual clock.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use crate::macrotask::Macrotask;
use crate::state::Loop;
use crate::sys::{self, io};

/// A look costs up to five system calls, so a busy loop spreads it over this many turns...
const TURNS_BETWEEN_LOOKS: u64 = 64;
/// ...unless they are slow.
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(1);

/// When the next look is due, by whichever comes first.
#[derive(Clone, Copy)]
struct Look {
    turn: u64,
    real_time: Instant,
    loop_time: Instant,
}

pub(crate) struct Looks {
    /// On the loop's clock.
    latest: Cell<Option<Instant>>,
    next: Cell<Option<Look>>,
    /// Reused by each look.
    found: RefCell<Vec<io::SourceKey>>,
}

impl Looks {
    pub(crate) const fn new() -> Self {
        Self {
            latest: Cell::new(None),
            next: Cell::new(None),
            found: RefCell::new(Vec::new()),
        }
    }

    pub(crate) fn reset(&self) {
        self.latest.set(None);
        self.next.set(None);
        self.found.take();
    }
}

impl Loop {
    /// `now` is on the loop's clock.
    #[inline]
    pub(crate) fn look_for_io_if_overdue(&self, now: Instant) {
        let is_overdue = self.looks.next.get().is_none_or(|next| {
            self.turns.get() >= next.turn
                || now > next.loop_time
                || (self.is_virtual.get() && timers::real_now() > next.real_time)
        });
        if is_overdue {
            self.look_for_io();
        }
    }

    pub(crate) fn look_for_io_unless_done_since(&self, moment: Instant) {
        if self.looks.latest.get() < Some(moment) {
            self.look_for_io();
        }
    }

    fn plan_next_look(&self) {
        let now = Instant::now();
        self.looks.latest.set(Some(now));
        let loop_time = now + TIME_BETWEEN_LOOKS;
        self.looks.next.set(Some(Look {
            turn: self.turns.get() + TURNS_BETWEEN_LOOKS,
            real_time: match self.is_virtual.get() {
                true => timers::real_now() + TIME_BETWEEN_LOOKS,
                false => loop_time,
            },
            loop_time,
        }));
    }

    /// Queues the sources that are ready, without waiting.
    pub(crate) fn look_for_io(&self) {
        if io::any_watched() && !self.host.is_watching() {
            self.poll_for_io(Some(Duration::ZERO));
        }
    }

    fn poll_for_io(&self, timeout: Option<Duration>) {
        let mut found = self.looks.found.take();
        let result = io::wait(timeout, |source| found.push(source));
        for source in found.drain(..) {
            self.append_macrotask(Macrotask::Source(source));
        }
        self.looks.found.replace(found);
        self.plan_next_look();
        result.expect("the operating system's poller failed");
    }

    /// The next moment at which something becomes ready by the clock alone.
    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        let others = [self.next_frame_time(), self.next_idle_period()];
        (others
            .into_iter()
            .chain([timers::next_deadline()])
            .flatten())
        .min()
    }

    /// Lets time pass until something may be ready.
    pub(crate) fn wait(&self) {
        let deadline = self.next_deadline();
        if !self.is_virtual.get() {
            self.sleep(deadline.map(|deadline| deadline - Instant::now()));
        } else if let Some(deadline) = deadline
            && !self.remote.has_jobs_out()
        {
            self.jump_unless_ready(deadline);
        } else {
            self.sleep(self.patience());
        }
    }

    fn sleep(&self, timeout: Option<Duration>) {
        sys::sleep(&self.remote.inbox(), timeout, || self.poll_for_io(timeout));
    }

    fn jump_unless_ready(&self, deadline: Instant) {
        sys::hooks::before_clock_jump();
        self.look_for_io();
        if self.peek_macrotask().is_none() && !self.remote.inbox().has_mail() {
            timers::jump_to(deadline);
        }
    }
}
