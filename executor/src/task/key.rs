//! The number that a waker holds in place of a pointer: loop, generation and slot.

/// How many bits each field of a [`TaskKey`] has. The loop's id has the highest, the index the lowest.
#[derive(Clone, Copy)]
struct Layout {
    loop_bits: u32,
    generation_bits: u32,
    index_bits: u32,
}

const WIDE: Layout = Layout {
    loop_bits: 20,
    generation_bits: 16,
    index_bits: 28,
};
/// A generation only saves a spurious poll, so it gives way first.
const NARROW: Layout = Layout {
    loop_bits: 8,
    generation_bits: 2,
    index_bits: 22,
};
const LAYOUT: Layout = if usize::BITS >= 64 { WIDE } else { NARROW };

const fn mask(bits: u32) -> u64 {
    (1 << bits) - 1
}

impl Layout {
    #[inline]
    const fn pack(self, loop_id: u32, generation: u16, index: u32) -> u64 {
        let high = (loop_id as u64) << self.generation_bits | generation as u64;
        high << self.index_bits | index as u64
    }

    #[inline]
    const fn unpack(self, bits: u64) -> (u32, u16, u32) {
        let high = bits >> self.index_bits;
        (
            (high >> self.generation_bits) as u32,
            (high & mask(self.generation_bits)) as u16,
            (bits & mask(self.index_bits)) as u32,
        )
    }

    #[inline]
    const fn next_generation(self, generation: u16) -> u16 {
        generation.wrapping_add(1) & mask(self.generation_bits) as u16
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
    pub(super) fn next_generation(generation: u16) -> u16 {
        LAYOUT.next_generation(generation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_survives_packing_at_both_widths() {
        for (layout, width) in [(NARROW, 32), (WIDE, 64)] {
            let edges = |bits| [0, 1, mask(bits) / 2, mask(bits) / 2 + 1, mask(bits)];
            for loop_id in edges(layout.loop_bits) {
                for generation in edges(layout.generation_bits) {
                    for index in edges(layout.index_bits) {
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
        assert_eq!(NARROW.next_generation(2), 3);
        assert_eq!(NARROW.next_generation(3), 0);
        assert_eq!(WIDE.next_generation(u16::MAX), 0);
    }

    #[test]
    fn ids_cycle_past_none() {
        assert_eq!(LoopId(LoopId::LIMIT as u32).next(), LoopId::NONE.next());
        assert_ne!(LoopId::NONE.next(), LoopId::NONE);
    }
}
