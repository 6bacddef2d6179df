//! The system's entropy. A run's is one seeded stream.
//!
//! The copy that makes a search must come to it with the inputs that the test had, or the test would
//! take the result of one case for another's. So it is given what the test's thread has drawn.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{c_int, c_uint};
use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::{slice, thread};

use microtick_common::mix;

use crate::explore::isolate::run;

/// A thread's `HashMap`s take 16 bytes in all, and `rand` 32 for each 64 KiB that it gives.
const MOST_KEPT: usize = 4096;

/// The seed in its upper half, and a count of the calls in its lower.
static STATE: AtomicU64 = AtomicU64::new(0);
/// In a copy: the name of the test's thread, and what that has yet to draw again.
static REPEATED: OnceLock<(String, Mutex<VecDeque<u8>>)> = OnceLock::new();

thread_local! {
    /// It is no `Vec`, since an allocator may be the one that asks.
    static DRAWN: RefCell<[u8; MOST_KEPT]> = const { RefCell::new([0; MOST_KEPT]) };
    static DRAWN_LENGTH: Cell<usize> = const { Cell::new(0) };
}

pub(in crate::explore::isolate) fn start(seed: u32) {
    STATE.store(u64::from(seed) << 32, Relaxed);
}

/// The first bytes that this thread has drawn.
pub(in crate::explore::isolate) fn drawn() -> Vec<u8> {
    DRAWN.with_borrow(|drawn| *drawn)[..DRAWN_LENGTH.get()].to_vec()
}

/// Has the thread of this name draw these bytes first.
pub(in crate::explore::isolate) fn repeat(thread: String, drawn: Vec<u8>) {
    _ = REPEATED.set((thread, Mutex::new(drawn.into())));
}

pub unsafe fn getrandom(buf: *mut u8, length: usize, flags: c_uint) -> Option<isize> {
    if length == 0 || run::is_outside() {
        return None;
    }
    // SAFETY: the caller gives that much room.
    let buf = unsafe {
        buf.write_bytes(0, length);
        slice::from_raw_parts_mut(buf, length)
    };
    if run::is_inside() {
        fastrand::Rng::with_seed(mix(STATE.fetch_add(1, Relaxed), 1)).fill(buf);
        return Some(length as isize);
    }
    if let Some((_, left)) = REPEATED
        .get()
        .filter(|it| thread::current().name() == Some(&it.0))
        && left
            .lock()
            .is_ok_and(|mut left| left.read_exact(buf).is_ok())
    {
        return Some(length as isize);
    }
    // SAFETY: these are the caller's arguments.
    let result =
        run::outside(|| unsafe { libc::getrandom(buf.as_mut_ptr().cast(), length, flags) });
    let (start, new) = (DRAWN_LENGTH.get(), &buf[..result.max(0) as usize]);
    let kept = DRAWN.with_borrow_mut(|drawn| (&*new).read(&mut drawn[start..]));
    DRAWN_LENGTH.set(start + kept.unwrap_or(0));
    Some(result)
}

pub unsafe fn getentropy(buf: *mut u8, length: usize) -> Option<c_int> {
    // SAFETY: the contracts are alike, and up to this length the bytes come in one go.
    (length <= 256)
        .then(|| unsafe { getrandom(buf, length, 0) })?
        .map(|it| it.min(0) as c_int)
}
