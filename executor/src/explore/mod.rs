//! Searching for bugs that depend on the order of events.
//!
//! A [`run`] is a series of choices. A [`search`] makes runs, and shrinks one that fails. With
//! [`sim`], the network and blocking jobs are among the choices, and with [`isolate`] so are those of
//! programs that know nothing of microtick.

mod explorer;
#[cfg_attr(
    not(all(
        feature = "sim",
        target_os = "linux",
        target_env = "gnu",
        target_pointer_width = "64",
        not(loom)
    )),
    path = "isolate/absent.rs"
)]
pub(crate) mod isolate;
mod outcome;
mod run;
mod search;
#[cfg(all(feature = "sim", not(loom)))]
pub mod sim;

pub use explorer::{Explorer, explore};
pub use outcome::{Failure, Report};
