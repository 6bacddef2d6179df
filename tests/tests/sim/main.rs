//! `Explorer::simulate`: its search, its stories, its machines and its network. The socket tests in
//! `io` run on the simulated network too.

#![cfg(not(loom))]

mod completeness;
mod cuts;
mod disk;
#[cfg(unix)]
mod disk_model;
#[cfg(target_os = "linux")]
mod endings;
mod exhaustive;
mod inheritance;
mod jobs;
mod machines;
mod network;
mod refusals;
mod replace;
mod scopes;
mod shrinking;
mod silence;
mod support;
mod tokens;
#[cfg(unix)]
mod unix;
mod verdicts;
#[path = "../life/ways.rs"]
mod ways;
