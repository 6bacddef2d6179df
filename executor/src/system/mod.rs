//! What a program needs of its operating system, beside sockets.

pub mod channel;
mod cooperative;
#[cfg(not(loom))]
pub mod fs;
pub mod io;
#[cfg(not(loom))]
pub mod process;
#[cfg(all(feature = "signal", not(loom)))]
pub mod signal;
#[cfg(not(loom))]
mod stdio;

pub use cooperative::{Cooperative, cooperative};
