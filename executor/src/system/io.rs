//! The standard streams, and pipes, terminals and anything else that can be polled.
//!
//! Sockets are in [`net`](crate::net), and files in [`fs`](crate::fs).

pub use microtick_io::{Async, Interest, Ready};

#[cfg(not(loom))]
pub use super::stdio::{Lines, Stderr, Stdin, Stdout, stderr, stdin, stdout};
