//! Who has used a stretch of time.

use std::cmp::Reverse;
use std::time::Duration;

use super::Origin;

/// How many origins a report names.
pub(super) const NAMED: usize = 3;
/// How many origins are told apart. The least busy gives way, so a sample never allocates.
const TALLIED: usize = 16;

pub(super) struct Tally {
    elapsed: Duration,
    /// As `elapsed`, with each sample cut to its cap.
    counted: Duration,
    /// The busiest first.
    origins: [(Duration, Option<Origin>); TALLIED],
    pub(super) has_reported: bool,
}

impl Tally {
    pub(super) const EMPTY: Self = Self {
        elapsed: Duration::ZERO,
        counted: Duration::ZERO,
        origins: [const { (Duration::ZERO, None) }; TALLIED],
        has_reported: false,
    };

    pub(super) fn add(&mut self, origin: Option<&Origin>, time: Duration, cap: Duration) {
        self.elapsed += time;
        let time = time.min(cap);
        self.counted += time;
        let Some(origin) = origin else { return };
        let mut known = self.origins.iter_mut();
        if let Some((total, _)) = known.find(|(_, known)| known.as_ref() == Some(origin)) {
            *total += time;
        } else if time >= self.origins[TALLIED - 1].0 {
            self.origins[TALLIED - 1] = (time, Some(origin.clone()));
        }
        let order =
            |(time, origin): &(Duration, Option<Origin>)| Reverse((*time, origin.is_some()));
        self.origins.sort_unstable_by_key(order);
    }

    /// Gives the time so far and the busiest origins, the first time that `limit` has been passed.
    pub(super) fn take_report(&mut self, limit: Duration) -> Option<(Duration, Vec<Origin>)> {
        let busiest = self.origins.iter().filter_map(|(_, origin)| origin.clone());
        let is_due = self.counted > limit && !self.has_reported && self.origins[0].1.is_some();
        self.has_reported |= is_due;
        is_due.then(|| (self.elapsed, busiest.take(NAMED).collect()))
    }
}
