//! Statics that start afresh after a `fork`.

use std::process;
use std::sync::OnceLock;

/// A static for state that speaks of threads.
///
/// The child of a `fork` has none of its parent's other threads, and inherits locks that they held.
/// So it leaves the parent's value alone, and appends one of its own.
pub(crate) struct FreshAfterFork<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    process: u32,
    value: T,
    child: FreshAfterFork<T>,
}

impl<T: Default> FreshAfterFork<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get(&self) -> &T {
        let process = process::id();
        let mut link = self;
        loop {
            let generation = link.0.get_or_init(|| {
                Box::new(Generation {
                    process,
                    value: T::default(),
                    child: Self::new(),
                })
            });
            // An ancestor that has ended may have had the same id.
            if generation.process == process && generation.child.0.get().is_none() {
                return &generation.value;
            }
            link = &generation.child;
        }
    }
}
