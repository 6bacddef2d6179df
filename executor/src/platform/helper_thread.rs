//! A thread that serves one loop, which waits for it as it is dropped.
//!
//! On Windows that wait cannot be a join. The loop may be in a thread-local, and while one thread
//! destroys those, no other can begin or end.

use std::sync::{Arc, Mutex};
use std::{io, thread};

pub(crate) struct HelperThread<T> {
    /// The thread has it locked while it works.
    lent: Arc<Mutex<Option<T>>>,
    thread: thread::JoinHandle<()>,
}

impl<T: Send + 'static> HelperThread<T> {
    /// Lends `value` to a new thread, for `work`.
    pub(crate) fn spawn(
        name: &str,
        value: T,
        work: impl FnOnce(&T) + Send + 'static,
    ) -> io::Result<Self> {
        let lent = Arc::new(Mutex::new(Some(value)));
        let borrowed = lent.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            if let Ok(Some(value)) = borrowed.lock().as_deref() {
                work(value);
            }
        })?;
        Ok(Self { lent, thread })
    }

    /// Whether the process's exit has ended it, wherever it was. It must not be waited for then.
    pub(crate) fn is_killed(&self) -> bool {
        #[cfg(not(loom))]
        return !super::exit::other_threads_live();
        #[cfg(loom)]
        false
    }

    /// Waits for the work to end, and takes the value back, unless the thread panicked or was
    /// killed. Work that has not begun may never run.
    pub(crate) fn finish(self) -> Option<T> {
        if self.is_killed() {
            // It may be half changed, so it must not be dropped.
            std::mem::forget(self);
            return None;
        }
        if !cfg!(windows) {
            _ = self.thread.join();
        }
        self.lent.lock().ok()?.take()
    }
}
