//! What a program needs of its operating system, beside sockets.

pub mod channel;
mod cooperative;
#[cfg(not(any(loom, target_family = "wasm")))]
pub mod fs;
#[cfg(not(target_family = "wasm"))]
pub mod io;
#[cfg(not(any(loom, target_family = "wasm")))]
mod line_buffer;
#[cfg(not(any(loom, target_family = "wasm")))]
pub mod process;
#[cfg(all(feature = "signal", not(any(loom, target_family = "wasm"))))]
pub mod signal;
#[cfg(not(any(loom, target_family = "wasm")))]
mod stdio;

use std::sync::{Mutex, PoisonError};

pub use cooperative::{Cooperative, cooperative};

/// The value in a mutex that nobody else can reach now, and that no panic leaves half changed.
#[inline]
fn unlocked<T>(mutex: &mut Mutex<T>) -> &mut T {
    mutex.get_mut().unwrap_or_else(PoisonError::into_inner)
}
