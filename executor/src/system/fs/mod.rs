//! Files and directories: [`std::fs`], without blocking the loop.
//!
//! ```no_run
//! use futures_lite::AsyncWriteExt;
//! use microtick::fs::{self, File};
//!
//! microtick::block_on(async {
//!     let text = fs::read_to_string("notes.txt").await?;
//!     let mut file = File::create("NOTES.TXT").await?;
//!     file.write_all(text.to_uppercase().as_bytes()).await
//! })?;
//! # std::io::Result::Ok(())
//! ```
//!
//! A call that has returned has happened, as std's has. It starts when it is first polled, and its
//! end is a macrotask. The virtual clock waits for it.
//!
//! One that changes something runs to its end, even if its future or its loop is dropped, and the
//! process's exit waits for it. Whatever is started later on the same file or path comes after it.
//!
//! The errors are std's. An operation also fails if the thread has no loop, or if no thread can be
//! started for it.

pub(crate) mod call;
mod dir;
mod file;
mod functions;
mod lost_write;
mod open_options;
pub(super) mod order;
pub(super) mod readiness;
mod replace;
pub(super) mod writer;

#[doc(no_inline)]
pub use std::fs::{FileTimes, FileType, Metadata, Permissions};

pub use dir::{DirBuilder, DirEntry, ReadDir, read_dir};
pub use file::File;
pub use functions::*;
pub use open_options::OpenOptions;
pub use replace::replace;
