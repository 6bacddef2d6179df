//! The generational slab that holds callbacks, timers and sources.

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::num::NonZeroU64;
use std::ops::{Index, IndexMut};

use crate::Serial;

/// Names a value in a [`Slab`]. Once that is removed, it matches nothing in any slab.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// Twelve bytes, so that a key and its kind make a queue entry of two words.
#[repr(C, packed(4))]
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

/// A [`Key`] that is `Send`. Turn it back only where its [`Home`](crate::Home) is, since on another
/// thread it may match a stranger.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub struct SentKey {
    serial: NonZeroU64,
    index: u32,
}

impl From<Key> for SentKey {
    #[inline]
    fn from(Key { serial, index }: Key) -> Self {
        let serial = serial.0;
        Self { serial, index }
    }
}

impl From<SentKey> for Key {
    #[inline]
    fn from(SentKey { serial, index }: SentKey) -> Self {
        let serial = Serial(serial, PhantomData);
        Self { serial, index }
    }
}

/// Values under keys that are never reused.
///
/// Indexing is by [`Key::index`], for links among values that are known to be there. No method
/// drops a value, so each can be called under a borrow.
///
/// It is not built on the `slab` crate, with which an insertion and a removal take about 20 more
/// instructions.
#[derive(Debug)]
pub struct Slab<T> {
    entries: Vec<Entry<T>>,
    /// The length of `entries` if none is vacant.
    first_vacant: u32,
    len: usize,
}

#[derive(Debug)]
enum Entry<T> {
    Occupied(Serial, T),
    /// With the next that is vacant.
    Vacant(u32),
}

impl<T> Slab<T> {
    /// How many values fit. The indices from here up are free to mean "none".
    pub const LIMIT: u32 = u32::MAX - 1;

    /// An empty slab, which has not allocated.
    pub const fn new() -> Self {
        Self {
            entries: Vec::new(),
            first_vacant: 0,
            len: 0,
        }
    }

    /// How many values there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many values fit without allocating.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.entries.capacity()
    }

    /// Gives back the room beyond the last value, and has the lowest places taken first.
    pub fn shrink_to_fit(&mut self) {
        while matches!(self.entries.last(), Some(Entry::Vacant(_))) {
            self.entries.pop();
        }
        self.entries.shrink_to_fit();
        self.first_vacant = self.entries.len() as u32;
        for (index, entry) in self.entries.iter_mut().enumerate().rev() {
            if let Entry::Vacant(next) = entry {
                *next = mem::replace(&mut self.first_vacant, index as u32);
            }
        }
    }

    /// Stores `value`.
    #[inline(always)]
    pub fn insert(&mut self, value: T) -> Key {
        // A panic below must not drop it, under the caller's borrow.
        let value = ManuallyDrop::new(value);
        let (serial, index) = (Serial::next(), self.first_vacant);
        let entry = match self.entries.get_mut(index as usize) {
            Some(entry) => entry,
            None => Self::add_entry(&mut self.entries),
        };
        let Entry::Vacant(next) = *entry else {
            unreachable!("the list has only vacant entries");
        };
        *entry = Entry::Occupied(serial, ManuallyDrop::into_inner(value));
        self.first_vacant = next;
        self.len += 1;
        Key { serial, index }
    }

    #[cold]
    fn add_entry(entries: &mut Vec<Entry<T>>) -> &mut Entry<T> {
        let index = entries.len();
        assert!(
            index < Self::LIMIT as usize,
            "a loop holds at most 2^32 - 2 each of timers, callbacks and sources: cancel or drop \
             the ones that are no longer needed"
        );
        entries.push(Entry::Vacant(index as u32 + 1));
        &mut entries[index]
    }

    /// The value, unless it has been removed.
    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        match self.entries.get(key.index as usize)? {
            Entry::Occupied(serial, value) if *serial == { key.serial } => Some(value),
            _ => None,
        }
    }

    /// The value, unless it has been removed.
    #[inline]
    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        match self.entries.get_mut(key.index as usize)? {
            Entry::Occupied(serial, value) if *serial == { key.serial } => Some(value),
            _ => None,
        }
    }

    /// Whether the value is still there.
    #[inline]
    pub fn contains(&self, key: Key) -> bool {
        // As numbers it is one comparison, since a vacant entry has 0 in the serial's place.
        let serial = |entry: &Entry<T>| match entry {
            Entry::Occupied(serial, _) => serial.0.get(),
            Entry::Vacant(_) => 0,
        };
        self.entries.get(key.index as usize).map(serial) == Some({ key.serial }.0.get())
    }

    /// Takes the value out, unless it has been removed.
    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.contains(key).then_some(())?;
        let entry = &mut self.entries[key.index as usize];
        let entry = mem::replace(entry, Entry::Vacant(self.first_vacant));
        self.first_vacant = key.index;
        self.len -= 1;
        entry.into_value()
    }

    /// The key of the value that is at `index` now.
    #[inline]
    pub fn key_at(&self, index: u32) -> Option<Key> {
        match *self.entries.get(index as usize)? {
            Entry::Occupied(serial, _) => Some(Key { serial, index }),
            Entry::Vacant(_) => None,
        }
    }

    /// The keys of the values that `test` accepts.
    pub fn keys_where(&self, test: impl Fn(&T) -> bool) -> impl Iterator<Item = Key> {
        let keys = (0..self.entries.len() as u32).filter_map(|index| self.key_at(index));
        keys.filter(move |key| test(&self[key.index]))
    }

    /// Every value, by index.
    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.entries.into_iter().filter_map(Entry::into_value)
    }
}

impl<T> Entry<T> {
    #[inline]
    fn into_value(self) -> Option<T> {
        match self {
            Self::Occupied(_, value) => Some(value),
            Self::Vacant(_) => None,
        }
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
        match &self.entries[index as usize] {
            Entry::Occupied(_, value) => value,
            Entry::Vacant(_) => panic!("no value has this index"),
        }
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        match &mut self.entries[index as usize] {
            Entry::Occupied(_, value) => value,
            Entry::Vacant(_) => panic!("no value has this index"),
        }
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
    fn shrinking_keeps_every_value_and_fills_the_lowest_gap_first() {
        let mut slab = Slab::new();
        let keys = [0, 1, 2, 3, 4, 5].map(|value| slab.insert(value));
        [0, 5, 2, 4]
            .into_iter()
            .for_each(|n| _ = slab.remove(keys[n]));
        slab.shrink_to_fit();
        assert_eq!(slab.capacity(), 4);
        assert_eq!([6, 7, 8].map(|n| slab.insert(n).index()), [0, 2, 4]);
        assert_eq!(Vec::from_iter(slab.into_values()), [6, 1, 7, 3, 8]);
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
