//! The virtual clock.

use std::cell::Cell;
use std::time::Duration;

use microtick_common::per_thread;

use crate::{Instant, timers};

per_thread! {
    static VIRTUAL_NOW: Cell<Option<Instant>> = Cell::new(None);
}

/// The virtual time, if this thread's loop runs on it.
#[inline]
pub(crate) fn virtual_now() -> Option<Instant> {
    VIRTUAL_NOW.with(Cell::get)
}

pub(crate) fn set_virtual_now(now: Option<Instant>) {
    VIRTUAL_NOW.with(|cell| cell.set(now.map(|now| now.min(Instant::LAST))));
}

/// Moves the virtual clock forward, as if the caller had been busy for `by`.
///
/// It runs nothing: timers that come due wait for their turns as usual.
///
/// # Panics
///
/// Unless this thread's loop was built with `Builder::virtual_time`.
#[track_caller]
pub fn advance(by: Duration) {
    let Some(now) = virtual_now() else {
        panic!(
            "`time::advance` needs a virtual clock, and this thread has none: build the loop \
             with `EventLoop::builder().virtual_time()`, or use `time::sleep` to wait"
        );
    };
    timers::scheduler().before_advance();
    set_virtual_now(Some(now + by));
    timers::scheduler().after_advance();
}
