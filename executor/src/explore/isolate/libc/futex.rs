//! The futexes behind std's and parking_lot's locks, channels and parking.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use libc::{
    CLOCK_MONOTONIC, FUTEX_PRIVATE_FLAG, FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAKE, timespec,
};

use super::clocks::{self, from_timespec, to_timespec};
use super::to_c;
use crate::explore::isolate::{jobs, run};

/// A job's wait pauses it. Any other thread's is the kernel's.
pub(super) unsafe fn futex([word, operation, value, time, other, mask]: [usize; 6]) -> Option<i64> {
    let kind = operation as c_int & !FUTEX_PRIVATE_FLAG;
    if kind == FUTEX_WAKE && run::exists() {
        jobs::wake(word, value as u32 as usize);
    }
    let now =
        matches!(kind, FUTEX_WAIT | FUTEX_WAIT_BITSET).then(|| clocks::read(CLOCK_MONOTONIC))??;
    // SAFETY: a wait has a time, or a null pointer.
    let time = unsafe { (time as *const timespec).as_ref() }
        .copied()
        .map(from_timespec);
    let timeout = time.map(|it| {
        if kind == FUTEX_WAIT {
            it
        } else {
            it.saturating_sub(now)
        }
    });
    if jobs::is_job() {
        // SAFETY: the word is an atomic one, which lives until its wait is over.
        let is_unchanged =
            || unsafe { AtomicU32::from_ptr(word as _) }.load(SeqCst) == value as u32;
        if timeout != Some(Duration::ZERO) {
            jobs::pause(Some(word), timeout, is_unchanged);
        }
        let has_timed_out = timeout
            .is_some_and(|it| clocks::read(CLOCK_MONOTONIC) >= Some(now.saturating_add(it)))
            && is_unchanged();
        return to_c(if has_timed_out {
            Err(io::ErrorKind::TimedOut.into())
        } else {
            Ok(0)
        });
    }
    // The deadline is on the virtual clock, and the kernel has the real one.
    let timeout = timeout.filter(|_| kind == FUTEX_WAIT_BITSET)?;
    // SAFETY: the call is the caller's, but for its deadline.
    run::outside(|| unsafe {
        let mut real = to_timespec(Duration::ZERO);
        libc::clock_gettime(CLOCK_MONOTONIC, &mut real);
        let deadline = to_timespec(from_timespec(real).saturating_add(timeout));
        Some(libc::syscall(
            libc::SYS_futex,
            word,
            operation,
            value,
            &raw const deadline,
            other,
            mask,
        ))
    })
}
