//! Which loop a future that is `Send` has its key from.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

crate::per_thread! {
    // The number of a home, or 0 with no loop.
    static OWN: Cell<u32> = Cell::new(0);
}
crate::per_thread! {
    static CURRENT: Cell<Home> = Cell::new(Home::NOWHERE);
}

/// Whether there can be other threads, which other loops, blocking jobs, a guest and a search need.
/// A test of it leaves the code for those out of a wasm module.
pub const HAS_THREADS: bool = cfg!(not(target_family = "wasm"));

/// Tells a loop from the others of the process, live or gone. It comes round only after 2³² more.
///
/// A key means something only on its own thread. So a sleep or a yield keeps this beside its key, and
/// one comparison tells it both that the thread has a loop and that the key is that loop's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home(NonZeroU32);

impl Home {
    /// That of a future which was made with no loop.
    pub const NOWHERE: Self = Self(NonZeroU32::MAX);

    /// This thread's loop, or the one that the thread [serves](Self::serve).
    #[inline]
    pub fn current() -> Self {
        CURRENT.with(Cell::get)
    }

    /// Whether it is this thread's loop, and that still has all the keys that it has given out.
    #[inline]
    pub fn is_here(self) -> bool {
        OWN.with(Cell::get) == self.0.get()
    }

    /// Gives this thread's loop a new one.
    pub fn renew() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let number = COUNT.fetch_add(1, Relaxed) % (u32::MAX - 1);
        let home = Self(NonZeroU32::MIN.saturating_add(number));
        OWN.with(|own| own.set(home.0.get()));
        home.serve();
        home
    }

    /// Makes it the home of what this thread makes, although the loop may be another's.
    pub fn serve(self) {
        CURRENT.with(|current| current.set(self));
    }

    /// Says that this thread's loop has gone.
    pub fn leave() {
        OWN.with(Cell::take);
        Self::NOWHERE.serve();
    }
}
