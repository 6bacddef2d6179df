//! Writing to a file or a standard stream: at once if that does not wait, and otherwise by a job.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::panic::Location;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use microtick_common::AsyncContext;

use super::call::{Call, Operand, Tag, Watch};
use super::lost_write::WriteError;
use super::order::{Access, Subject};
use super::readiness::Readiness;
use crate::platform::descriptor::{self, AsDescriptor};
use crate::support::AlignedCopy;
use crate::system::io::Interest;
use crate::work::{Job, is_simulated, require_loop_for_io};

/// The most that one job reads or writes, which bounds its memory.
pub(super) const MAX_TRANSFER: usize = 2 << 20;

/// How long the loop waits for a thread to take over a write, which only a full pool makes it do.
const HANDOVER_LIMIT: Duration = Duration::from_millis(20);

/// How a write is tried on the loop's thread.
#[derive(Clone, Copy)]
pub(in crate::system) enum Attempt {
    Nonblocking,
    Blocking,
}

impl Attempt {
    fn write(
        self,
        to: &mut (impl Write + AsDescriptor),
        parts: &[IoSlice<'_>],
    ) -> io::Result<usize> {
        match self {
            Self::Nonblocking => to
                .flush()
                .and_then(|()| descriptor::write_stream(to, parts)),
            Self::Blocking => write_whole(to, parts),
        }
    }
}

/// Writes all of `parts`, unless an error stops it. Another process may have left the descriptor
/// non-blocking, and then how much one call takes depends on the reader's pace.
fn write_whole(to: &mut (impl Write + AsDescriptor), parts: &[IoSlice<'_>]) -> io::Result<usize> {
    let (mut count, mut start) = (descriptor::write_blocking(to, parts)?, 0);
    for part in parts {
        while let Some(rest @ [_, ..]) = part.get(count - start..) {
            match descriptor::write_blocking(to, &[IoSlice::new(rest)]) {
                Ok(more @ 1..) => count += more,
                _ => return Ok(count),
            }
        }
        start += part.len();
    }
    Ok(count)
}

/// What a handle's calls have to know of its file.
#[derive(Clone)]
pub(in crate::system) struct Target {
    pub(in crate::system) subject: Subject,
    /// It has a position and waits for no peer, unlike a pipe or a terminal.
    pub(in crate::system) is_storage: bool,
    pub(in crate::system) path: Option<Arc<Path>>,
    pub(in crate::system) tag: Tag,
    pub(in crate::system) location: &'static Location<'static>,
}

impl Target {
    #[inline]
    pub(super) fn watch(&self, call: Call) -> Watch {
        let operand = if self.is_storage {
            Operand::File(self.tag, self.path.as_deref())
        } else {
            Operand::Stream
        };
        Watch::begin(call, operand, self.location)
    }
}

/// What a handle's calls wait for. Their callers may have given up.
#[derive(Default)]
pub(in crate::system) struct Writer {
    write: Option<PendingWrite>,
    flush: Option<Job<()>>,
}

enum PendingWrite {
    /// Nothing has been written.
    Room(Readiness),
    /// The job writes all its bytes, or says how many went before the error.
    Job(Arc<AlignedCopy>, Job<(usize, Option<WriteError>)>),
}

impl Writer {
    /// Writes to what `lock` gives: on this thread if there is an `attempt`, and the rest by a job.
    ///
    /// A caller that cannot change its bytes keeps `is_same_call` between polls, to spare comparing them.
    pub(in crate::system) fn poll_write<W: Write + AsDescriptor>(
        &mut self,
        cx: &mut Context<'_>,
        (parts, is_same_call): (&[IoSlice<'_>], &mut bool),
        (target, attempt): (&Target, Option<Attempt>),
        lock: impl Fn() -> W + Clone + Send + 'static,
    ) -> Poll<io::Result<usize>> {
        let length = MAX_TRANSFER.min(parts.iter().map(|part| part.len()).sum());
        // A flush that began earlier would not cover these bytes.
        self.flush = None;
        // A simulated machine that has crashed must write nothing, and its jobs never run.
        let attempt =
            attempt.filter(|_| !is_simulated() || !AsyncContext::current().is_cancelled());
        loop {
            match &mut self.write {
                _ if length == 0 => return Poll::Ready(Ok(0)),
                Some(PendingWrite::Room(room)) => ready!(room.poll(cx)),
                // More may follow the same bytes, since `copy` tops its buffer up while it waits.
                Some(PendingWrite::Job(bytes, job))
                    if *is_same_call || bytes.is_start_of(parts) =>
                {
                    *is_same_call = true;
                    let (count, error) = ready!(Pin::new(job).poll(cx));
                    self.write = None;
                    // After a short write, it is for the next to fail.
                    let error = error.map(WriteError::claim).filter(|_| count == 0);
                    return Poll::Ready(error.map_or(Ok(count), Err));
                }
                _ => {}
            }
            (self.write, *is_same_call) = (None, true);
            require_loop_for_io()?;
            // A job holds the lock while it waits, and another thread may start one until this has it.
            let is_free = || attempt.is_some() && !target.subject.is_changing();
            let mut locked = is_free().then(&lock).filter(|_| is_free());
            let mut count = 0;
            if let Some((attempt, to)) = attempt.zip(locked.as_mut()) {
                let tried = attempt.write(to, parts);
                match tried.as_ref().map_err(io::Error::kind) {
                    Ok(&written) if written < length => count = written,
                    Err(ErrorKind::WouldBlock) => {
                        if let Some(room) = Readiness::wait(to, Interest::WRITABLE) {
                            self.write = Some(PendingWrite::Room(room));
                            continue;
                        }
                    }
                    Err(ErrorKind::Unsupported | ErrorKind::Interrupted) => {}
                    _ => return Poll::Ready(tried),
                }
            }
            let (locking, has_locked) = mpsc::sync_channel::<()>(0);
            let (bytes, lock) = (AlignedCopy::new(parts, length), lock.clone());
            let lock_in_job = move || (lock(), drop(locking)).0;
            self.write = Some(start(bytes, count, target, lock_in_job)?);
            drop(locked);
            if count > 0 {
                // Another task's `println!` must not get in between the two parts.
                _ = has_locked.recv_timeout(HANDOVER_LIMIT);
            }
        }
    }

    /// Waits for a write that was cancelled, and gives its error. It cannot be made again afterwards.
    pub(super) fn poll_cancelled(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(PendingWrite::Job(_, job)) = &mut self.write else {
            return Poll::Ready(Ok(()));
        };
        let (_, error) = ready!(Pin::new(job).poll(cx));
        self.write = None;
        Poll::Ready(error.map_or(Ok(()), |error| Err(error.claim())))
    }

    /// Waits for the writes that were cancelled, or if there are none, flushes what `lock` gives.
    pub(in crate::system) fn poll_flush<W: Write>(
        &mut self,
        cx: &mut Context<'_>,
        target: &Target,
        lock: impl FnOnce() -> W,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_cancelled(cx))?;
        let job = match &mut self.flush {
            Some(job) => job,
            none => match target.subject.gate() {
                None => return Poll::Ready(lock().flush()),
                gate => none.insert(Job::empty(target.location, gate)?),
            },
        };
        ready!(Pin::new(job).poll(cx));
        self.flush = None;
        Poll::Ready(Ok(()))
    }
}

/// Has a job write all but the first `count` of `bytes`.
fn start<W: Write + AsDescriptor>(
    bytes: AlignedCopy,
    mut count: usize,
    target: &Target,
    lock: impl FnOnce() -> W + Send + 'static,
) -> io::Result<PendingWrite> {
    let (bytes, path, location) = (Arc::new(bytes), target.path.clone(), target.location);
    let (shared, mut watch) = (bytes.clone(), target.watch(Call::Write));
    let write = |to: &mut W, bytes: &[u8]| descriptor::write_blocking(to, &[IoSlice::new(bytes)]);
    let job = target.subject.start(location, Access::Change, move |_| {
        let (mut to, mut error) = (lock(), None);
        while let (rest @ [_, ..], None) = (&shared.get()[count..], &error) {
            match watch.write(&mut to, rest, write) {
                Ok(0) => error = Some(ErrorKind::WriteZero.into()),
                Ok(more) => count += more,
                Err(failure) => error = Some(failure),
            }
        }
        let error = error.map(|error| WriteError::new(error, path.as_deref(), location));
        (count, error)
    })?;
    Ok(PendingWrite::Job(bytes, job))
}
