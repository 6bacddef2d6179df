//! Showing that a moment has not come, for less than it costs to read the clock.
//!
//! Every turn has to know that no timer or look is due, and nearly always none is. The processor's
//! time-stamp counter gives a time that the real one cannot have passed, for about a third of the
//! cost. Only when that bound reaches a deadline is the clock read, so no rule is approximate.

use std::cell::Cell;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

/// A tick is taken to last 2 ns. Counters run at the processor's base frequency, and none of those
/// is below 500 MHz.
const TICK_SHIFT: u32 = 1;
/// The processor may read the counter a little ahead of the instructions before it.
const SLACK_NANOS: u64 = 1000;

/// The real clock.
pub(crate) struct Clock {
    /// The latest reading with the slack added, and the counter just before it.
    reading: Cell<(Instant, u64)>,
    tick_shift: Cell<u32>,
}

impl Clock {
    /// It gives no useful bound until it has been read.
    pub(crate) const fn new() -> Self {
        Self {
            reading: Cell::new((timers::NEVER, 1 << 63)),
            tick_shift: Cell::new(TICK_SHIFT),
        }
    }

    pub(crate) fn read(&self) -> Instant {
        let (ticks, now) = (counter(), timers::real_now());
        if let Some(ticks) = ticks {
            // An emulator's counter can be slower than any processor's. The first test is the cheap
            // one, and passes by mistake if this thread was preempted.
            if now > self.bound_at(ticks) && now > self.upper_bound() {
                self.tick_shift.update(|shift| (shift + 1).min(24));
            }
            (self.reading).set((timers::add_nanos(now, SLACK_NANOS), ticks));
        }
        now
    }

    /// A moment that is not in the past.
    #[inline(always)]
    pub(crate) fn upper_bound(&self) -> Instant {
        counter().map_or_else(timers::real_now, |ticks| self.bound_at(ticks))
    }

    #[inline(always)]
    fn bound_at(&self, ticks: u64) -> Instant {
        let (then, ticks_then) = self.reading.get();
        // A counter that has gone back, as on another core or after a suspend, is out of range too.
        match u32::try_from(ticks.wrapping_sub(ticks_then)) {
            Ok(ticks) => timers::add_nanos(then, u64::from(ticks) << self.tick_shift.get()),
            Err(_) => timers::NEVER,
        }
    }
}

#[cfg(all(target_arch = "x86_64", not(any(loom, miri))))]
#[allow(unsafe_code)]
#[inline(always)]
fn counter() -> Option<u64> {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    Some(unsafe { std::arch::x86_64::_rdtsc() })
}

#[cfg(not(all(target_arch = "x86_64", not(any(loom, miri)))))]
#[inline(always)]
fn counter() -> Option<u64> {
    None
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_bound_is_never_in_the_past_even_after_a_sleep() {
        let clock = Clock::new();
        for round in 0..10_000 {
            if round % 7 == 0 {
                clock.read();
            }
            if round % 1000 == 0 {
                std::thread::sleep(Duration::from_millis(1));
            }
            assert!(timers::real_now() <= clock.upper_bound());
        }
    }
}
