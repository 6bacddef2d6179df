//! The standard streams. Their descriptors stay in blocking mode, which is shared with the shell.

mod held_reports;
mod input;
mod stdin;
mod stdout;

pub use held_reports::{HeldReports, hold_reports};
pub use stdin::{Lines, Stdin, stdin};
pub use stdout::{Stderr, Stdout, stderr, stdout};
