//! The one place where this crate differs under loom.
//!
//! Both sides export the same names. `hooks` are the points at which the loop tells loom what it is
//! doing; natively they are empty.

#[cfg(loom)]
#[path = "modelled/mod.rs"]
mod side;
#[cfg(not(loom))]
#[path = "native.rs"]
mod side;

pub(crate) use side::*;
