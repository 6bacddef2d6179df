//! Handles to standard output and standard error.

use std::fmt;
use std::io::{self, IoSlice, IsTerminal};
use std::panic::Location;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll, ready};

use futures_io::AsyncWrite;

use crate::platform::descriptor::{self, AsDescriptor};
use crate::scheduler;
use crate::system::fs::call::Tag;
use crate::system::fs::order::Subject;
use crate::system::fs::writer::{Attempt, Target, Writer};
use crate::work::budget::Budget;
use crate::work::is_simulated;

/// A handle to standard output, be it a terminal, a pipe or a file.
///
/// ```
/// use futures_lite::AsyncWriteExt;
///
/// microtick::block_on(async {
///     microtick::io::stdout().write_all(b"a slow reader does not stall the loop\n").await
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[track_caller]
pub fn stdout() -> Stdout {
    static SHARED: OnceLock<Target> = OnceLock::new();
    Stdout(Output::new(&SHARED, io::stdout()))
}

/// A handle to standard error, be it a terminal, a pipe or a file.
#[track_caller]
pub fn stderr() -> Stderr {
    static SHARED: OnceLock<Target> = OnceLock::new();
    Stderr(Output::new(&SHARED, io::stderr()))
}

/// Standard output, from [`stdout`].
///
/// A write that has returned has been made, after whatever `print!` had buffered, and its error is
/// its own. There is no buffer, so put a `BufWriter` round many small writes.
///
/// A write of up to 2 MiB is never mixed with another's. Once part of it has gone out, the rest
/// follows even if it is cancelled, as a [`File`](crate::fs::File)'s does. Each takes the lock of
/// [`std::io::stdout`], so do not hold that across an `await`.
pub struct Stdout(Output);

/// Standard error, from [`stderr`]. It works as [`Stdout`] does.
pub struct Stderr(Output);

struct Output {
    target: Target,
    writer: Writer,
}

impl Output {
    #[track_caller]
    fn new(shared: &OnceLock<Target>, stream: impl AsDescriptor) -> Self {
        let describe = || {
            let file = descriptor::duplicate(&stream).ok();
            Target {
                // Two streams that lead to one place have one subject, and so keep their order.
                subject: Subject::open(file.as_ref().map(|file| (file, None))),
                is_storage: file.as_ref().is_some_and(descriptor::is_storage),
                path: None,
                tag: Tag::default(),
                location: Location::caller(),
            }
        };
        let (mut target, writer) = (shared.get_or_init(describe).clone(), Writer::default());
        target.location = Location::caller();
        if is_simulated() {
            // It has no job to wait for, and another loop's must not change the run.
            target.subject = Subject::open(None);
        }
        Self { target, writer }
    }

    /// A file waits for no reader, and a job for each line would cost many times the write. On the
    /// virtual clock, a slow reader must not change the run.
    fn attempt(&self) -> Attempt {
        if self.target.is_storage || scheduler::is_virtual() {
            Attempt::Blocking
        } else {
            Attempt::Nonblocking
        }
    }
}

macro_rules! impl_writer {
    ($($handle:ident: $std:path),*) => {$(
        impl $handle {
            /// Whether the stream is a terminal.
            pub fn is_terminal(&self) -> bool {
                $std().is_terminal()
            }
        }

        /// Flushing and closing only write what `print!` has buffered, or wait for cancelled writes.
        impl AsyncWrite for $handle {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                self.poll_write_vectored(cx, &[IoSlice::new(buf)])
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                // A budget of the handle's own would be renewed by each call of `stdout`.
                ready!(Budget::poll_shared(cx));
                let attempt = Some(self.0.attempt());
                let Output { target, writer } = &mut self.get_mut().0;
                writer.poll_write(cx, (bufs, &mut false), (target, attempt), || $std().lock())
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                ready!(Budget::poll_shared(cx));
                let Output { target, writer } = &mut self.get_mut().0;
                writer.poll_flush(cx, target, $std)
            }

            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }

        impl fmt::Debug for $handle {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($handle)).finish_non_exhaustive()
            }
        }
    )*};
}

impl_writer!(Stdout: io::stdout, Stderr: io::stderr);
