//! What the GUI adapters' examples, window tests and measurements share.

pub mod search;

#[cfg(target_os = "linux")]
pub mod window;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/gui.md")]
struct Manual;
