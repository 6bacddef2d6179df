//! A radix queue: exact order by time, with constant-time insertion and removal.
//!
//! A time is read as base-64 digits. An entry's *level* is the highest digit in which its time
//! differs from the `cursor`, and its *bucket* within the level is that digit. No time is below the
//! cursor, so the lowest bucket of the lowest level holds the smallest times, and a bucket of level
//! 0 holds a single time. When a higher bucket comes due, the cursor moves into it and its entries
//! fall to lower levels. Buckets are first in, first out, and equal times always share one, so they
//! leave in the order they came.

use microtick_common::{Key, Slab};

const DIGIT_BITS: u32 = 6;
const BUCKETS_PER_LEVEL: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

/// Ends a bucket's list.
const END: u32 = u32::MAX;
/// In `previous`: the entry is in no bucket.
const UNSCHEDULED: u32 = Slab::<()>::LIMIT;

/// The most entries that [`Queue::next_time`] reads, which keeps it constant-time.
const SCAN_LIMIT: usize = 64;

struct Entry<T> {
    time: u64,
    previous: u32,
    next: u32,
    value: T,
}

#[derive(Clone, Copy)]
struct Bucket {
    head: u32,
    tail: u32,
    /// No time in the bucket is smaller.
    floor: u64,
    tightness: Tightness,
}

/// Whether a bucket's floor is its smallest time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tightness {
    Exact,
    /// The entry that set it has left.
    Stale,
    /// And a short scan has since given up.
    Crowded,
}

impl Bucket {
    const EMPTY: Self = Self {
        head: END,
        tail: END,
        floor: u64::MAX,
        tightness: Tightness::Exact,
    };
}

pub(crate) struct Queue<T> {
    entries: Slab<Entry<T>>,
    /// Empty until the first entry is scheduled.
    buckets: Vec<Bucket>,
    occupied_buckets: [u64; LEVELS],
    occupied_levels: u16,
    cursor: u64,
    /// No time is smaller.
    floor: u64,
    /// No time is larger.
    ceiling: u64,
}

