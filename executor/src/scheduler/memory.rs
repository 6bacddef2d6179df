//! Giving back the memory that a burst of work needed.

use std::cell::Cell;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::Loop;

/// Tables with fewer places than this are not worth shrinking.
const SMALL: usize = 4096;
/// Work that comes in waves then pays for growing them again at most this often.
const TIME_BETWEEN_SHRINKS: Duration = Duration::from_secs(1);

/// The latest shrink. Entries that were still in use may have kept the tables large.
#[derive(Clone, Copy)]
pub(super) struct Shrink {
    at: Instant,
    used: usize,
    room: usize,
}

pub(super) type LastShrink = Cell<Option<Shrink>>;

impl Loop {
    /// Call it when the loop has nothing to run.
    #[inline]
    pub(super) fn shrink_if_sparse(&self) {
        let room = self.room();
        if room > SMALL {
            self.consider_shrinking(room);
        }
    }

    fn room(&self) -> usize {
        self.tasks().capacity()
            + timers::capacity()
            + self.callbacks.borrow().capacity()
            + self.microtasks.capacity()
            + self.inbox.capacity()
    }

    #[cold]
    fn consider_shrinking(&self, room: usize) {
        let used = self.tasks().live() + timers::count() + self.callbacks.borrow().len();
        let is_worth_it = self
            .last_shrink
            .get()
            .is_none_or(|last| match room > last.room {
                true => last.at.elapsed() >= TIME_BETWEEN_SHRINKS,
                // A shrink reads every table, so it waits for half of the rest to go, until few are left.
                false => used < last.used && (used <= last.used / 2 || used < 64),
            });
        if used * 8 < room && is_worth_it {
            self.tasks.borrow_mut().shrink_to_fit();
            self.joiners.borrow_mut().shrink_to_fit();
            self.callbacks.borrow_mut().shrink_to_fit();
            self.microtasks.shrink_to_fit();
            self.macrotasks.shrink_to_fit();
            self.inbox.shrink_to_fit();
            self.refused.clear();
            timers::shrink_to_fit();
            let (at, room) = (Instant::now(), self.room());
            self.last_shrink.set(Some(Shrink { at, used, room }));
        }
    }
}
