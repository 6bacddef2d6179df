//! Who has used a stretch of time.

use std::mem;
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
    /// The busiest first. Those from `len` on are vacant.
    origins: [(Duration, Origin); TALLIED],
    len: usize,
    pub(super) has_reported: bool,
}

const VACANT: (Duration, Origin) = (Duration::ZERO, Origin::Foreign);

impl Tally {
    pub(super) const EMPTY: Self = Self {
        elapsed: Duration::ZERO,
        counted: Duration::ZERO,
        origins: [VACANT; TALLIED],
        len: 0,
        has_reported: false,
    };

    #[inline(never)]
    pub(super) fn clear(&mut self) {
        (self.elapsed, self.counted) = (Duration::ZERO, Duration::ZERO);
        self.origins[..mem::take(&mut self.len)].fill_with(|| VACANT);
        self.has_reported = false;
    }

    pub(super) fn add(&mut self, origin: Option<&Origin>, time: Duration, cap: Duration) {
        self.elapsed += time;
        let time = time.min(cap);
        self.counted += time;
        let Some(origin) = origin else { return };
        let origins = &mut self.origins;
        let known = origins[..self.len].iter().position(|it| it.1 == *origin);
        let mut place = known.unwrap_or(self.len.min(TALLIED - 1));
        if known.is_some() {
            origins[place].0 += time;
        } else if time >= origins[place].0 {
            (origins[place], self.len) = ((time, origin.clone()), place + 1);
        }
        while place > 0 && origins[place].0 > origins[place - 1].0 {
            origins.swap(place, place - 1);
            place -= 1;
        }
    }

    /// Gives the time so far and the busiest origins, the first time that `limit` has been passed.
    pub(super) fn take_report(&mut self, limit: Duration) -> Option<(Duration, Vec<Origin>)> {
        let busiest = self.origins[..self.len.min(NAMED)].iter();
        let is_due = self.counted > limit && !self.has_reported && self.len > 0;
        self.has_reported |= is_due;
        is_due.then(|| (self.elapsed, busiest.map(|it| it.1.clone()).collect()))
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;

    #[test]
    fn it_names_the_same_origins_as_a_list_that_is_sorted_after_each_sample() {
        let (mut random, mut tally) = (fastrand::Rng::with_seed(1), Tally::EMPTY);
        for kinds in 1..3 * TALLIED {
            let mut list: Vec<(Duration, Origin)> = Vec::new();
            for _ in 0..200 {
                let live = random.usize(..kinds);
                let (origin, time) = (Origin::Tokio { live }, Duration::from_secs(random.u64(..9)));
                tally.add(Some(&origin), time, Duration::MAX);
                if let Some(known) = list.iter_mut().find(|it| it.1 == origin) {
                    known.0 += time;
                } else if list.get(TALLIED - 1).is_none_or(|least| time >= least.0) {
                    list.truncate(TALLIED - 1);
                    list.push((time, origin));
                }
                list.sort_by_key(|it| Reverse(it.0));
            }
            let busiest = Vec::from_iter(list.into_iter().take(NAMED).map(|it| it.1));
            assert_eq!(tally.take_report(Duration::ZERO).unwrap().1, busiest);
            assert_eq!(tally.take_report(Duration::ZERO), None);
            tally.clear();
        }
    }
}
