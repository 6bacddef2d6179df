//! Reading.
//!
//! A `poll_read` is not told when its caller gives up, so any poll may be that of a new call. Only a
//! read that is made in the poll that returns it is then sure to be up to date, and to have taken
//! nothing otherwise. So whatever waits, on the pool or in the poller, only waits until that read
//! will not block.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read, Seek};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::AsyncRead;

use super::File;
use crate::platform::descriptor;
use crate::scheduler;
use crate::system::fs::call::Call;
use crate::system::fs::order::Access;
use crate::system::fs::readiness::Readiness;
use crate::system::fs::writer::MAX_TRANSFER;
use crate::system::io::Interest;
use crate::work::{Job, JobKind, is_simulated};

/// The sizes of `read_to_end`'s reads. The largest is still in the processor's cache when it is copied.
const CHUNK_SIZES: (usize, usize) = (8 << 10, 512 << 10);

#[derive(Default)]
pub(super) struct Reader {
    wait: Option<Wait>,
    /// A job has just brought the bytes into the system's cache.
    is_cached: bool,
    /// Input that was taken from a pipe, and that no call has returned.
    taken: VecDeque<u8>,
    /// It is standard input on Windows, whose console only std can read as UTF-8.
    pub(super) is_through_std: bool,
}

enum Wait {
    Cache(Job<()>),
    Input(Readiness),
    /// For what has no readiness, as a pipe on Windows has none, the job has to make the read.
    Read(Job<io::Result<Vec<u8>>>),
}

impl File {
    /// Reads with no budget.
    pub(in crate::system) fn poll_read_into(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.started_seek = None;
        let length = buf.len().min(MAX_TRANSFER);
        while length > 0 && self.reader.taken.is_empty() {
            let reader = &mut self.reader;
            match &mut reader.wait {
                None => ready!(self.barrier.poll(cx, &self.target, None))?,
                Some(Wait::Input(input)) => ready!(input.poll(cx)),
                Some(Wait::Cache(job)) => {
                    ready!(Pin::new(job).poll(cx));
                    (reader.wait, reader.is_cached) = (None, true);
                    continue;
                }
                Some(Wait::Read(job)) => {
                    let result = ready!(Pin::new(job).poll(cx));
                    reader.wait = None;
                    reader.taken = result?.into();
                    break;
                }
            }
            reader.wait = None;
            let result = self.try_read(&mut buf[..length]);
            match result.as_ref().map_err(io::Error::kind) {
                Err(why @ (ErrorKind::WouldBlock | ErrorKind::Unsupported)) => {
                    self.reader.wait = Some(self.start_wait(why, length)?);
                    continue;
                }
                Ok(1..) if self.target.is_storage => drop(self.take_writer()),
                _ => {}
            }
            return Poll::Ready(result);
        }
        Poll::Ready(self.reader.taken.read(buf))
    }

