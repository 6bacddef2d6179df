//! The reactor and sockets of the microtick event loop.
//!
//! Use them through `microtick::io` and `microtick::net`: this crate watches descriptors, but only
//! a loop runs their events. Under `--cfg loom` it is empty.

#![cfg(not(loom))]

#[doc(hidden)]
pub mod driver;
mod reactor;
mod registration;
mod source;
mod waiters;
