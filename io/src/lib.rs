//! The reactor and sockets of the microtick event loop.
//!
//! Use them through `microtick::io` and `microtick::net`: this crate watches descriptors, but only
//! a loop runs their events. Under `--cfg loom` it is empty.

#![cfg(not(loom))]

mod adapter;
mod batch;
#[doc(hidden)]
pub mod driver;
pub mod net;
mod reactor;
mod registration;
mod source;
mod waiters;

pub use adapter::Async;
