//! The reactor and sockets of the microtick event loop.
//!
//! Use them through `microtick::io` and `microtick::net`: this crate watches descriptors, but only
//! a loop runs their events. Under `--cfg loom` no socket can be made.

#[cfg(any(target_os = "illumos", target_os = "solaris"))]
compile_error!(
    "microtick does not support illumos or Solaris: it needs level-triggered readiness, and their \
     event ports report each event only once"
);

mod adapter;
mod direction;
#[doc(hidden)]
pub mod driver;
#[doc(hidden)]
pub mod fork;
mod interest;
pub mod net;
mod ownership;
mod poller;
mod reactor;
#[cfg(feature = "sim")]
#[doc(hidden)]
pub mod sim;
mod source;
#[cfg(feature = "tokio")]
#[doc(hidden)]
pub mod tokio;
mod waiters;

pub use adapter::Async;
pub use interest::{Interest, Ready};
