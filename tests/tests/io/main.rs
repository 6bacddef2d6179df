//! Sockets, `Async`, blocking jobs and signals. Every socket is on loopback or in a folder of ours.
//!
//! A test under `run` must pass on both the real and the simulated network. One under `run_real`
//! gives its reason. Those that build their own loops are about real loops and threads.

#![cfg(not(loom))]

#[cfg(unix)]
mod adapter;
mod blocking_jobs;
mod borrowing;
#[cfg(target_os = "linux")]
mod differential;
mod errors;
#[cfg(target_os = "linux")]
mod forks;
mod lifetimes;
mod looks;
mod order;
mod pairs;
mod readiness;
#[cfg(target_os = "linux")]
mod resources;
mod sharing;
#[cfg(unix)]
mod shutdown_signals;
#[cfg(unix)]
mod signals;
mod sleeping;
mod support;
mod tcp;
mod udp;
#[cfg(unix)]
mod unix;
mod waiters;
