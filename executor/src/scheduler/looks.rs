//! Rule 8: when the loop last looked for I/O, and when it has to again.

use std::cell::Cell;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use crate::platform::io::SourceKey;

/// A look is a system call, so a busy loop spreads it over this many turns...
const TURNS_BETWEEN_LOOKS: u64 = 64;
/// ...unless they are slow.
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(1);

/// Times are on the loop's clock.
pub(crate) struct Looks {
    /// All that was ready by then has been queued.
    latest: Cell<Option<Instant>>,
    /// The turn and the time of the next look, whichever comes first.
    next: Cell<(u64, Instant)>,
    /// The last source that the latest look found, until its turn.
    pub(super) last_found: Cell<Option<SourceKey>>,
    /// Reused by each look.
    pub(super) found: Cell<Vec<SourceKey>>,
}

impl Looks {
    pub(super) const fn new() -> Self {
        Self {
            latest: Cell::new(None),
            next: Cell::new((0, timers::NEVER)),
            last_found: Cell::new(None),
            found: Cell::new(Vec::new()),
        }
    }

    pub(super) fn reset(&self) {
        self.forget_latest();
        self.found.take();
        self.next.set((0, timers::NEVER));
        self.last_found.take();
    }

    pub(crate) fn is_due(&self, turn: u64, now: Instant) -> bool {
        let (next_turn, next_time) = self.next.get();
        turn >= next_turn || now > next_time
    }

    /// Has the loop look again before it queues a timer.
    pub(crate) fn forget_latest(&self) {
        self.latest.take();
    }

    pub(super) fn has_looked_since(&self, moment: Instant) -> bool {
        self.latest.get() >= Some(moment)
    }

    /// A look has found all that was ready at `moment`. It ended at `now`, after `turn`.
    pub(crate) fn note(&self, moment: Instant, turn: u64, now: Instant) {
        self.latest.set(Some(moment));
        self.next
            .set((turn + TURNS_BETWEEN_LOOKS, now + TIME_BETWEEN_LOOKS));
    }

    pub(super) fn note_turn_of(&self, source: SourceKey) {
        self.last_found
            .update(|it| it.filter(|&last| last != source));
    }
}
