//! Handles to standard input.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IsTerminal};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use futures_io::{AsyncBufRead, AsyncRead};

use super::input::{Input, Reader};
use crate::work::budget::Budget;

/// A handle to standard input, be it a terminal, a pipe or a file.
///
/// ```no_run
/// microtick::block_on(async {
///     let mut lines = microtick::io::stdin().lines();
///     while let Some(line) = lines.next_line().await? {
///         println!("{}", line.len());
///     }
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[track_caller]
pub fn stdin() -> Stdin {
    Stdin {
        reader: Reader::new(Location::caller()),
        lent: None,
    }
}

/// Standard input, from [`stdin`]. It is [`AsyncBufRead`], and so needs no `BufReader`.
///
/// All handles share one buffer, so cancelling a read or dropping a handle loses no input. Bytes
/// that are in that buffer are not seen by [`std::io::stdin`] or by a child process.
///
/// Input that arrives is a macrotask. A read that is pending holds up neither the process's exit
/// nor the virtual clock.
pub struct Stdin {
    reader: Reader,
    /// What `poll_fill_buf` last returned a part of.
    lent: Option<Arc<Vec<u8>>>,
}

impl Stdin {
    /// Appends the next line, with its newline, to `line`, and gives its length. That is 0 at the
    /// end of the input.
    ///
    /// Unlike the `read_line` of `AsyncBufReadExt`, it loses nothing if it is cancelled.
    ///
    /// # Errors
    ///
    /// With [`InvalidData`](io::ErrorKind::InvalidData) if the line is not UTF-8. It is skipped.
    pub async fn read_line(&mut self, line: &mut String) -> io::Result<usize> {
        let next = poll_fn(|cx| self.poll_line(cx)).await?.unwrap_or_default();
        line.push_str(&next);
        Ok(next.len())
    }

    /// The lines that are left, without their `\n` or `\r\n`.
    pub fn lines(self) -> Lines {
        Lines(self)
    }

    /// Whether standard input is a terminal.
    pub fn is_terminal(&self) -> bool {
        io::stdin().is_terminal()
    }

    fn poll_line(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<String>>> {
        let line = ready!(self.poll_take(cx, |input| {
            let length = input.line_length()?;
            let line = input.unread()[..length].to_vec();
            input.consume(length);
            Some(line)
        }))?;
        let line = line.map(String::from_utf8).transpose();
        Poll::Ready(
            line.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error.utf8_error())),
        )
    }

    fn poll_take<T>(
        &mut self,
        cx: &mut Context<'_>,
        take: impl FnMut(&mut Input) -> Option<T>,
    ) -> Poll<io::Result<Option<T>>> {
        self.lent = None;
        // A budget of its own would be renewed by each call of `stdin`.
        ready!(Budget::poll_shared(cx));
        self.reader.poll_take(cx, take)
    }
}

impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let count = self.poll_take(cx, |input| {
            let count = input.unread().len().min(buf.len());
            buf[..count].copy_from_slice(&input.unread()[..count]);
            input.consume(count);
            (count > 0 || buf.is_empty()).then_some(count)
        });
        count.map_ok(Option::unwrap_or_default)
    }
}

impl AsyncBufRead for Stdin {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let this = self.get_mut();
        let share = |input: &mut Input| (!input.unread().is_empty()).then(|| input.share());
        Poll::Ready(Ok(match ready!(this.poll_take(cx, share))? {
            Some((bytes, start)) => &this.lent.insert(bytes)[start..],
            None => &[],
        }))
    }

    fn consume(mut self: Pin<&mut Self>, amount: usize) {
        self.lent = None;
        self.reader.consume(amount);
    }
}

impl fmt::Debug for Stdin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdin").finish_non_exhaustive()
    }
}

/// The lines of standard input, as a [`Stream`], from [`Stdin::lines`]. Cancelling loses nothing.
#[derive(Debug)]
#[must_use = "a stream does nothing unless it is polled"]
pub struct Lines(Stdin);

impl Lines {
    /// The next line, or `None` at the end of the input.
    ///
    /// # Errors
    ///
    /// As [`Stdin::read_line`].
    pub async fn next_line(&mut self) -> io::Result<Option<String>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx))
            .await
            .transpose()
    }
}

impl Stream for Lines {
    type Item = io::Result<String>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let line = ready!(self.0.poll_line(cx)).transpose();
        Poll::Ready(line).map_ok(|mut line| {
            if let Some(text) = line.strip_suffix('\n') {
                line.truncate(text.strip_suffix('\r').unwrap_or(text).len());
            }
            line
        })
    }
}
