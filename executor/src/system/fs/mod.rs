//! Files and directories: [`std::fs`], with each operation run as a blocking job.
//!
//! ```no_run
//! use futures_lite::AsyncWriteExt;
//! use microtick::fs::{self, File};
//!
//! microtick::block_on(async {
//!     let text = fs::read_to_string("notes.txt").await?;
//!     let mut file = File::create("NOTES.TXT").await?;
//!     file.write_all(text.to_uppercase().as_bytes()).await?;
//!     file.flush().await
//! })?;
//! # std::io::Result::Ok(())
//! ```
//!
//! An operation starts when it is first polled, and its end is a macrotask. The virtual clock waits
//! for it. One that changes something then runs to its end, even if its future or its loop is
//! dropped, and the process's exit waits for it for the loop's grace period.
//!
//! The errors are std's. An operation also fails if the thread has no loop, or if no thread can be
//! started for it.

mod dir;
mod file;
mod functions;
mod lost_write;
mod open_file;
mod open_options;
mod sequence;

use std::io;
use std::panic::Location;

#[doc(no_inline)]
pub use std::fs::{FileTimes, FileType, Metadata, Permissions};

pub use dir::{DirBuilder, DirEntry, ReadDir, read_dir};
pub use file::File;
pub use functions::*;
pub use open_options::OpenOptions;

use crate::platform::AtExit;
use crate::work::run_io;
use crate::work::yield_if_busy;

/// Runs an operation that changes nothing.
#[track_caller]
fn query<T: Send + 'static>(
    operation: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    run_on_path(Location::caller(), AtExit::Abandon, operation)
}

/// Runs an operation that must not be left half done.
#[track_caller]
fn change<T: Send + 'static>(
    operation: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    run_on_path(Location::caller(), AtExit::Finish, operation)
}

/// Runs `operation` after the writes that any `File` has accepted, as it would with std's.
async fn run_on_path<T: Send + 'static>(
    location: &'static Location<'static>,
    at_exit: AtExit,
    operation: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let place = sequence::writes().follow();
    run(location, at_exit, move || {
        place.wait_for_earlier();
        operation()
    })
    .await
}

async fn run<T: Send + 'static>(
    location: &'static Location<'static>,
    at_exit: AtExit,
    operation: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let result = run_io(location, at_exit, operation).await;
    if result.is_err() {
        // A job that could not be started has waited for no macrotask.
        yield_if_busy().await;
    }
    result
}
