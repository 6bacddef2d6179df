//! Child processes: [`std::process`], without blocking the loop.
//!
//! ```
//! # #[cfg(unix)]
//! microtick::block_on(async {
//!     let output = microtick::process::Command::new("echo").arg("hello").output().await?;
//!     assert_eq!(output.stdout, b"hello\n");
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```
//!
//! A child's exit is a macrotask. On Linux and macOS its pipes and its exit are sources, and take no
//! thread. Elsewhere a thread waits for each child that is awaited, and on Windows the pipes are
//! read and written by blocking jobs.
//!
//! The virtual clock does not wait for a child, which may be a server that outlives the test. So a
//! timeout round one can fire at once. To stop the clock for a command, run std's in
//! [`spawn_blocking`](crate::spawn_blocking).

mod child;
mod command;
mod exit;
#[cfg(unix)]
mod group;
mod lines;
#[cfg(unix)]
mod orphans;
mod pipes;
mod running;
mod streams;
mod waiter_thread;

#[doc(no_inline)]
pub use std::process::{ExitStatus, Output, Stdio};

pub use child::Child;
pub use command::Command;
pub use lines::Lines;
pub use pipes::{ChildStderr, ChildStdin, ChildStdout};

/// As [`std::process::exit`], but it waits for blocking jobs and for changes to files on
/// Windows too. On Unix the two are the same.
pub fn exit(code: i32) -> ! {
    crate::platform::exit(code)
}
