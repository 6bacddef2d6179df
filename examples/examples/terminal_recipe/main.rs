//! The program in `docs/terminal.md`, so that a test can run it in a terminal.

#[cfg(unix)]
include!("recipe.rs");

#[cfg(not(unix))]
fn main() {}
