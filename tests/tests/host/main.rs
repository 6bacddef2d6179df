//! The loop inside another program's, with a channel in place of a toolkit.
#![cfg(not(loom))]

mod closing;
#[cfg(target_os = "linux")]
mod descriptor;
mod dialogs;
mod dispatching;
mod frames;
mod held_panics;
mod helper_thread;
mod pumping;
mod toolkit;
mod waking;
