//! Noticing that the process was stopped and resumed, as by Ctrl-Z and `fg`.
//!
//! No clock tells that from a call that blocks. Only `SIGCONT` does.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static RESUMPTIONS: AtomicU32 = AtomicU32::new(0);

/// How often the process has been resumed since [`start_counting`].
pub(crate) fn resumptions() -> u32 {
    RESUMPTIONS.load(Relaxed)
}

/// Installs a handler for `SIGCONT`, unless the program has its own. The process resumes either way.
///
/// That takes a system call, which a short program is spared. So it is left until a loop first waits,
/// is pumped or has been busy for a while.
#[inline]
pub(crate) fn start_counting() {
    #[cfg(all(unix, not(any(loom, miri))))]
    {
        extern "C" fn handler(_: libc::c_int) {
            RESUMPTIONS.fetch_add(1, Relaxed);
        }
        static STARTED: std::sync::Once = std::sync::Once::new();
        // SAFETY: all zeros is a valid `sigaction`, and the pointers are to one that outlives the
        // calls. The handler only changes an atomic.
        #[allow(unsafe_code)]
        STARTED.call_once(|| unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGCONT, std::ptr::null(), &mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                action.sa_sigaction = handler as extern "C" fn(libc::c_int) as usize;
                action.sa_flags = libc::SA_RESTART;
                libc::sigaction(libc::SIGCONT, &action, std::ptr::null_mut());
            }
        });
    }
}
