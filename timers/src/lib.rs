//! The clock and timers of the microtick event loop.
//!
//! Use them through `microtick::time`: this crate keeps the timers, but only a loop runs them.

#![forbid(unsafe_code)]

#[cfg(all(target_family = "wasm", not(target_os = "unknown")))]
compile_error!("microtick's wasm target is `wasm32-unknown-unknown`, in a JavaScript host");

mod callback;
mod clock;
#[doc(hidden)]
pub mod driver;
mod instant;
mod interval;
mod proxy;
mod queue;
mod sleep;
mod timeout;
mod timers;

pub use callback::{TimerId, set_interval, set_timeout};
pub use clock::advance;
pub use instant::Instant;
pub use interval::{Interval, interval, interval_at};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Elapsed, Timeout, timeout, timeout_at};
