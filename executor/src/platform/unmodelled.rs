//! Locks as std gives them, and hooks that do nothing: what native programs and wasm share.

use std::sync::RwLock;
pub(crate) use std::sync::atomic::AtomicU8;
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};

/// Whether the loop runs inside a loom model.
pub(crate) const IN_MODEL: bool = false;

/// A value that all loops share.
pub(crate) struct PerProcess<T>(pub(crate) RwLock<T>);

impl<T> PerProcess<T> {
    pub(crate) fn read<R>(&self, f: impl FnOnce(&T) -> R) -> R {
        f(&self.0.read().expect("no user code runs under the lock"))
    }

    pub(crate) fn write<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        f(&mut self.0.write().expect("no user code runs under the lock"))
    }
}

/// Declares a [`PerProcess`].
macro_rules! per_process {
    (static $name:ident: $type:ty = $value:expr;) => {
        static $name: $crate::platform::PerProcess<$type> =
            $crate::platform::PerProcess(std::sync::RwLock::new($value));
    };
}
pub(crate) use per_process;

/// Where the loop tells loom what it is doing. `modelled/hooks.rs` says what each is for.
pub(crate) mod hooks {
    pub(crate) use std::panic::catch_unwind;

    pub(crate) fn loop_starting() {}

    pub(crate) fn loop_started(_: u32) {}

    pub(crate) fn loop_ended(_: u32) {}

    pub(crate) fn interleave() {}

    pub(crate) fn synchronize() {}

    pub(crate) fn before_clock_jump() {}

    pub(crate) fn must_ignore_wake(_: u32) -> bool {
        false
    }

    pub(crate) fn must_leak_tasks() -> bool {
        false
    }

    pub(crate) fn must_leak_root() -> bool {
        false
    }
}

/// For what users' code synchronises through. Under loom, their models see inside these.
pub(crate) mod visible {
    use std::sync::LockResult;
    pub(crate) use std::sync::atomic::AtomicUsize;
    pub(crate) use std::sync::{Mutex, MutexGuard};
    use std::task::Waker;

    use crate::platform::Parker;

    pub(crate) fn hidden_mutex<T>(value: T) -> Mutex<T> {
        Mutex::new(value)
    }

    /// Locks `mutex`, but if another thread has it, first leaves it to that one for a microsecond or so.
    #[inline]
    pub(crate) fn lock_with_backoff<T>(mutex: &Mutex<T>) -> LockResult<MutexGuard<'_, T>> {
        #[cold]
        fn back_off<T>(mutex: &Mutex<T>) -> LockResult<MutexGuard<'_, T>> {
            (0..64).for_each(|_| std::hint::spin_loop());
            mutex.lock()
        }
        mutex.try_lock().or_else(|_| back_off(mutex))
    }

    /// A waker, and a function that blocks this thread until it is woken, or for less long.
    pub(crate) fn parker() -> (Waker, impl Fn()) {
        (Parker::unparker(), || Parker::park(None))
    }
}
