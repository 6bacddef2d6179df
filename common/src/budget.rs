//! The counting behind rule 12, for sockets, channels, files and pipes alike.
//!
//! A source gets 32 operations a turn. Once a poll has been refused one operation it is refused all,
//! or a spent source would look empty beside a ready one. Whoever refuses sees to the wake.

use std::cell::Cell;
use std::ptr;

/// Fewer would spend the time on turns, and more would delay timers.
pub const OPERATIONS_PER_TURN: u8 = 32;

struct Current {
    turn: Cell<u64>,
    /// `OPERATIONS_PER_TURN`, or 0 in a poll that has been refused, so one comparison tests both.
    limit: Cell<u8>,
}

crate::per_thread! {
    static CURRENT: Current = Current {
        turn: Cell::new(0),
        limit: Cell::new(OPERATIONS_PER_TURN),
    };
}

/// One source's operations in the current turn. It is plain data, so what holds one can be `Send`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    turn: u64,
    spent: u8,
}

impl Budget {
    /// One of which nothing is spent.
    pub const fn new() -> Self {
        Self { turn: 0, spent: 0 }
    }

    /// Whether an operation may be made now.
    #[inline]
    pub fn has_remaining(&self) -> bool {
        let spent = if self.turn == turn() { self.spent } else { 0 };
        spent < CURRENT.with(|current| current.limit.get())
    }

    /// Counts an operation that [`Self::has_remaining`] has allowed.
    #[inline]
    pub fn spend(&mut self) {
        self.renew();
        self.spent += 1;
    }

    /// Counts an operation, if it may be made now.
    #[inline]
    pub fn try_spend(&mut self) -> bool {
        self.renew();
        let has_remaining = self.has_remaining();
        if has_remaining {
            self.spent += 1;
        }
        has_remaining
    }

    /// Forgets what earlier turns have spent.
    #[inline]
    fn renew(&mut self) {
        let turn = turn();
        if self.turn != turn {
            *self = Self { turn, spent: 0 };
        }
    }
}

/// Renews every budget of this thread.
#[inline]
pub fn begin_turn() {
    CURRENT.with(|current| current.turn.update(|turn| turn + 1));
    set_refused(false);
}

/// Tells this turn from every other that the thread has had, in any loop.
#[inline]
pub fn turn() -> u64 {
    CURRENT.with(|current| current.turn.get())
}

/// Whether the current poll has been refused an operation.
#[inline]
pub fn is_refused() -> bool {
    CURRENT.with(|current| current.limit.get() == 0)
}

/// Has every operation refused for the rest of the current poll, or ends that.
#[inline]
pub fn set_refused(is_refused: bool) {
    let limit = if is_refused { 0 } else { OPERATIONS_PER_TURN };
    CURRENT.with(|current| current.limit.set(limit));
}

/// Tells this thread from the others that are running. It is never 0.
#[inline]
pub fn thread_id() -> usize {
    CURRENT.with(|current| ptr::from_ref(current).addr())
}
