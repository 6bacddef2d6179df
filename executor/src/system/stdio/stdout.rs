//! Handles to standard output and standard error.

use std::io::{self, IoSlice, IsTerminal};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::AsyncWrite;

use super::Stream;
use super::output::Queue;
use crate::scheduler::Via;
use crate::work::budget::Budget;
use crate::work::{Job, require_loop};

/// A handle to standard output, be it a terminal, a pipe or a file.
///
/// ```
/// use futures_lite::AsyncWriteExt;
///
/// microtick::block_on(async {
///     let mut stdout = microtick::io::stdout();
///     stdout.write_all(b"a slow reader does not stall the loop\n").await?;
///     stdout.flush().await
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[track_caller]
pub fn stdout() -> Stdout {
    Stdout(Writer::new(Stream::Out))
}

/// A handle to standard error, be it a terminal, a pipe or a file.
#[track_caller]
pub fn stderr() -> Stderr {
    Stderr(Writer::new(Stream::Err))
}

/// Standard output, from [`stdout`]. It needs no `BufWriter`.
///
/// A write joins a queue that all handles share, and another thread writes that out at once. So
/// output keeps its order, a write of up to 256 KiB is never split, and a write waits only while
/// that much is unwritten. The process's exit waits for the queue, for the loop's grace period.
///
/// `flush` waits until all that was accepted is written. Call it before `println!` or a child
/// writes to the same place, and to hear of an error, which otherwise comes from a later write. The
/// thread takes the lock of [`std::io::stdout`], so do not hold that across an `await`.
#[derive(Debug)]
pub struct Stdout(Writer);

/// Standard error, from [`stderr`]. It works as [`Stdout`] does.
///
/// Where the two lead to one terminal, pipe or file, their output stays in order.
#[derive(Debug)]
pub struct Stderr(Writer);

#[derive(Debug)]
struct Writer {
    stream: Stream,
    location: &'static Location<'static>,
    /// The wait for room, or for a flush, whose caller may have given up.
    wait: Option<(Purpose, Job<()>)>,
    failures_heard: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    Room,
    Flush,
}

impl Writer {
    #[track_caller]
    fn new(stream: Stream) -> Self {
        Self {
            stream,
            location: Location::caller(),
            wait: None,
            failures_heard: None,
        }
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // A budget of its own would be renewed by each call of `stdout`.
        ready!(Budget::poll_shared(cx));
        require_loop()?;
        loop {
            let mut queue = Queue::of(self.stream);
            queue.check(self.stream, &mut self.failures_heard)?;
            let accepted = queue.accept(self.stream, parts, self.location)?;
            drop(queue);
            if let Some(count) = accepted {
                // A flush that began earlier would not cover these bytes.
                self.wait = None;
                return Poll::Ready(Ok(count));
            }
            ready!(self.poll_drained(cx, Purpose::Room))?;
        }
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_drained(cx, Purpose::Flush))?;
        Poll::Ready(Queue::of(self.stream).check(self.stream, &mut self.failures_heard))
    }

    fn poll_drained(&mut self, cx: &mut Context<'_>, purpose: Purpose) -> Poll<io::Result<()>> {
        let (_, job) = match &mut self.wait {
            Some(wait) if wait.0 == purpose => wait,
            wait => {
                let job = Queue::drained(self.stream, self.location)?;
                wait.insert((purpose, job.via(Via::Stdio)))
            }
        };
        ready!(Pin::new(job).poll(cx));
        self.wait = None;
        Poll::Ready(Ok(()))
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

        /// Closing only flushes.
        impl AsyncWrite for $handle {
            fn poll_write(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write(cx, &[IoSlice::new(buf)])
            }

            fn poll_write_vectored(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write(cx, bufs)
            }

            fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.poll_flush(cx)
            }

            fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.poll_flush(cx)
            }
        }
    )*};
}

impl_writer!(Stdout: io::stdout, Stderr: io::stderr);
