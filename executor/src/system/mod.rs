//! What a program needs of its operating system, beside sockets.

#[cfg(not(loom))]
pub mod io;
#[cfg(all(feature = "signal", not(loom)))]
pub mod signal;
