//! Searching for bugs that depend on the order of events.
//!
//! A [`run`] is a series of choices. A [`search`] makes runs, and shrinks one that fails. With
//! [`sim`], the network and blocking jobs are among the choices.

mod explorer;
mod outcome;
mod run;
mod search;
#[cfg(all(feature = "sim", not(loom)))]
pub mod sim;

pub use explorer::{Explorer, explore};
pub use outcome::{Failure, Report};
