//! Handles to standard input.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IsTerminal};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use futures_io::AsyncBufRead;

use super::input::{self, Input};
use crate::support::Ticket;
use crate::system::line_buffer::strip_newline;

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
        ticket: None,
        location: Location::caller(),
        lent: None,
    }
}

/// Standard input, from [`stdin`]. It is [`AsyncBufRead`], and so needs no `BufReader`.
///
/// A plain read takes no more than it returns, and one that is cancelled takes nothing, so a child
/// that inherits the input gets the rest. Reading lines needs a buffer, as with std. All handles
/// share that, so cancelling or dropping one loses nothing, but [`std::io::stdin`] and children do
/// not see what is in it.
///
/// Input that arrives is a macrotask. A read that is pending holds up neither the process's exit
/// nor the virtual clock.
pub struct Stdin {
    /// Its place among the handles that wait for input.
    pub(super) ticket: Option<Ticket>,
    pub(super) location: &'static Location<'static>,
    /// What `poll_fill_buf` last returned a part of.
    lent: Option<Arc<[u8]>>,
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

    #[inline]
    fn poll_line(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<String>>> {
        let take = |input: &mut Input, is_at_end| input.buffer.take_line(is_at_end);
        Poll::Ready(ready!(self.poll_buffered(cx, take))?.transpose())
    }
}

impl AsyncBufRead for Stdin {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let this = self.get_mut();
        let share = |Input { buffer, copy, .. }: &mut Input, _| {
            let unread = Some(buffer.unread()).filter(|unread| !unread.is_empty())?;
            let copy = copy.get_or_insert_with(|| unread.into());
            Some((copy.len() - unread.len(), copy.clone()))
        };
        Poll::Ready(Ok(match ready!(this.poll_buffered(cx, share))? {
            Some((start, copy)) => &this.lent.insert(copy)[start..],
            None => &[],
        }))
    }

    fn consume(self: Pin<&mut Self>, amount: usize) {
        input::lock().buffer.consume(amount);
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
    #[inline]
    pub async fn next_line(&mut self) -> io::Result<Option<String>> {
        let line = poll_fn(|cx| self.0.poll_line(cx)).await?;
        Ok(line.map(strip_newline))
    }
}

impl Stream for Lines {
    type Item = io::Result<String>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let line = ready!(self.0.poll_line(cx)).transpose();
        Poll::Ready(line).map_ok(strip_newline)
    }
}
