//! The one place where this crate differs under loom.

#[cfg(not(loom))]
macro_rules! per_thread {
    (static $name:ident: $type:ty = $value:expr;) => {
        std::thread_local!(static $name: $type = const { $value });
    };
}

#[cfg(loom)]
pub(crate) use loom::thread_local as per_thread;
#[cfg(not(loom))]
pub(crate) use per_thread;

/// A model must take the same path each time it is replayed, so real time stands still in one.
pub(crate) const REAL_TIME_PASSES: bool = cfg!(not(loom));
