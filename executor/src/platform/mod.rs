//! The one place where this crate differs between platforms, and under loom.
//!
//! Both sides export the same names. `hooks` are the points at which the loop tells loom what it is
//! doing; natively they are empty.

mod clock;
#[cfg(not(loom))]
mod exit;
#[cfg(not(loom))]
mod fork;
mod job;
#[cfg(not(loom))]
mod pool;
#[cfg(loom)]
#[path = "modelled/mod.rs"]
mod side;
#[cfg(not(loom))]
#[path = "native.rs"]
mod side;
mod unwind;

pub(crate) use clock::Clock;
pub(crate) use job::{AtExit, JobInfo};
pub(crate) use side::*;
pub(crate) use unwind::{Payload, catch, discard, message};
