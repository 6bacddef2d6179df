//! Telling a process from the parent whose memory it has copied.
//!
//! Not a public API: `microtick` pins this crate's exact version.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Comparing process ids instead would cost each use a system call.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// How many forks lie between this process and the first that called [`start_counting`].
#[inline]
pub fn count() -> u32 {
    FORKS.load(Relaxed)
}

/// Returns [`count`], which will be higher in the child of any later `fork`.
#[allow(unsafe_code)]
pub fn start_counting() -> u32 {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        static INSTALLED: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only changes an atomic, which is allowed between `fork` and `exec`.
        INSTALLED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
    count()
}
