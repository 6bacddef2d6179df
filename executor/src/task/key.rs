//! The number that a waker holds in place of a pointer: loop, generation and slot.

/// How many bits each field of a [`TaskKey`] has. The loop's id has the highest, the index the lowest.
#[derive(Clone, Copy)]
struct Layout {
    loop_bits: u32,
    generation_bits: u32,
    index_bits: u32,
    /// For 32-bit targets: an index that fits in this many bits leaves the rest of its field to the generation. The
    /// generation's own field is then all ones, which no other key has.
    low_index_bits: Option<u32>,
}

const WIDE: Layout = Layout {
    loop_bits: 20,
    generation_bits: 16,
    index_bits: 28,
    low_index_bits: None,
};
/// A generation only saves a spurious poll, so it gets the fewest bits. But most programs use only
/// the low slots and reuse them all the time, so those get more.
const NARROW: Layout = Layout {
    loop_bits: 8,
    generation_bits: 2,
    index_bits: 22,
    low_index_bits: Some(12),
};
const LAYOUT: Layout = if usize::BITS >= 64 { WIDE } else { NARROW };

const fn mask(bits: u32) -> u64 {
    (1 << bits) - 1
}

impl Layout {
    #[inline]
    const fn pack(self, loop_id: u32, generation: u16, index: u32) -> u64 {
        let (generation, index) = (generation as u64, index as u64);
        let (middle, low) = match self.low_index_bits {
            Some(bits) if index <= mask(bits) => {
                (mask(self.generation_bits), generation << bits | index)
            }
            _ => (generation, index),
        };
        ((loop_id as u64) << self.generation_bits | middle) << self.index_bits | low
    }

    #[inline]
    const fn unpack(self, key: u64) -> (u32, u16, u32) {
        let high = key >> self.index_bits;
        let (middle, low) = (
            high & mask(self.generation_bits),
            key & mask(self.index_bits),
        );
        let (generation, index) = match self.low_index_bits {
            Some(bits) if middle == mask(self.generation_bits) => (low >> bits, low & mask(bits)),
            _ => (middle, low),
        };
        let loop_id = high >> self.generation_bits;
        (loop_id as u32, generation as u16, index as u32)
    }

    /// How many tasks have the slot `index` before a key comes round again.
    #[inline]
    const fn generations(self, index: u32) -> u64 {
        match self.low_index_bits {
            None => 1 << self.generation_bits,
            Some(bits) if index as u64 <= mask(bits) => 1 << (self.index_bits - bits),
            Some(_) => mask(self.generation_bits),
        }
    }

    #[inline]
    const fn next_generation(self, generation: u16, index: u32) -> u16 {
        ((generation as u64 + 1) % self.generations(index)) as u16
    }
}

/// Tells the live loops of the process apart. A later loop may get the id of a dead one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LoopId(u32);

impl LoopId {
    pub(crate) const NONE: Self = Self(0);
    /// How many loops can live at once.
    pub(crate) const LIMIT: usize = mask(LAYOUT.loop_bits) as usize;

    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.0
    }

    /// The next id in a cycle that leaves out `NONE`.
    pub(crate) fn next(self) -> Self {
        Self(self.0 % Self::LIMIT as u32 + 1)
    }
}

/// Names a slot of one loop's task table. A stale key causes at most a spurious poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskKey(usize);

impl TaskKey {
    /// How many slots a loop can have.
    pub(super) const SLOT_LIMIT: usize = 1 << LAYOUT.index_bits;

    #[inline]
    pub(crate) fn new(loop_id: LoopId, generation: u16, index: u32) -> Self {
        Self(LAYOUT.pack(loop_id.0, generation, index) as usize)
    }

    /// Any number will do: one that was never a key names no task, or causes a spurious poll.
    #[inline]
    pub(crate) fn from_bits(bits: usize) -> Self {
        Self(bits)
    }

    #[inline]
    pub(crate) fn to_bits(self) -> usize {
        self.0
    }

    #[inline]
    pub(crate) fn loop_id(self) -> LoopId {
        LoopId(LAYOUT.unpack(self.0 as u64).0)
    }

    #[inline]
    pub(super) fn generation(self) -> u16 {
        LAYOUT.unpack(self.0 as u64).1
    }

    #[inline]
    pub(crate) fn index(self) -> u32 {
        LAYOUT.unpack(self.0 as u64).2
    }

    #[inline]
    pub(super) fn next_generation(generation: u16, index: u32) -> u16 {
        LAYOUT.next_generation(generation, index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_survives_packing_at_both_widths() {
        for (layout, width) in [(NARROW, 32), (WIDE, 64)] {
            let edges = |last: u64| [0, 1, last / 2, last / 2 + 1, last];
            for loop_id in edges(mask(layout.loop_bits)) {
                for index in edges(mask(layout.index_bits))
                    .into_iter()
                    .chain([4095, 4096])
                {
                    for generation in edges(layout.generations(index as u32) - 1) {
                        let fields = (loop_id as u32, generation as u16, index as u32);
                        let bits = layout.pack(fields.0, fields.1, fields.2);
                        assert!(u128::from(bits) < 1 << width);
                        assert_eq!(layout.unpack(bits), fields);
                    }
                }
            }
        }
    }

    #[test]
    fn a_generation_wraps_within_its_field() {
        for (layout, index, last) in [(NARROW, 4095, 1023), (NARROW, 4096, 2), (WIDE, 0, 65535)] {
            assert_eq!(layout.next_generation(last - 1, index), last);
            assert_eq!(layout.next_generation(last, index), 0);
        }
    }

    #[test]
    fn ids_cycle_past_none() {
        assert_eq!(LoopId(LoopId::LIMIT as u32).next(), LoopId::NONE.next());
        assert_ne!(LoopId::NONE.next(), LoopId::NONE);
    }
}
