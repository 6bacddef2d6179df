//! Statics that start afresh after a `fork`.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// How many forks lie between this process and the first that used a [`FreshAfterFork`].
static FORKS: AtomicU32 = AtomicU32::new(0);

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
        let (mut link, forks) = (self, FORKS.load(Relaxed));
        loop {
            let generation = link.0.get_or_init(|| {
                #[cfg(unix)]
                count_forks();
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

/// Comparing process ids instead would cost each use a system call.
#[cfg(unix)]
#[allow(unsafe_code)]
fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    static INSTALLED: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handler only changes an atomic, which is allowed between `fork` and `exec`.
    INSTALLED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}
