//! Numbers that a thread never gives out twice.

use std::cell::Cell;
use std::marker::PhantomData;
use std::num::NonZeroU64;

crate::per_thread! {
    static NEXT: Cell<NonZeroU64> = Cell::new(NonZeroU64::MIN);
}
crate::per_thread! {
    static FIRST_OF_THIS_LOOP: Cell<NonZeroU64> = Cell::new(NonZeroU64::MIN);
}

/// A number that counts up on each thread, through all the loops that it has.
///
/// So it tells a thing from whatever takes its place later, and whether the loop that had the
/// thing has gone. What can leave its thread has to ask its [`Home`](crate::Home) instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serial(pub(crate) NonZeroU64, pub(crate) PhantomData<*const ()>);

impl Serial {
    /// One that is above every other so far.
    #[inline]
    pub fn next() -> Self {
        let number = NEXT.with(|next| next.replace(next.get().checked_add(1).expect("centuries")));
        Self(number, PhantomData)
    }

    /// Whether a loop has been dropped on this thread since it was given out.
    #[inline]
    pub fn has_outlived_its_loop(self) -> bool {
        self.0 < FIRST_OF_THIS_LOOP.with(Cell::get)
    }

    /// Says that the loop has let go of everything that has a serial so far, which makes it a new home.
    pub fn end_loop() {
        FIRST_OF_THIS_LOOP.with(|first| first.set(NEXT.with(Cell::get)));
        crate::Home::renew();
    }
}
