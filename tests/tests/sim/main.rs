//! `Explorer::simulate`: its search, its stories, its machines and its network. The socket tests in
//! `io` run on the simulated network too.

#![cfg(not(loom))]

mod exhaustive;
mod inheritance;
mod jobs;
mod machines;
mod network;
mod refusals;
mod shrinking;
mod support;
mod tokens;
mod verdicts;
