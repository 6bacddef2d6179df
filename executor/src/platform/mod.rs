//! What differs between native targets, wasm and loom: threads, locks, clocks and the exit.
//!
//! The three sides export the same names, but for what wasm cannot have. `hooks` are the points at
//! which the loop tells loom what it is doing; elsewhere they are empty.

pub(crate) mod allocator;
mod clock;
#[cfg(not(any(loom, target_family = "wasm")))]
#[cfg_attr(unix, path = "descriptor/unix.rs")]
#[cfg_attr(windows, path = "descriptor/windows.rs")]
pub(crate) mod descriptor;
#[cfg_attr(
    any(loom, target_family = "wasm", not(feature = "signal")),
    path = "no_signals.rs"
)]
mod ending;
#[cfg(not(any(loom, target_family = "wasm")))]
mod exit;
#[cfg(not(any(loom, target_family = "wasm")))]
pub(crate) mod exit_guard;
#[cfg(not(any(loom, target_family = "wasm")))]
mod fork;
#[cfg(not(any(loom, target_family = "wasm")))]
pub(crate) mod held_reports;
#[cfg(not(target_family = "wasm"))]
mod helper_thread;
mod job;
pub(crate) mod job_control;
#[cfg(any(loom, target_family = "wasm"))]
mod no_exit;
#[cfg(any(loom, target_family = "wasm"))]
pub(crate) mod no_io;
#[cfg_attr(target_family = "wasm", path = "console.rs")]
mod output;
#[cfg(not(any(loom, target_family = "wasm")))]
mod pool;
#[cfg(all(unix, not(loom)))]
pub(crate) mod shutdown;
#[cfg_attr(loom, path = "modelled/mod.rs")]
#[cfg_attr(target_family = "wasm", path = "wasm.rs")]
#[cfg_attr(not(any(loom, target_family = "wasm")), path = "native.rs")]
mod side;
#[cfg(not(loom))]
mod unmodelled;
mod unwind;

pub(crate) use clock::Clock;
pub(crate) use ending::*;
#[cfg(not(target_family = "wasm"))]
pub(crate) use helper_thread::HelperThread;
#[cfg(all(feature = "sim", not(loom)))]
pub(crate) use job::HeldJob;
pub(crate) use job::{GracePeriod, JobFlags, JobRunner, SILENT_WAIT};
pub(crate) use microtick_common::HAS_THREADS;
#[cfg(any(loom, target_family = "wasm"))]
pub(crate) use no_exit::{ExitReport, end_loop_at_exit, fail_at_exit};
pub(crate) use output::{print_error, show_panics};
pub(crate) use side::*;
pub(crate) use unwind::{Payload, catch, discard, message};

/// Whether a thread can wait. A browser's has to return to it instead.
pub(crate) const CAN_SLEEP: bool = cfg!(not(target_family = "wasm"));

/// The remedy for a call that finds no loop.
pub(crate) const HOW_TO_GET_A_LOOP: &str = if CAN_SLEEP {
    "do it inside `microtick::block_on` or a GUI app's event handler, create an `EventLoop` first, \
     or from another thread use `Handle::post`"
} else {
    "call `microtick_web::attach` first"
};
