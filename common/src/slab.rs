//! The generational slab that holds callbacks, timers and sources.

use std::ops::{Index, IndexMut};

use crate::Serial;

/// Names a value in a [`Slab`]. Once that is removed, it matches nothing in any slab.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    serial: Serial,
    index: u32,
}

impl Key {
    /// The value's place, which another value may take once it has gone.
    #[inline]
    pub fn index(self) -> u32 {
        self.index
    }

    /// Tells a value that went with its loop from one that was removed in the ordinary way.
    #[inline]
    pub fn has_outlived_its_loop(self) -> bool {
        self.serial.has_outlived_its_loop()
    }
}

/// Values under keys that are never reused.
///
/// Indexing is by [`Key::index`], for links among values that are known to be there. No method
/// drops a value, so each can be called under a borrow.
#[derive(Debug)]
pub struct Slab<T>(slab::Slab<(Serial, T)>);

impl<T> Slab<T> {
    /// How many values fit. The indices from here up are free to mean "none".
    pub const LIMIT: u32 = u32::MAX - 1;

    /// An empty slab, which has not allocated.
    pub const fn new() -> Self {
        Self(slab::Slab::new())
    }

    /// How many values there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many values fit without allocating.
    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    /// Gives back the room beyond the last value.
    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    /// Stores `value`.
    #[inline]
    pub fn insert(&mut self, value: T) -> Key {
        assert!(
            self.len() < Self::LIMIT as usize,
            "a loop holds at most 2^32 - 2 each of timers, callbacks and sources: cancel or drop \
             the ones that are no longer needed"
        );
        let serial = Serial::next();
        let index = self.0.insert((serial, value)) as u32;
        Key { serial, index }
    }

    /// The value, unless it has been removed.
    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        let (serial, value) = self.0.get(key.index as usize)?;
        (*serial == key.serial).then_some(value)
    }

    /// The value, unless it has been removed.
    #[inline]
    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let (serial, value) = self.0.get_mut(key.index as usize)?;
        (*serial == key.serial).then_some(value)
    }

    /// Whether the value is still there.
    #[inline]
    pub fn contains(&self, key: Key) -> bool {
        self.get(key).is_some()
    }

    /// Takes the value out, unless it has been removed.
    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.get(key)?;
        Some(self.0.remove(key.index as usize).1)
    }

    /// The key of the value that is at `index` now.
    #[inline]
    pub fn key_at(&self, index: u32) -> Option<Key> {
        let &(serial, _) = self.0.get(index as usize)?;
        Some(Key { serial, index })
    }

    /// Every value, by index.
    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.0.into_iter().map(|(_, (_, value))| value)
    }
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.0[index as usize].1
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.0[index as usize].1
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_stale_key_matches_neither_its_successor_nor_another_slab() {
        let (mut slab, mut other) = (Slab::new(), Slab::new());
        let stale = slab.insert('a');
        assert_eq!(slab.remove(stale), Some('a'));
        let (successor, stranger) = (slab.insert('b'), other.insert('c'));
        assert_eq!([successor.index(), stranger.index()], [stale.index(); 2]);
        assert_eq!([slab.remove(stale), slab.remove(stranger)], [None; 2]);
        assert_eq!(slab.key_at(stale.index()), Some(successor));
    }

    #[test]
    fn only_keys_from_before_the_end_of_a_loop_have_outlived_it() {
        let mut slab = Slab::new();
        let before = slab.insert(());
        assert!(!before.has_outlived_its_loop());
        Serial::end_loop();
        assert!(before.has_outlived_its_loop());
        assert!(!slab.insert(()).has_outlived_its_loop());
    }
}
