//! The blocking pool, the process's exit, files, child processes and the standard streams.

#![cfg(not(loom))]

mod auto_traits;
mod awaited;
mod child_lines;
mod children;
mod differential_commands;
mod differential_files;
mod differential_streams;
mod exit;
mod files;
#[cfg(target_os = "linux")]
mod orphans;
mod paths;
mod pool;
mod streams;
mod support;
