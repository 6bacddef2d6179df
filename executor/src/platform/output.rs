//! Where trouble is printed: standard error.

use std::fmt::Display;
use std::io::{self, Write};

/// Not `eprintln!`, which panics if standard error is closed.
pub(crate) fn print_error(error: impl Display) {
    _ = writeln!(io::stderr(), "microtick: {error}");
}

/// std's hook shows a panic already, and the loop names its task once it has unwound.
#[inline(always)]
pub(crate) fn show_panics(_: fn() -> Option<String>) {}
