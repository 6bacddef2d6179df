//! A process for each run, in which libc's clocks, entropy and sockets are the simulation's.
//!
//! | Process | Does | In |
//! |---|---|---|
//! | The test's | Starts a fresh copy of its binary, and waits for the outcome | [`copy`] |
//! | That copy | Runs the test again as far as the search, makes the search, and forks its runs | [`forks`] |
//! | A run's | Makes the run on a new thread, and watches it | [`run`] |

#![allow(unsafe_code)]

mod copy;
mod escape;
mod forks;
mod jobs;
pub mod libc;
mod run;
#[cfg(feature = "tokio")]
mod tokio;
mod wire;

pub(super) use copy::search;
pub(super) use forks::{BATCH, in_forks};
