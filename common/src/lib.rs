//! What microtick's executor, timers and reactor share.
//!
//! Not a public API: they pin this crate's exact version.

#![doc(hidden)]
#![forbid(unsafe_code)]

pub mod budget;
mod context;
mod dyn_map;
mod home;
#[cfg(not(loom))]
pub mod keyed;
mod mix;
mod per_thread;
mod scope;
pub mod seams;
mod serial;
mod slab;
mod wait_queue;

pub use context::{AsyncContext, Entered};
pub use dyn_map::DynMap;
pub use home::{HAS_THREADS, Home};
pub use mix::mix;
pub use per_thread::*;
pub use scope::{Membership, Scope, Work};
pub use serial::Serial;
pub use slab::{Key, SentKey, Slab};
pub use wait_queue::{Ticket, WaitQueue};
