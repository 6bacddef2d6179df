//! The microtask queue's storage.

/// Small enough to stay in the cache, and large enough that moving down is rare.
const LEAST_CAPACITY: usize = 256;

/// First in, first out. It takes half the instructions of a `VecDeque`, which has to wrap round.
pub(super) struct Queue {
    entries: Vec<u32>,
    /// The entries before this have left.
    front: usize,
}

impl Queue {
    pub(super) const fn new() -> Self {
        Self {
            entries: Vec::new(),
            front: 0,
        }
    }

    /// Oldest first.
    #[inline]
    pub(super) fn as_slice(&self) -> &[u32] {
        &self.entries[self.front..]
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.front >= self.entries.len()
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.entries.len() == self.entries.capacity()
    }

    #[inline]
    pub(super) fn push(&mut self, entry: u32) {
        if self.is_full() {
            self.make_room_and_push(entry);
        } else {
            self.entries.push(entry);
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<u32> {
        let entry = *self.entries.get(self.front)?;
        self.front += 1;
        Some(entry)
    }

    /// Takes the newest `entry` out, and says how many were ahead of it.
    pub(super) fn remove(&mut self, entry: u32) -> Option<usize> {
        let place = self.as_slice().iter().rposition(|&other| other == entry)?;
        self.entries.remove(self.front + place);
        Some(place)
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.entries.drain(..std::mem::take(&mut self.front));
        self.entries.shrink_to(LEAST_CAPACITY);
    }

    /// Leaves as much room as is used, so that moving down takes constant time for each entry.
    #[cold]
    fn make_room_and_push(&mut self, entry: u32) {
        self.entries.drain(..std::mem::take(&mut self.front));
        self.entries.reserve(self.entries.len().max(LEAST_CAPACITY));
        self.entries.push(entry);
    }
}
