//! The standard streams, and pipes, terminals and anything else that can be polled.
//!
//! Sockets are in [`net`](crate::net), and files in [`fs`](crate::fs).

pub use microtick_io::{Async, Interest, Ready};

#[cfg(not(loom))]
pub use super::stdio::{
    HeldReports, Lines, Stderr, Stdin, Stdout, hold_reports, stderr, stdin, stdout,
};
