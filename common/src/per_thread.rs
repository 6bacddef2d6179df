//! State for each thread, which under loom means each thread of the model.

#[cfg(loom)]
pub use model::per_thread;
#[cfg(not(loom))]
pub use native::per_thread;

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
            match has_stopped() {
                false => self.modelled.with(|value| f(value)),
                true => self.spare.with(f),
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
