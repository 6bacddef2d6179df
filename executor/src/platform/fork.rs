//! Statics that start afresh after a `fork`.

use std::sync::OnceLock;

use microtick_io::fork;

/// A static for state that speaks of threads.
///
/// The child of a `fork` has none of its parent's other threads, and inherits locks that they held.
/// So it leaves the parent's value alone, and appends one of its own.
pub(crate) struct FreshAfterFork<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    forks: u32,
    value: T,
    child: FreshAfterFork<T>,
}

impl<T: Default> FreshAfterFork<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    pub(crate) fn get(&self) -> &T {
        let (mut link, forks) = (self, fork::count());
        loop {
            let generation = link.0.get_or_init(|| {
                fork::start_counting();
                Box::new(Generation {
                    forks,
                    value: T::default(),
                    child: Self::new(),
                })
            });
            if generation.forks == forks {
                return &generation.value;
            }
            link = &generation.child;
        }
    }
}
