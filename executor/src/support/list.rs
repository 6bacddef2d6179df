//! A list that keeps the order of arrival, and that any entry can leave cheaply.

use microtick_common::Serial;

/// No method drops a value, so each can be called under a borrow.
pub(crate) struct List<T> {
    /// Sorted by serial. An entry that has left is a gap, until gaps are the majority.
    entries: Vec<(Serial, Option<T>)>,
    len: usize,
}

impl<T> List<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn push(&mut self, value: T) -> Serial {
        // Most promises have one reaction, and a `Vec` would start with room for four.
        if self.entries.is_empty() {
            self.entries.reserve_exact(1);
        }
        let serial = Serial::next();
        self.entries.push((serial, Some(value)));
        self.len += 1;
        serial
    }

    pub(crate) fn get_mut(&mut self, serial: Serial) -> Option<&mut T> {
        self.slot(serial)?.as_mut()
    }

    pub(crate) fn remove(&mut self, serial: Serial) -> Option<T> {
        let value = self.slot(serial)?.take()?;
        self.len -= 1;
        if self.len * 2 < self.entries.len() {
            self.entries.retain(|(_, value)| value.is_some());
            self.entries.shrink_to(self.len * 2 + 1);
        }
        Some(value)
    }

    /// The entries that came after `serial`, whether or not that one is still here. With `None`, all.
    pub(crate) fn after(&self, serial: Option<Serial>) -> impl Iterator<Item = (Serial, &T)> {
        let start = (self.entries).partition_point(|entry| Some(entry.0) <= serial);
        let rest = self.entries[start..].iter();
        rest.filter_map(|(serial, value)| Some((*serial, value.as_ref()?)))
    }

    pub(crate) fn into_values(self) -> impl Iterator<Item = T> {
        self.entries.into_iter().filter_map(|(_, value)| value)
    }

    fn slot(&mut self, serial: Serial) -> Option<&mut Option<T>> {
        let found = self.entries.binary_search_by_key(&serial, |entry| entry.0);
        Some(&mut self.entries[found.ok()?].1)
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            len: 0,
        }
    }
}
