//! A list that keeps the order of arrival, and that any entry can leave cheaply.

use std::marker::PhantomData;

use crate::state;

/// Names an entry. Tickets count up on each thread, so a stale one matches nothing in any roster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Ticket(u64, PhantomData<*const ()>);

impl Ticket {
    /// Below every ticket that is issued.
    pub(crate) const START: Self = Self(0, PhantomData);

    /// Above every ticket so far.
    pub(crate) fn issue() -> Self {
        state::with(|state| {
            state.tickets.update(|issued| issued + 1);
            Self(state.tickets.get(), PhantomData)
        })
    }
}

/// No method drops a value, so each can be called under a borrow.
pub(crate) struct Roster<T> {
    /// Sorted by ticket. An entry that has left is a gap, until gaps are the majority.
    entries: Vec<(Ticket, Option<T>)>,
    len: usize,
}

impl<T> Roster<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn push(&mut self, value: T) -> Ticket {
        // Most promises have one reaction, and a `Vec` would start with room for four.
        if self.entries.is_empty() {
            self.entries.reserve_exact(1);
        }
        let ticket = Ticket::issue();
        self.entries.push((ticket, Some(value)));
        self.len += 1;
        ticket
    }

    pub(crate) fn get_mut(&mut self, ticket: Ticket) -> Option<&mut T> {
        self.slot(ticket)?.as_mut()
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let value = self.slot(ticket)?.take()?;
        self.len -= 1;
        if self.len * 2 < self.entries.len() {
            self.entries.retain(|(_, value)| value.is_some());
            self.entries.shrink_to(self.len * 2 + 1);
        }
        Some(value)
    }

    /// The entries that came after `ticket`, whether or not that one is still here.
    pub(crate) fn after(&self, ticket: Ticket) -> impl Iterator<Item = (Ticket, &T)> {
        let start = self.entries.partition_point(|entry| entry.0 <= ticket);
        let rest = self.entries[start..].iter();
        rest.filter_map(|(ticket, value)| Some((*ticket, value.as_ref()?)))
    }

    pub(crate) fn into_values(self) -> impl Iterator<Item = T> {
        self.entries.into_iter().filter_map(|(_, value)| value)
    }

    fn slot(&mut self, ticket: Ticket) -> Option<&mut Option<T>> {
        let found = self.entries.binary_search_by_key(&ticket, |entry| entry.0);
        Some(&mut self.entries[found.ok()?].1)
    }
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            len: 0,
        }
    }
}
