//! What a program needs of its operating system, beside sockets.

pub mod channel;
mod cooperative;
#[cfg(not(loom))]
pub mod io;
#[cfg(all(feature = "signal", not(loom)))]
pub mod signal;

pub use cooperative::{Cooperative, cooperative};
