//! Points in time on the loop's clock.

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::sync::LazyLock;
use std::time::Duration;
#[cfg(not(target_family = "wasm"))]
use std::time::Instant as SystemInstant;

// std's panics in a browser. This one reads `performance.now()`.
#[cfg(target_family = "wasm")]
use web_time::Instant as SystemInstant;

use crate::clock;

/// A loom model must take the same path each time it is replayed, so real time stands still in one.
const REAL_TIME_PASSES: bool = cfg!(not(loom));

/// What every [`Instant`] in the process counts from.
static ORIGIN: LazyLock<SystemInstant> = LazyLock::new(SystemInstant::now);

/// A point in time on the loop's clock, with the methods of [`std::time::Instant`].
///
/// It has nanosecond resolution and reaches 292 years either side of the program's start. Unlike
/// std's, its `+` and `-` saturate there, and a timer set for the far end never fires.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(i64);

impl Instant {
    pub(crate) const ORIGIN: Self = Self(0);
    pub(crate) const NEVER: Self = Self(i64::MAX);
    /// As far as a virtual clock can go.
    pub(crate) const LAST: Self = Self(i64::MAX - 1);

    /// The time on this thread's loop: virtual if its clock is, and otherwise real.
    #[inline]
    #[must_use]
    pub fn now() -> Self {
        clock::virtual_now().unwrap_or_else(Self::real_now)
    }

    #[cfg_attr(not(target_family = "wasm"), inline)]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub(crate) fn real_now() -> Self {
        if REAL_TIME_PASSES {
            Self::ORIGIN + ORIGIN.elapsed()
        } else {
            Self::ORIGIN
        }
    }

    /// The time since this instant, or zero if it lies ahead.
    #[must_use]
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    #[inline]
    #[must_use]
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.saturating_duration_since(earlier)
    }

    /// The time from `earlier` to this instant, or `None` if `earlier` is later.
    #[inline]
    #[must_use]
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        (*self >= earlier).then(|| Duration::from_nanos(self.0.abs_diff(earlier.0)))
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    #[inline]
    #[must_use]
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.checked_duration_since(earlier).unwrap_or_default()
    }

    /// The instant `duration` later, or `None` if that is out of range.
    #[inline]
    #[must_use]
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add_unsigned(nanos(duration)?).map(Self)
    }

    /// The instant `duration` earlier, or `None` if that is out of range.
    #[inline]
    #[must_use]
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0.checked_sub_unsigned(nanos(duration)?).map(Self)
    }

    #[inline]
    pub(crate) fn add_nanos(self, nanos: u64) -> Self {
        Self(self.0.wrapping_add_unsigned(nanos))
    }

    /// This instant's place in the timer queue. No clock ever reads earlier than the origin.
    #[inline]
    pub(crate) fn to_nanos(self) -> u64 {
        self.0.max(0).cast_unsigned()
    }

    /// As [`Self::to_nanos`], for a clock's reading.
    #[inline]
    pub(crate) fn reading_to_nanos(self) -> u64 {
        self.0.cast_unsigned()
    }

    #[inline]
    pub(crate) fn from_nanos(nanos: u64) -> Self {
        Self(nanos.cast_signed())
    }
}

#[inline]
fn nanos(duration: Duration) -> Option<u64> {
    let whole = duration.as_secs().checked_mul(1_000_000_000)?;
    whole.checked_add(duration.subsec_nanos().into())
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        self.checked_add(duration).unwrap_or(Self::NEVER)
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        self.checked_sub(duration).unwrap_or(Self(i64::MIN))
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl From<SystemInstant> for Instant {
    fn from(instant: SystemInstant) -> Self {
        match instant.checked_duration_since(*ORIGIN) {
            Some(later) => Self::ORIGIN + later,
            None => Self::ORIGIN - (*ORIGIN - instant),
        }
    }
}

impl From<Instant> for SystemInstant {
    /// # Panics
    ///
    /// If std cannot represent the instant: on Windows, one from before the machine started, and on
    /// wasm, one from before the page did.
    fn from(instant: Instant) -> Self {
        *ORIGIN + (instant - Instant::ORIGIN) - (Instant::ORIGIN - instant)
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let distance = Duration::from_nanos(self.0.unsigned_abs());
        write!(f, "Instant({sign}{distance:?})")
    }
}