impl<T> Queue<T> {
    pub(crate) const fn new() -> Self {
        Self {
            entries: Slab::new(),
            buckets: Vec::new(),
            occupied_buckets: [0; LEVELS],
            occupied_levels: 0,
            cursor: 0,
            floor: u64::MAX,
            ceiling: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.entries.capacity()
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
    }

    #[inline]
    pub(crate) fn has_scheduled(&self) -> bool {
        self.occupied_levels != 0
    }

    /// Whether `time` is known to go behind every entry that is scheduled.
    #[inline]
    pub(crate) fn goes_last(&self, time: u64) -> bool {
        time >= self.ceiling
    }

    /// Stores `value`, not yet scheduled.
    #[inline]
    pub(crate) fn insert(&mut self, value: T) -> Key {
        self.entries.insert(Entry {
            time: 0,
            previous: UNSCHEDULED,
            next: END,
            value,
        })
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        Some(&mut self.entries.get_mut(key)?.value)
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        if self.entries.get(key)?.previous != UNSCHEDULED {
            self.unschedule(key.index());
        }
        self.remove_unscheduled(key)
    }

    /// For an entry that `pop_due` gave.
    #[inline]
    pub(crate) fn remove_unscheduled(&mut self, key: Key) -> Option<T> {
        Some(self.entries.remove(key)?.value)
    }

    pub(crate) fn into_values(self) -> impl Iterator<Item = T> {
        self.entries.into_values().map(|entry| entry.value)
    }

    /// Schedules an unscheduled entry. A time below a limit given to `pop_due` may be raised, at
    /// most to that limit.
    #[inline]
    pub(crate) fn schedule(&mut self, key: Key, time: u64) {
        let time = time.max(self.cursor);
        if self.buckets.is_empty() {
            self.make_buckets();
        }
        (self.floor, self.ceiling) = (self.floor.min(time), self.ceiling.max(time));
        self.link(key.index(), time);
    }

    #[cold]
    fn make_buckets(&mut self) {
        self.buckets = vec![Bucket::EMPTY; LEVELS * BUCKETS_PER_LEVEL];
    }

    #[inline(always)]
    fn link(&mut self, index: u32, time: u64) {
        let (level, digit) = self.place_of(time);
        let bucket = &mut self.buckets[level * BUCKETS_PER_LEVEL + digit];
        let previous = std::mem::replace(&mut bucket.tail, index);
        bucket.floor = bucket.floor.min(time);
        if previous == END {
            bucket.head = index;
            self.occupied_buckets[level] |= 1 << digit;
            self.occupied_levels |= 1 << level;
        } else {
            self.entries[previous].next = index;
        }
        let entry = &mut self.entries[index];
        (entry.time, entry.previous, entry.next) = (time, previous, END);
    }

    /// If not, `pop_due` would give nothing.
    #[inline]
    pub(crate) fn may_be_due(&self, limit: u64) -> bool {
        self.floor <= limit
    }

    /// Unschedules the first entry if its time is at most `limit`, and gives its key and time. The
    /// entry stays stored.
    #[inline]
    pub(crate) fn pop_due(&mut self, limit: u64) -> Option<(Key, u64)> {
        loop {
            let Some((level, digit)) = self.first_place() else {
                self.floor = u64::MAX;
                return None;
            };
            let bucket = self.buckets[level * BUCKETS_PER_LEVEL + digit];
            if bucket.floor > limit {
                self.floor = bucket.floor;
                return None;
            }
            // The oldest entry is first if none has a smaller time, as always on level 0.
            let head_time = self.entries[bucket.head].time;
            if head_time == bucket.floor || (bucket.head == bucket.tail && head_time <= limit) {
                self.unschedule(bucket.head);
                return Some((self.entries.key_at(bucket.head)?, head_time));
            }
            self.split(level, digit);
        }
    }

    /// The smallest time, or a lower bound on it if that time is in a crowd that has lost its
    /// smallest. After a `pop_due` at the bound has returned `None`, the bound is higher.
    pub(crate) fn next_time(&mut self) -> Option<u64> {
        self.first_floor(|bucket| (bucket.tightness == Tightness::Stale).then_some(SCAN_LIMIT))
    }

    /// The smallest time, if it is below `limit`. It may read a whole crowd.
    pub(crate) fn exact_time_below(&mut self, limit: u64) -> Option<u64> {
        let is_in_doubt = |b: &Bucket| b.tightness != Tightness::Exact && b.floor < limit;
        self.first_floor(|bucket| is_in_doubt(bucket).then_some(usize::MAX))
            .filter(|&time| time < limit)
    }

    /// The first bucket's floor, after reading as many entries as `scan` allows to tighten it.
    fn first_floor(&mut self, scan: impl FnOnce(&Bucket) -> Option<usize>) -> Option<u64> {
        let (level, digit) = self.first_place()?;
        let bucket = &mut self.buckets[level * BUCKETS_PER_LEVEL + digit];
        if let Some(limit) = scan(bucket) {
            bucket.tightness = Tightness::Crowded;
            let (mut smallest, mut index) = (u64::MAX, bucket.head);
            for _ in 0..limit {
                let entry = &self.entries[index];
                (smallest, index) = (smallest.min(entry.time), entry.next);
                if index == END {
                    (bucket.floor, bucket.tightness) = (smallest, Tightness::Exact);
                    break;
                }
            }
        }
        Some(bucket.floor)
    }

    #[inline]
    fn place_of(&self, time: u64) -> (usize, usize) {
        let level = ((time ^ self.cursor) | 1).ilog2() / DIGIT_BITS;
        let digit = (time >> (level * DIGIT_BITS)) as usize % BUCKETS_PER_LEVEL;
        (level as usize, digit)
    }

    #[inline]
    fn first_place(&self) -> Option<(usize, usize)> {
        let level = self.occupied_levels.trailing_zeros() as usize;
        let digit = self.occupied_buckets.get(level)?.trailing_zeros() as usize;
        Some((level, digit))
    }

    #[inline(always)]
    fn unschedule(&mut self, index: u32) {
        let entry = &mut self.entries[index];
        let (time, next) = (entry.time, entry.next);
        let previous = std::mem::replace(&mut entry.previous, UNSCHEDULED);
        let (level, digit) = self.place_of(time);
        if (previous, next) == (END, END) {
            self.vacate(level, digit);
            return;
        }
        let bucket = &mut self.buckets[level * BUCKETS_PER_LEVEL + digit];
        if time == bucket.floor {
            bucket.tightness = Tightness::Stale;
        }
        match previous {
            END => bucket.head = next,
            _ => self.entries[previous].next = next,
        }
        match next {
            END => bucket.tail = previous,
            _ => self.entries[next].previous = previous,
        }
    }

    #[inline]
    fn vacate(&mut self, level: usize, digit: usize) -> Bucket {
        self.occupied_buckets[level] &= !(1 << digit);
        if self.occupied_buckets[level] == 0 {
            self.occupied_levels &= !(1 << level);
        }
        let bucket = &mut self.buckets[level * BUCKETS_PER_LEVEL + digit];
        std::mem::replace(bucket, Bucket::EMPTY)
    }

    /// Moves the cursor into the first bucket, and spreads its entries over the levels below.
    fn split(&mut self, level: usize, digit: usize) {
        let bucket = self.vacate(level, digit);
        self.cursor = bucket.floor;
        // Each step of a long list waits for memory. Walking from the other end too waits at the
        // same time, and leaves the second half in the cache. That saves a twentieth of the
        // benchmark `timer-fire`.
        let (mut index, mut from_end) = (bucket.head, bucket.tail);
        while index != END {
            let Entry { time, next, .. } = self.entries[index];
            from_end = match from_end {
                END => END,
                _ if from_end == index || from_end == next => END,
                _ => self.entries[from_end].previous,
            };
            self.link(index, time);
            index = next;
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn behaves_as_a_sorted_list() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            // Narrow spans make crowds and ties; wide ones reach the top level.
            let widest = [3, 8, 14, 30, 54][seed as usize % 5];
            let span = |random: &mut fastrand::Rng| {
                let bits = random.u32(0..=widest);
                random.u64(0..1 << bits)
            };
            let mut queue = Queue::new();
            let mut sorted: Vec<(u64, Key)> = Vec::new();
            let mut now = random.u64(0..1 << 62);
            for _ in 0..1000 {
                match random.u8(0..20) {
                    0..12 => {
                        let (key, time) = (queue.insert(()), now + span(&mut random));
                        let is_last = sorted.last().is_none_or(|last| last.0 <= time);
                        assert!(is_last || !queue.goes_last(time), "seed {seed}");
                        queue.schedule(key, time);
                        let behind_equals = sorted.partition_point(|entry| entry.0 <= time);
                        sorted.insert(behind_equals, (time, key));
                    }
                    12..17 if !sorted.is_empty() => {
                        let position = random.usize(..sorted.len()) * random.usize(0..2);
                        queue.remove(sorted.remove(position).1);
                    }
                    _ => {
                        now += span(&mut random) / 4;
                        while queue.may_be_due(now)
                            && let Some((key, time)) = queue.pop_due(now)
                        {
                            assert!(
                                time <= now && sorted.remove(0) == (time, key),
                                "seed {seed}"
                            );
                            queue.remove(key);
                        }
                        assert!(sorted.first().is_none_or(|e| e.0 > now), "seed {seed}");
                        assert!(
                            queue.next_time().is_none_or(|time| time > now),
                            "seed {seed}"
                        );
                    }
                }
                let (bound, smallest) = (queue.next_time(), sorted.first().map(|entry| entry.0));
                assert!(bound <= smallest, "seed {seed}");
                assert_eq!(bound.is_some(), smallest.is_some(), "seed {seed}");
                assert_eq!(queue.len(), sorted.len());
                if random.u8(..8) == 0 {
                    let limit = now + span(&mut random);
                    let expected = smallest.filter(|&time| time < limit);
                    assert_eq!(queue.exact_time_below(limit), expected, "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn the_next_time_is_exact_after_the_smallest_of_a_few_is_removed() {
        let mut queue = Queue::new();
        let keys = [5_000_001, 5_000_003, 5_000_002].map(|time| {
            let key = queue.insert(());
            queue.schedule(key, time);
            key
        });
        queue.remove(keys[0]);
        assert_eq!(queue.next_time(), Some(5_000_002));
    }
}
