//! When to give back the memory that a burst of work needed.

use std::cell::Cell;
use std::time::Duration;

use microtick_timers::Instant;

/// Tables with fewer places than this are not worth shrinking.
const SMALL: usize = 4096;
/// Work that comes in waves then pays for growing them again at most this often.
const TIME_BETWEEN_SHRINKS: Duration = Duration::from_secs(1);

/// Remembers the latest shrink, since entries that were still in use may have kept the tables large.
pub(crate) struct Shrinker(Cell<Option<Shrink>>);

#[derive(Clone, Copy)]
struct Shrink {
    at: Instant,
    used: usize,
    room: usize,
}

impl Shrinker {
    pub(crate) const fn new() -> Self {
        Self(Cell::new(None))
    }

    pub(crate) fn reset(&self) {
        self.0.take();
    }

    /// Calls `shrink` if few of the tables' places are in use, and it is likely to help.
    #[inline]
    pub(crate) fn shrink_if_sparse(
        &self,
        room: impl Fn() -> usize,
        used: impl FnOnce() -> usize,
        shrink: impl FnOnce(),
    ) {
        let before = room();
        if before <= SMALL {
            return;
        }
        let used = used();
        let is_worth_it = self.0.get().is_none_or(|last| {
            if before > last.room {
                return last.at.elapsed() >= TIME_BETWEEN_SHRINKS;
            }
            // A shrink reads every table, so it waits for half of the rest to go, until few are left.
            used < last.used && (used <= last.used / 2 || used < 64)
        });
        if used * 8 < before && is_worth_it {
            shrink();
            let (at, room) = (Instant::now(), room());
            self.0.set(Some(Shrink { at, used, room }));
        }
    }
}
