//! Showing that a moment has not come, for less than it costs to read the clock.
//!
//! Every turn has to know that no timer or look is due, and nearly always none is. The processor's
//! time-stamp counter gives a time that the real one cannot have passed, for about a third of the
//! cost. Only when that bound reaches a deadline is the clock read.
//!
//! A counter that steps back, as between cores that disagree, can make the bound too early. At 1 GHz
//! or more it is off by less than the step, so a busy loop's timer is at most that late. None is early.

use std::cell::Cell;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

/// A tick is taken to last 2 ns. Counters run at the processor's base frequency, and none of those
/// is below 500 MHz.
const TICK_SHIFT: u32 = 1;
/// The processor may read the counter a little ahead of the instructions before it.
const SLACK_NANOS: u64 = 1000;
/// A reading gives no bound after this many. It fits in an instruction, which a larger one would not.
const MOST_TICKS: u64 = 1 << 30;
/// How old a reading may be for [`Clock::read_roughly`].
const RECENT_NANOS: u64 = 50_000;

/// The real clock.
pub(crate) struct Clock {
    /// The latest reading with the slack added, and the counter just before it.
    reading: Cell<(Instant, u64)>,
    tick_shift: Cell<u32>,
    latest_bound: Cell<Instant>,
}

impl Clock {
    /// It gives no useful bound until it has been read.
    pub(crate) const fn new() -> Self {
        Self {
            reading: Cell::new((timers::NEVER, 1 << 63)),
            tick_shift: Cell::new(TICK_SHIFT),
            latest_bound: Cell::new(timers::NEVER),
        }
    }

    pub(crate) fn read(&self) -> Instant {
        let (ticks, now) = (counter(), timers::real_now());
        if let Some(ticks) = ticks {
            self.note_reading(now, ticks, || self.upper_bound());
        }
        self.latest_bound.set(now);
        now
    }

    /// As [`Self::read`], but the latest reading will do if it is only microseconds old.
    pub(crate) fn read_roughly(&self) -> Instant {
        let (then, ticks_then) = self.reading.get();
        match counter() {
            Some(ticks)
                if ticks.wrapping_sub(ticks_then) < RECENT_NANOS >> self.tick_shift.get() =>
            {
                self.latest_bound.set(self.bound_at(ticks));
                then - Duration::from_nanos(SLACK_NANOS)
            }
            _ => self.read(),
        }
    }

    /// As [`Self::upper_bound`], and keeps the result for [`Self::latest_bound`].
    #[inline]
    pub(crate) fn update_bound(&self) -> Instant {
        self.latest_bound.set(self.upper_bound());
        self.latest_bound()
    }

    /// What the latest [`Self::read`] or [`Self::update_bound`] gave.
    #[inline]
    pub(crate) fn latest_bound(&self) -> Instant {
        self.latest_bound.get()
    }

    /// `ticks` was read just before `now`, and `later_bound` reads the counter again.
    #[inline]
    fn note_reading(&self, now: Instant, ticks: u64, later_bound: impl FnOnce() -> Instant) {
        // An emulator's counter can be slower than any processor's. The first test is the cheap
        // one, and passes by mistake if this thread was preempted.
        if now > self.bound_at(ticks) && now > later_bound() {
            self.tick_shift.update(|shift| (shift + 1).min(24));
        }
        self.reading
            .set((timers::add_nanos(now, SLACK_NANOS), ticks));
    }

    /// A moment that is not in the past.
    #[inline]
    pub(crate) fn upper_bound(&self) -> Instant {
        counter().map_or_else(timers::real_now, |ticks| self.bound_at(ticks))
    }

    #[inline]
    fn bound_at(&self, ticks: u64) -> Instant {
        let (then, ticks_then) = self.reading.get();
        // A counter that is behind the reading, as after a suspend, is out of range too.
        match ticks.wrapping_sub(ticks_then) {
            ticks @ ..MOST_TICKS => timers::add_nanos(then, ticks << self.tick_shift.get()),
            _ => timers::NEVER,
        }
    }
}

#[cfg(all(target_arch = "x86_64", not(any(loom, miri))))]
#[allow(unsafe_code)]
#[inline]
fn counter() -> Option<u64> {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    Some(unsafe { std::arch::x86_64::_rdtsc() })
}

#[cfg(not(all(target_arch = "x86_64", not(any(loom, miri)))))]
#[inline]
fn counter() -> Option<u64> {
    None
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    const FIRST_TICK: u64 = 1 << 40;

    /// A clock that was read when the counter stood at `FIRST_TICK`, and the time of that.
    fn read_clock() -> (Clock, Instant) {
        let (clock, start) = (Clock::new(), timers::real_now());
        clock.note_reading(start, FIRST_TICK, || timers::NEVER);
        (clock, start)
    }

    #[test]
    fn a_counter_behind_the_reading_or_far_past_it_gives_no_bound() {
        let (clock, _) = read_clock();
        for ticks in [0, FIRST_TICK - 1, FIRST_TICK + (1 << 32)] {
            assert_eq!(clock.bound_at(ticks), timers::NEVER);
        }
    }

    /// The counter runs at 1 GHz, so a tick is a nanosecond.
    #[test]
    fn after_a_step_back_the_bound_is_early_by_less_than_the_step_and_for_no_longer() {
        let (clock, start) = read_clock();
        for step in [1, 1_000, 50_000, 3_000_000] {
            for elapsed in (0..40).map(|tenths| step * tenths / 10) {
                let bound = clock.bound_at(FIRST_TICK + elapsed - step);
                let allowed = if elapsed < 2 * step { step } else { 0 };
                let now = timers::add_nanos(start, elapsed);
                assert!(
                    timers::nanos_between(bound, now) <= allowed,
                    "{step}, {elapsed}"
                );
            }
        }
    }

    #[test]
    fn a_slow_counter_lengthens_the_tick_and_a_preempted_reading_does_not() {
        const NANOS_PER_TICK: u64 = 100;
        let (clock, start) = read_clock();
        let time_at = |ticks| timers::add_nanos(start, (ticks - FIRST_TICK) * NANOS_PER_TICK);

        let mut ticks = FIRST_TICK + 10_000;
        clock.note_reading(time_at(ticks), ticks, || timers::NEVER);
        assert_eq!(clock.tick_shift.get(), TICK_SHIFT);

        for _ in 0..20 {
            ticks += 10_000;
            clock.note_reading(time_at(ticks), ticks, || clock.bound_at(ticks));
        }
        assert_eq!(
            1 << clock.tick_shift.get(),
            NANOS_PER_TICK.next_power_of_two()
        );
        assert!(clock.bound_at(ticks + 10_000) >= time_at(ticks + 10_000));
    }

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

    #[test]
    fn a_rough_reading_is_recent_and_never_ahead() {
        let clock = Clock::new();
        for round in 0..10_000 {
            if round % 1000 == 0 {
                std::thread::sleep(Duration::from_millis(1));
            }
            let (before, reading) = (timers::real_now(), clock.read_roughly());
            assert!(timers::nanos_between(reading, before) <= RECENT_NANOS + SLACK_NANOS);
            assert!(before <= clock.latest_bound() && reading <= timers::real_now());
        }
    }
}
