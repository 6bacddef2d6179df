//! State for each thread, which under loom means each thread of the model.

#[cfg(loom)]
pub use model::per_thread;

/// Takes `keyed`'s thread-locals on the targets given, and `native`'s on the rest.
#[cfg(not(loom))]
macro_rules! keyed_on {
    ($($target:meta,)*) => {
        #[cfg(any($($target),*))]
        pub use crate::keyed::per_thread;
        #[cfg(not(any($($target),*)))]
        pub use native::per_thread;
    };
}

// Those that lack `target_thread_local`, which only nightly Rust can ask about.
#[cfg(not(loom))]
keyed_on! {
    all(windows, target_env = "gnu", not(target_abi = "llvm")),
    all(target_vendor = "win7", target_arch = "x86"),
    all(target_os = "linux", target_abi = "x32"),
    target_env = "ohos",
    target_os = "android",
    target_os = "espidf",
    target_os = "haiku",
    target_os = "l4re",
    target_os = "lynxos178",
    target_os = "nto",
    target_os = "nuttx",
    target_os = "openbsd",
    target_os = "rtems",
    target_os = "vita",
}

/// Thread-locals that cost no call.
#[cfg(not(loom))]
pub mod native {
    use std::thread::LocalKey;

    pub use crate::__per_thread as per_thread;

    /// A value for each thread, which has no destructor.
    #[derive(Debug)]
    pub struct PerThread<T: 'static>(pub LocalKey<T>);

    impl<T> PerThread<T> {
        /// Lends this thread's value. `LocalKey::with` is not `#[inline]`, and `try_with` is.
        #[inline(always)]
        pub fn with<R>(&'static self, f: impl FnOnce(&T) -> R) -> R {
            self.0.try_with(f).expect("it is never destroyed")
        }
    }

    /// Declares a [`PerThread`].
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __per_thread {
        (static $name:ident: $type:ty = $value:expr;) => {
            const $name: $crate::native::PerThread<$type> = {
    std::thread_local!(static KEY: $type = const { $value });
                $crate::native::PerThread(KEY)
            };
        };
    }
}

/// What the crates need to survive a failed model.
///
/// Once loom has reported a deadlock it has no current thread, and every call to it panics. From a
/// destructor that would abort the process.
#[cfg(loom)]
pub mod model {
    use std::cell::Cell;
    use std::{panic, thread};

    pub use loom::thread_local;

    pub use crate::__per_loom_thread as per_thread;

    std::thread_local!(static HAS_STOPPED: Cell<bool> = const { Cell::new(false) });

    /// Whether a panic is unwinding, and loom can no longer be called.
    pub fn has_stopped() -> bool {
        let has_stopped = thread::panicking() && (HAS_STOPPED.get() || !answers());
        HAS_STOPPED.set(has_stopped);
        has_stopped
    }

    /// Whether loom can be called. If not, asking prints one more panic.
    pub fn answers() -> bool {
        panic::catch_unwind(loom::thread::current).is_ok()
    }

    /// Resumes the panic with which loom stopped, so that nobody has to ask.
    pub fn stop(payload: Box<dyn std::any::Any + Send>) -> ! {
        HAS_STOPPED.set(true);
        panic::resume_unwind(payload)
    }

    /// A value for each loom thread, and an unused one for destructors once loom has stopped.
    #[derive(Debug)]
    pub struct PerThread<T: 'static> {
        /// The loom threads' values. Unboxed, each access would take several times their size from
        /// loom's small stack in a debug build.
        pub modelled: &'static loom::thread::LocalKey<Box<T>>,
        /// The one for afterwards.
        pub spare: &'static thread::LocalKey<T>,
    }

    impl<T> PerThread<T> {
        /// Lends this thread's value.
        pub fn with<R>(&self, f: impl FnOnce(&T) -> R) -> R {
            if has_stopped() {
                self.spare.with(f)
            } else {
                self.modelled.with(|value| f(value))
            }
        }
    }

    /// Declares a [`PerThread`].
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __per_loom_thread {
        (static $name:ident: $type:ty = $value:expr;) => {
            static $name: $crate::model::PerThread<$type> = {
    $crate::model::thread_local!(static MODELLED: Box<$type> = Box::new($value));
    std::thread_local!(static SPARE: $type = const { $value });
                $crate::model::PerThread {
                    modelled: &MODELLED,
                    spare: &SPARE,
                }
            };
        };
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::cell::Cell;
    use std::sync::mpsc::{self, Sender};
    use std::thread;

    crate::per_thread! {
        static NUMBER: Cell<u32> = Cell::new(0);
    }

    /// Sends the number as it is dropped, and may make a thread-local that does so later still.
    struct Reader(Sender<u32>, bool);

    impl Drop for Reader {
        fn drop(&mut self) {
            self.0.send(NUMBER.with(Cell::get)).unwrap();
            if self.1 {
                LATE.set(Some(Reader(self.0.clone(), false)));
            }
        }
    }

    thread_local! {
        static BEFORE: Cell<Option<Reader>> = const { Cell::new(None) };
        static AFTER: Cell<Option<Reader>> = const { Cell::new(None) };
        static LATE: Cell<Option<Reader>> = const { Cell::new(None) };
    }

    #[test]
    fn a_value_outlasts_the_other_thread_locals_whenever_they_were_made() {
        let (sender, numbers) = mpsc::channel();
        thread::spawn(move || {
            BEFORE.set(Some(Reader(sender.clone(), true)));
            NUMBER.with(|number| number.set(7));
            AFTER.set(Some(Reader(sender, false)));
        });
        assert_eq!(Vec::from_iter(numbers), [7; 3]);
    }

    /// `.ci/wine` sets the variable where thread-locals are native although the target's are not.
    #[test]
    #[cfg(all(windows, target_env = "gnu", not(target_abi = "llvm")))]
    fn under_keys_a_value_is_freed_when_its_thread_ends() {
        use std::sync::Arc;

        crate::per_thread! {
            static HELD: Cell<Option<Arc<()>>> = Cell::new(None);
        }
        let shared = Arc::new(());
        let held = shared.clone();
        let thread = thread::spawn(|| HELD.with(|place| place.set(Some(held))));
        thread.join().unwrap();
        let is_leaked = option_env!("MSVC_THREAD_LOCALS").is_some();
        assert_eq!(Arc::strong_count(&shared), 1 + usize::from(is_leaked));
    }
}
