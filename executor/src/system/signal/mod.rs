//! Ctrl-C and Unix signals, as macrotasks.
//!
//! Every listener, on any thread, hears each signal. Once a signal has been listened for:
//!
//! - One that comes while nobody listens is kept for the next listener. So is one that a listener
//!   had not returned when it was dropped.
//! - A repeat that comes while one is kept and nobody listens has its default action, so Ctrl-C
//!   always gets a user out.
//! - So does any that comes while a loop is ending, unless a loop that still runs has listened for
//!   it, and any that comes while the process is exiting.
//!
//! A signal that was ignored, or had another handler, before its first listener never has its
//! default action.

#[cfg(unix)]
mod handler;
mod listener;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io;

#[cfg(unix)]
use unix::Registration;
#[cfg(unix)]
pub use unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use windows::Registration;

/// Waits for Ctrl-C. It listens from this call on, not from its first poll.
///
/// A Ctrl-C that comes between two calls, or that a cancelled call had not returned, goes to the
/// next call. A second one before that call ends the process: see [the module](self).
///
/// ```no_run
/// microtick::block_on(async {
///     microtick::signal::ctrl_c().await?;
///     println!("shutting down");
///     std::io::Result::Ok(())
/// });
/// ```
///
/// # Errors
///
/// If the handler cannot be installed.
pub fn ctrl_c() -> impl Future<Output = io::Result<()>> {
    let registration = Registration::ctrl_c();
    async move { registration?.recv().await }
}
