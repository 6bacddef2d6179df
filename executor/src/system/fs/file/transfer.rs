//! Reading, writing and seeking: one job at a time, whose caller may give up on it.

use std::future::poll_fn;
use std::io::{self, IoSlice, Seek, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncSeek, AsyncWrite};

use super::File;
use crate::platform::AtExit;
use crate::system::fs::lost_write::WriteError;
use crate::system::fs::open_file::OpenFile;
use crate::system::fs::sequence;
use crate::work::Job;

/// How much is read ahead at first, and after a seek or a write. Each read that gets it all
/// doubles it, so that random access reads little and a scan changes threads seldom.
pub(super) const MIN_READ_AHEAD: usize = 8 << 10;
/// Small enough to still be in the processor's cache when it is copied out.
const MAX_READ_AHEAD: usize = 512 << 10;
/// The most that one job reads or writes, which bounds a file's memory.
const MAX_TRANSFER: usize = 2 << 20;

/// The job of the last read, write or seek. Its caller may have given up.
pub(super) enum Operation {
    Read(Job<io::Result<usize>>),
    Write(Job<Arc<WriteError>>),
    Seek(SeekFrom, Job<io::Result<u64>>),
}

impl File {
    /// Appends the rest of the file to `bytes`, and says how much that was. If it is cancelled,
    /// `bytes` has what was read so far.
    ///
    /// It takes the place of `AsyncReadExt`'s, which zeroes all spare capacity at each poll, and so
    /// is several times slower on a large file.
    pub fn read_to_end(
        &mut self,
        bytes: &mut Vec<u8>,
    ) -> impl Future<Output = io::Result<usize>> + Unpin {
        let start = bytes.len();
        poll_fn(move |cx| {
            loop {
                let wanted = (bytes.len() - start).clamp(MIN_READ_AHEAD, MAX_READ_AHEAD);
                let take = |unread: &[u8]| {
                    bytes.extend_from_slice(unread);
                    unread.len()
                };
                if ready!(self.budgeted(cx, |file, cx| file.advance_read(cx, wanted, take)))? == 0 {
                    return Poll::Ready(Ok(bytes.len() - start));
                }
            }
        })
    }

    /// Appends the rest of the file to `text`, and says how many bytes that was. If it is
    /// cancelled, or the bytes are not UTF-8, they are dropped and `text` is as it was.
    pub async fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        let mut bytes = Vec::new();
        let count = self.read_to_end(&mut bytes).await?;
        match String::from_utf8(bytes) {
            Ok(rest) if text.is_empty() => *text = rest,
            Ok(rest) => text.push_str(&rest),
            Err(error) => {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidData,
                    error.utf8_error(),
                ));
            }
        }
        Ok(count)
    }

    fn start<T: Send + 'static>(
        &self,
        at_exit: AtExit,
        operation: impl FnOnce(&OpenFile) -> T + Send + 'static,
    ) -> io::Result<Job<T>> {
        let access = self.access();
        Job::start(self.location(), at_exit, |_| access.with(operation))
    }

    /// Waits until no job is out. What a cancelled read got stays in the buffer.
    fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &mut self.operation {
            Some(Operation::Read(job)) => drop(ready!(Pin::new(job).poll(cx))),
            Some(Operation::Write(job)) => drop(ready!(Pin::new(job).poll(cx))),
            Some(Operation::Seek(_, job)) => drop(ready!(Pin::new(job).poll(cx))),
            None => {}
        }
        *self.is_outdated.get_mut() = false;
        Poll::Ready(match self.operation.take() {
            Some(Operation::Write(_)) => self.write_error.take(),
            _ => Ok(()),
        })
    }

    /// Gets some bytes for `take`, which has room for `wanted`.
    fn advance_read(
        &mut self,
        cx: &mut Context<'_>,
        wanted: usize,
        mut take: impl FnMut(&[u8]) -> usize,
    ) -> Poll<io::Result<usize>> {
        loop {
            if let Some(Operation::Read(job)) = &mut self.operation
                && !*self.is_outdated.get_mut()
            {
                let filled = ready!(Pin::new(job).poll(cx));
                self.operation = None;
                match filled? {
                    0 => return Poll::Ready(Ok(0)),
                    count if count >= self.read_ahead => {
                        self.read_ahead = MAX_READ_AHEAD.min(2 * count);
                    }
                    _ => {}
                }
            }
            ready!(self.poll_idle(cx))?;
            let count = self.open.take_unread(&mut take);
            if count > 0 || wanted == 0 {
                return Poll::Ready(Ok(count));
            }
            let least = if self.open.reads_ahead() {
                self.read_ahead
            } else {
                0
            };
            let length = wanted.clamp(least, MAX_TRANSFER);
            let job = self.start(AtExit::Abandon, move |open| open.fill(length))?;
            self.operation = Some(Operation::Read(job));
        }
    }

    fn advance_write(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_idle(cx))?;
        let mut bytes = Vec::new();
        for part in parts {
            bytes.extend_from_slice(&part[..part.len().min(MAX_TRANSFER - bytes.len())]);
        }
        let count = bytes.len();
        if count > 0 {
            let (access, error) = (self.access(), self.write_error.clone());
            let among_writes = self.open.is_storage.then(|| sequence::writes().join());
            let job = Job::start(self.location(), AtExit::Finish, move |_| {
                access.with(|open| error.keep(open.write_all(&bytes)));
                drop(among_writes);
                error
            })?;
            self.operation = Some(Operation::Write(job));
            self.read_ahead = MIN_READ_AHEAD;
        }
        Poll::Ready(Ok(count))
    }

    /// The job only finds the new position, so that a seek that is cancelled has not moved.
    fn advance_seek(&mut self, cx: &mut Context<'_>, target: SeekFrom) -> Poll<io::Result<u64>> {
        loop {
            match &mut self.operation {
                Some(Operation::Seek(pending, job))
                    if *pending == target && !*self.is_outdated.get_mut() =>
                {
                    let position = ready!(Pin::new(job).poll(cx));
                    self.operation = None;
                    self.read_ahead = MIN_READ_AHEAD;
                    // A seek from the start touches no device.
                    return Poll::Ready((&self.open.std).seek(SeekFrom::Start(position?)));
                }
                _ => ready!(self.poll_idle(cx))?,
            }
            let job = self.start(AtExit::Abandon, move |open| open.locate(target))?;
            self.operation = Some(Operation::Seek(target, job));
        }
    }

    fn budgeted<T>(
        &mut self,
        cx: &mut Context<'_>,
        operation: impl FnOnce(&mut Self, &mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let mut budget = self.budget;
        let poll = budget.poll(cx, |cx| operation(self, cx));
        self.budget = budget;
        poll
    }
}

impl AsyncRead for File {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let wanted = buf.len();
        let take = |unread: &[u8]| {
            let count = unread.len().min(wanted);
            buf[..count].copy_from_slice(&unread[..count]);
            count
        };
        self.get_mut()
            .budgeted(cx, |file, cx| file.advance_read(cx, wanted, take))
    }
}

/// Closing only flushes. The descriptor is closed when the `File` is dropped.
impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut()
            .budgeted(cx, |file, cx| file.advance_write(cx, bufs))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut()
            .budgeted(cx, |file, cx| match file.operation {
                Some(Operation::Write(_)) => file.poll_idle(cx),
                _ => Poll::Ready(Ok(())),
            })
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn poll_seek(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pos: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        self.get_mut()
            .budgeted(cx, |file, cx| file.advance_seek(cx, pos))
    }
}
