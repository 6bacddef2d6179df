//! std's clocks, which follow the loop's virtual one.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use libc::{timespec, timeval};
use microtick_timers::driver as timers;

use crate::explore::isolate::jobs;
use crate::explore::isolate::run::{self, DAY};

/// Later than any real reading, which the test may have kept from before the run.
const LEAST_MONOTONIC_START: u64 = 1 << 31;

// What each clock shows as the run begins, in seconds.
static MONOTONIC_START: AtomicU64 = AtomicU64::new(0);
static WALL_START: AtomicU64 = AtomicU64::new(0);
static ELAPSED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static LOOP_START: Cell<Option<microtick_timers::Instant>> = const { Cell::new(None) };
}

/// The monotonic clock starts by the entropy's `seed`, since fastrand is seeded from it.
pub(in crate::explore::isolate) fn start(date: u32, seed: u32) {
    MONOTONIC_START.store(LEAST_MONOTONIC_START + u64::from(seed) % (1 << 24), Relaxed);
    WALL_START.store(u64::from(date) * DAY, Relaxed);
}

/// The nanoseconds since the run began. For other threads, that is as of the loop's latest call.
#[inline]
pub(in crate::explore::isolate) fn elapsed() -> u64 {
    if let Some(now) = timers::virtual_now().filter(|_| run::is_loop()) {
        // The first call comes as the test's machine is added.
        let start = LOOP_START.get().unwrap_or(now);
        LOOP_START.set(Some(start));
        ELAPSED.store(timers::nanos_between(start, now), Relaxed);
    }
    ELAPSED.load(Relaxed)
}

/// `None` for a clock that stays real, as those of processor time do.
#[inline]
pub(super) fn read(clock: c_int) -> Option<Duration> {
    use libc::*;
    let start = match clock {
        _ if !run::is_inside() => return None,
        CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE | CLOCK_BOOTTIME => {
            &MONOTONIC_START
        }
        CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_TAI => &WALL_START,
        _ => return None,
    };
    // A runtime counts its timers' milliseconds from when it is built. So all have the run's.
    if super::descriptors::new_poller().is_some() {
        return Some(Duration::from_secs(start.load(Relaxed)));
    }
    Some(Duration::from_secs(start.load(Relaxed)) + Duration::from_nanos(elapsed()))
}

pub(super) fn to_timespec(time: Duration) -> timespec {
    timespec {
        tv_sec: time.as_secs().try_into().unwrap_or(i64::MAX),
        tv_nsec: time.subsec_nanos().into(),
    }
}

pub(super) fn from_timespec(time: timespec) -> Duration {
    Duration::new(time.tv_sec.max(0) as u64, time.tv_nsec as u32)
}

#[inline]
pub unsafe fn clock_gettime(clock: c_int, time: *mut timespec) -> Option<c_int> {
    // SAFETY: the caller gives room for one.
    read(clock)
        .map(|now| unsafe { time.write(to_timespec(now)) })
        .map(|()| 0)
}

pub unsafe fn gettimeofday(time: *mut timeval, _: *mut c_void) -> Option<c_int> {
    let now = read(libc::CLOCK_REALTIME)?;
    // SAFETY: the caller gives room for one, or a null pointer.
    *unsafe { time.as_mut() }? = timeval {
        tv_sec: now.as_secs() as _,
        tv_usec: now.subsec_micros().into(),
    };
    Some(0)
}

pub unsafe fn time(time: *mut i64) -> Option<i64> {
    let now = read(libc::CLOCK_REALTIME)?.as_secs() as i64;
    // SAFETY: the caller gives room for one, or a null pointer.
    unsafe { time.as_mut() }
        .map(|time| *time = now)
        .or(Some(()))
        .map(|()| now)
}

pub unsafe fn nanosleep(time: *const timespec, left: *mut timespec) -> Option<c_int> {
    // SAFETY: the contracts are alike.
    unsafe { clock_nanosleep(libc::CLOCK_MONOTONIC, 0, time, left) }
}

/// A sleep takes virtual time. On the loop's thread it holds up every machine.
pub unsafe fn clock_nanosleep(
    clock: c_int,
    flags: c_int,
    time: *const timespec,
    _: *mut timespec,
) -> Option<c_int> {
    let now = read(clock)?;
    // SAFETY: the caller gives one.
    let time = from_timespec(unsafe { *time });
    let time = if flags & libc::TIMER_ABSTIME == 0 {
        time
    } else {
        time.saturating_sub(now)
    };
    if jobs::is_job() {
        jobs::pause(None, Some(time), || true);
    } else if run::is_loop() && timers::virtual_now().is_some() {
        microtick_timers::advance(time);
    }
    Some(0)
}
