//! An ordered map whose code is linked only into programs that make one.

use std::collections::BTreeMap;

/// A `BTreeMap` behind a vtable.
///
/// Each kind of `BTreeMap` is about 10 kB of code. Every loop can reach the maps of scopes and of
/// priorities, and most programs never make either.
pub trait DynMap<K, V> {
    /// Adds an entry, and gives the value that it replaces.
    fn insert(&mut self, key: K, value: V) -> Option<V>;

    /// Takes an entry's value out.
    fn remove(&mut self, key: &K) -> Option<V>;

    /// How many entries there are.
    fn count(&self) -> usize;

    /// Takes all the entries out.
    fn take(&mut self) -> BTreeMap<K, V>;
}

impl<K: Ord, V> DynMap<K, V> for BTreeMap<K, V> {
    fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.insert(key, value)
    }

    fn remove(&mut self, key: &K) -> Option<V> {
        self.remove(key)
    }

    fn count(&self) -> usize {
        self.len()
    }

    fn take(&mut self) -> Self {
        std::mem::take(self)
    }
}
