//! The storage of the microtask and macrotask queues.

use std::collections::VecDeque;
use std::mem;

/// Small enough to stay in the cache, and large enough that moving down is rare.
const LEAST_CAPACITY: usize = 256;

/// First in, first out. It takes half the instructions of a `VecDeque`, which has to wrap round.
pub(crate) struct Queue<T> {
    entries: Vec<T>,
    /// The entries before this have left.
    front: usize,
}

impl<T: Copy + PartialEq> Queue<T> {
    pub(crate) const fn new() -> Self {
        Self {
            entries: Vec::new(),
            front: 0,
        }
    }

    /// Oldest first.
    #[inline]
    pub(crate) fn as_slice(&self) -> &[T] {
        &self.entries[self.front..]
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.front >= self.entries.len()
    }

    /// Whether the next push has to make room.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.entries.len() == self.entries.capacity()
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<T> {
        self.entries.get(self.front).copied()
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: T) {
        self.push_and_retain(entry, |_| true);
    }

    /// A full queue drops what `keep` refuses before it grows, so that those cannot pile up.
    #[inline]
    pub(crate) fn push_and_retain(&mut self, entry: T, keep: impl FnMut(&T) -> bool) {
        if self.is_full() {
            self.make_room(keep);
        }
        self.entries.push(entry);
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let entry = self.first()?;
        self.front += 1;
        Some(entry)
    }

    pub(crate) fn push_front(&mut self, entry: T) {
        match self.front.checked_sub(1) {
            Some(front) => (self.front, self.entries[front]) = (front, entry),
            None => self.entries.insert(0, entry),
        }
    }

    /// Puts the oldest `entry` first, if there is one.
    pub(crate) fn move_to_front(&mut self, entry: T) {
        let entries = &mut self.entries[self.front..];
        if let Some(place) = entries.iter().position(|&other| other == entry) {
            entries[..=place].rotate_right(1);
        }
    }

    /// Takes the newest `entry` out, and says how many were ahead of it.
    pub(crate) fn remove(&mut self, entry: T) -> Option<usize> {
        let place = self.as_slice().iter().rposition(|&other| other == entry)?;
        self.entries.remove(self.front + place);
        Some(place)
    }

    #[inline(never)]
    pub(crate) fn shrink_to_fit(&mut self) {
        self.move_down();
        self.entries.shrink_to(LEAST_CAPACITY);
    }

    /// Frees the places of the entries that have left, and says how many those were.
    #[inline(never)]
    fn move_down(&mut self) -> usize {
        let gone = mem::take(&mut self.front);
        self.entries.copy_within(gone.., 0);
        self.entries.truncate(self.entries.len() - gone);
        gone
    }

    /// Leaves as much room as is used, so that moving down takes constant time for each entry.
    #[cold]
    fn make_room(&mut self, keep: impl FnMut(&T) -> bool) {
        let gone = self.move_down();
        if gone < self.entries.len() {
            self.entries.retain(keep);
        }
        let used = self.entries.len();
        self.entries.reserve((2 * used).max(LEAST_CAPACITY) - used);
    }
}

/// As [`Queue::push_and_retain`], for entries that are not `Copy` or are seldom queued.
pub(crate) fn push_and_retain<T>(queue: &mut VecDeque<T>, entry: T, keep: impl FnMut(&T) -> bool) {
    if queue.len() == queue.capacity() {
        queue.retain(keep);
        queue.reserve(queue.len());
    }
    queue.push_back(entry);
}
