//! The system's entropy, as one seeded stream.

use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use microtick_common::mix;

use crate::explore::isolate::copy;

/// The seed in its upper half, and a count of the calls in its lower.
static STATE: AtomicU64 = AtomicU64::new(0);

/// Goes on from the count of calls that the test made before its search, so that none is repeated.
pub(in crate::explore::isolate) fn start(seed: u32) {
    STATE.fetch_add(u64::from(seed) << 32, Relaxed);
}

/// The copy's is seeded too, for what the test makes before its search.
pub unsafe fn getrandom(buf: *mut u8, length: usize, _: c_uint) -> Option<isize> {
    copy::directory()?;
    let mut rng = fastrand::Rng::with_seed(mix(STATE.fetch_add(1, Relaxed), 1));
    // SAFETY: the caller gives that much room.
    (0..length).for_each(|place| unsafe { buf.add(place).write(rng.u8(..)) });
    Some(length as isize)
}

pub unsafe fn getentropy(buf: *mut u8, length: usize) -> Option<c_int> {
    // SAFETY: the contracts are alike.
    unsafe { getrandom(buf, length, 0) }.map(|_| 0)
}