    fn try_read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        // On the virtual clock, the cache must not change a run. A simulation can delay the job.
        let is_virtual = scheduler::is_virtual();
        if !self.target.is_storage {
            descriptor::read_stream(&self.std, buf)
        } else if mem::take(&mut self.reader.is_cached) || is_virtual && !is_simulated() {
            self.std.read(buf)
        } else if is_virtual {
            Err(ErrorKind::WouldBlock.into())
        } else {
            descriptor::read_cached(&self.std, buf)
        }
    }

    fn start_wait(&self, why: ErrorKind, length: usize) -> io::Result<Wait> {
        let (mut std, location) = (self.std.clone(), self.target.location);
        if self.target.is_storage {
            let mut watch = self.target.watch(Call::Query("read"));
            let peek = move || descriptor::peek(&std, &mut vec![0; length]);
            // The real read gets any error.
            let fill_cache = move |_: &mut _| _ = watch.perform(peek);
            let access = if cfg!(windows) {
                Access::Change
            } else {
                Access::Query
            };
            let job = self.target.subject.start(location, access, fill_cache);
            return job.map(Wait::Cache);
        }
        if why == ErrorKind::WouldBlock
            && let Some(input) = Readiness::wait(&std, Interest::READABLE)
        {
            return Ok(Wait::Input(input));
        }
        let (mut bytes, is_through_std) = (vec![0; length], self.reader.is_through_std);
        let read = move |_: &_| {
            let count = if is_through_std {
                io::stdin().read(&mut bytes)?
            } else {
                std.read(&mut bytes)?
            };
            bytes.truncate(count);
            Ok(bytes)
        };
        Job::start(location, JobKind::Daemon, None, read).map(Wait::Read)
    }

    /// Whether it holds input, or a job is taking some, that only this handle can give.
    pub(in crate::system) fn has_taken_input(&self) -> bool {
        !self.reader.taken.is_empty() || matches!(self.reader.wait, Some(Wait::Read(_)))
    }

    /// Appends the rest of the file to `bytes`, and says how much that was. If it is cancelled,
    /// `bytes` has what was read so far.
    ///
    /// It takes the place of `AsyncReadExt`'s, which zeroes all spare capacity at each poll, and so
    /// is several times slower on a large file.
    pub fn read_to_end(
        &mut self,
        bytes: &mut Vec<u8>,
    ) -> impl Future<Output = io::Result<usize>> + Unpin {
        let (start, mut chunk) = (bytes.len(), Vec::new());
        poll_fn(move |cx| {
            while ready!(self.poll_append(cx, bytes, (start, &mut chunk)))? > 0 {}
            Poll::Ready(Ok(bytes.len() - start))
        })
    }

    /// Appends one read to `bytes`, by way of `chunk`. That grows with what they hold past `start`.
    fn poll_append(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
        (start, chunk): (usize, &mut Vec<u8>),
    ) -> Poll<io::Result<usize>> {
        chunk.resize((bytes.len() - start).clamp(CHUNK_SIZES.0, CHUNK_SIZES.1), 0);
        let count = ready!(Pin::new(self).poll_read(cx, chunk))?;
        bytes.extend_from_slice(&chunk[..count]);
        Poll::Ready(Ok(count))
    }

    /// Appends the rest of the file to `text`, and says how many bytes that was. If it is
    /// cancelled, they are left to be read again. If they are not UTF-8, `text` is as it was.
    pub async fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        let (mut unreturned, mut chunk) = (Unreturned(self, Vec::new(), None), Vec::new());
        let Unreturned(file, bytes, start) = &mut unreturned;
        while poll_fn(|cx| file.poll_append(cx, bytes, (0, &mut chunk))).await? > 0 {
            // Before the first read, a write that is under way could still move the position.
            if file.target.is_storage && start.is_none() {
                *start = file.std.stream_position()?.checked_sub(bytes.len() as u64);
            }
        }
        let count = bytes.len();
        match text_of(mem::take(bytes))? {
            rest if text.is_empty() => *text = rest,
            rest => text.push_str(&rest),
        }
        Ok(count)
    }
}

/// Bytes that were read for a call that has not returned. Dropping it puts them back: at the
/// position where they began, unless a clone has moved on.
struct Unreturned<'a>(&'a mut File, Vec<u8>, Option<u64>);

impl Drop for Unreturned<'_> {
    fn drop(&mut self) {
        let Self(file, bytes, start) = self;
        if !file.target.is_storage {
            bytes.extend(&file.reader.taken);
            file.reader.taken = mem::take(bytes).into();
        } else if let Some(start) = start.filter(|_| !bytes.is_empty())
            && file.std.stream_position().ok() == Some(start + bytes.len() as u64)
        {
            _ = file.std.seek(io::SeekFrom::Start(start));
        }
    }
}

pub(in crate::system::fs) fn text_of(bytes: Vec<u8>) -> io::Result<String> {
    String::from_utf8(bytes)
        .map_err(|error| io::Error::new(ErrorKind::InvalidData, error.utf8_error()))
}

impl AsyncRead for File {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let file = self.get_mut();
        let mut budget = file.read_budget;
        let poll = budget.poll(cx, |cx| file.poll_read_into(cx, buf));
        file.read_budget = budget;
        poll
    }
}
