//! A child's output, line by line.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use futures_core::Stream;
use futures_io::AsyncRead;

use super::ChildStdout;
use crate::system::line_buffer::{LineBuffer, strip_newline};
use crate::work::budget::Budget;

/// The lines of a child's output, as a [`Stream`], from [`ChildStdout::lines`] or
/// [`ChildStderr::lines`](super::ChildStderr::lines).
///
/// Each line is one operation of the turn's budget, so a child that floods its pipe holds up no
/// timer or frame. Cancelling loses nothing, even in the middle of a line. A line is held whole,
/// however long it is.
///
/// ```no_run
/// use microtick::process::{Command, Stdio};
///
/// microtick::block_on(async {
///     let mut child = Command::new("make").stdout(Stdio::piped()).spawn()?;
///     let mut lines = child.stdout.take().expect("it is piped").lines();
///     while let Some(line) = lines.next_line().await? {
///         println!("make: {line}");
///     }
///     child.wait().await
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[must_use = "a stream does nothing unless it is polled"]
pub struct Lines {
    pipe: ChildStdout,
    buffer: LineBuffer,
    is_at_end: bool,
    budget: Budget,
}

impl Lines {
    pub(super) fn new(pipe: ChildStdout) -> Self {
        Self {
            pipe,
            buffer: LineBuffer::default(),
            is_at_end: false,
            budget: Budget::new(),
        }
    }

    /// The next line, or `None` at the end of the output.
    ///
    /// # Errors
    ///
    /// With [`InvalidData`](io::ErrorKind::InvalidData) if the line is not UTF-8. It is skipped.
    pub async fn next_line(&mut self) -> io::Result<Option<String>> {
        let line = poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await;
        line.transpose()
    }
}

impl Stream for Lines {
    type Item = io::Result<String>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        this.budget.poll(cx, |cx| {
            loop {
                let line = this.buffer.take_line(this.is_at_end);
                if line.is_some() || this.is_at_end {
                    return Poll::Ready(line).map_ok(strip_newline);
                }
                let count = ready!(Pin::new(&mut this.pipe).poll_read(cx, this.buffer.unfilled()))?;
                this.buffer.advance(count);
                this.is_at_end = count == 0;
            }
        })
    }
}

impl fmt::Debug for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lines").finish_non_exhaustive()
    }
}
