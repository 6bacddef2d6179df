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
mod held_reports;
#[cfg(target_os = "linux")]
mod orphans;
mod paths;
mod pool;
#[cfg(unix)]
mod process_groups;
mod replace;
mod streams;
mod support;
