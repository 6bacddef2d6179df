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

pub use cooperative::{Cooperative, cooperative};
