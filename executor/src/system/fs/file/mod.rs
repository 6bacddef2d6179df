//! An open file.

mod transfer;

use std::fmt;
use std::fs::{self, FileTimes, Metadata, Permissions};
use std::future::poll_fn;
use std::io;
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
#[cfg(windows)]
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, RawHandle};
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use futures_io::AsyncWrite;

use self::transfer::{MIN_READ_AHEAD, Operation};
use super::lost_write::WriteError;
use super::open_file::{self, OpenFile};
use super::sequence::{Place, Sequence};
use super::{OpenOptions, run};
use crate::platform::AtExit;
use crate::work::budget::Budget;

/// An open file, which is [`AsyncRead`](futures_io::AsyncRead), [`AsyncWrite`] and
/// [`AsyncSeek`](futures_io::AsyncSeek). See [`std::fs::File`].
///
/// # Writing
///
/// A write is accepted at once and made by a blocking job, which the next operation waits for. So
/// its error comes from the next read, write, seek, flush or sync. End with `flush`, and put a
/// `BufWriter` round many small writes.
///
/// What was accepted is written even if the file or its loop is dropped, and before any later
/// operation on a path. An error that no call returned is a
/// [`LostWrite`](crate::Diagnostic::LostWrite).
///
/// # Reading
///
/// A regular file is read ahead, by up to 512 KiB, so a change that another handle makes just past
/// the position may go unseen until the next seek. The descriptor's own position is ahead too:
/// [`into_std`](Self::into_std) puts it right.
///
/// # Cancelling
///
/// A read, write or seek that has not returned has had no effect.
pub struct File {
    open: Arc<OpenFile>,
    /// Keeps this file's jobs in order, and those of its clones.
    sequence: Arc<Sequence>,
    write_error: Arc<WriteError>,
    operation: Option<Operation>,
    /// The file's end has moved since `operation` began, so what that found no longer holds.
    is_outdated: AtomicBool,
    read_ahead: usize,
    budget: Budget,
}

/// A job's access to the file.
struct Access {
    // Declared first, so that a dropped `File` is closed before the next job goes ahead.
    open: Arc<OpenFile>,
    place: Place,
}

impl Access {
    fn with<T>(self, operation: impl FnOnce(&OpenFile) -> T) -> T {
        self.place.wait_for_earlier();
        operation(&self.open)
    }
}

impl File {
    /// Opens a file for reading.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        Self::options().read(true).open(path)
    }

    /// Opens a file for writing, and creates or empties it.
    #[track_caller]
    pub fn create(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        Self::options()
            .write(true)
            .create(true)
            .truncate(true)
            .open(path)
    }

    /// Creates a file for reading and writing, and fails if it exists.
    #[track_caller]
    pub fn create_new(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        Self::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(path)
    }

    /// The same as [`OpenOptions::new`].
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Takes over std's file, at its position.
    #[track_caller]
    pub fn from_std(file: fs::File) -> Self {
        Self::new(file, None, Location::caller())
    }

    pub(super) fn new(
        file: fs::File,
        path: Option<PathBuf>,
        location: &'static Location<'static>,
    ) -> Self {
        let is_storage = open_file::is_storage(&file);
        Self::from_parts(
            OpenFile::new(file, is_storage),
            WriteError::new(path, location),
        )
    }

    fn from_parts(open: OpenFile, write_error: WriteError) -> Self {
        Self {
            open: Arc::new(open),
            sequence: Arc::default(),
            write_error: Arc::new(write_error),
            operation: None,
            is_outdated: AtomicBool::new(false),
            read_ahead: MIN_READ_AHEAD,
            budget: Budget::new(),
        }
    }

    /// Finishes the writes, and gives std's file at the position that reads have reached.
    ///
    /// A pipe has no position, so what a cancelled read took from one is dropped.
    pub async fn into_std(mut self) -> io::Result<fs::File> {
        poll_fn(|cx| Pin::new(&mut self).poll_flush(cx)).await?;
        self.run(AtExit::Abandon, OpenFile::put_back).await?;
        match Arc::try_unwrap(self.open) {
            Ok(open) => Ok(open.std),
            Err(open) => open.std.try_clone(),
        }
    }

    /// A second handle, which shares the position. Neither of the two reads ahead.
    pub async fn try_clone(&self) -> io::Result<Self> {
        let open = self.run(AtExit::Abandon, OpenFile::try_clone).await?;
        let write_error = WriteError::new(self.write_error.path.clone(), self.location());
        let mut clone = Self::from_parts(open, write_error);
        // A terminal is cloned so that a write need not wait for a read.
        if self.open.is_storage {
            clone.sequence = self.sequence.clone();
        }
        Ok(clone)
    }

    /// Finishes the writes, and waits until they and the metadata are on the device.
    pub async fn sync_all(&self) -> io::Result<()> {
        self.sync(fs::File::sync_all).await
    }

    /// As [`sync_all`](Self::sync_all), but may leave out the metadata.
    pub async fn sync_data(&self) -> io::Result<()> {
        self.sync(fs::File::sync_data).await
    }

    async fn sync(&self, sync: fn(&fs::File) -> io::Result<()>) -> io::Result<()> {
        let synced = self.run(AtExit::Finish, move |open| sync(&open.std)).await;
        self.write_error.take().and(synced)
    }

    /// Cuts the file to `size`, or fills it up with zeros. The position stays where it is.
    pub async fn set_len(&self, size: u64) -> io::Result<()> {
        self.is_outdated.store(true, Relaxed);
        let set_len = move |open: &OpenFile| open.put_back().and_then(|()| open.std.set_len(size));
        self.run(AtExit::Finish, set_len).await
    }

    /// Describes the file, with the writes that it has accepted.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        self.run(AtExit::Abandon, |open| open.std.metadata()).await
    }

    /// Changes the file's permissions.
    pub async fn set_permissions(&self, permissions: Permissions) -> io::Result<()> {
        self.run(AtExit::Finish, |open| open.std.set_permissions(permissions))
            .await
    }

    /// Changes the file's timestamps.
    pub async fn set_times(&self, times: FileTimes) -> io::Result<()> {
        self.run(AtExit::Finish, move |open| open.std.set_times(times))
            .await
    }

    /// Changes the time at which the file was last modified.
    pub async fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.set_times(FileTimes::new().set_modified(time)).await
    }

    fn location(&self) -> &'static Location<'static> {
        self.write_error.location
    }

    fn access(&self) -> Access {
        Access {
            open: self.open.clone(),
            place: self.sequence.join(),
        }
    }

    /// Runs `operation` after this file's earlier jobs.
    async fn run<T: Send + 'static>(
        &self,
        at_exit: AtExit,
        operation: impl FnOnce(&OpenFile) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let access = self.access();
        run(self.location(), at_exit, || access.with(operation)).await
    }
}

impl From<fs::File> for File {
    #[track_caller]
    fn from(file: fs::File) -> Self {
        Self::from_std(file)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.open.std.fmt(f)
    }
}

#[cfg(unix)]
impl AsFd for File {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.open.std.as_fd()
    }
}

#[cfg(unix)]
impl AsRawFd for File {
    fn as_raw_fd(&self) -> RawFd {
        self.open.std.as_raw_fd()
    }
}

#[cfg(windows)]
impl AsHandle for File {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.open.std.as_handle()
    }
}

#[cfg(windows)]
impl AsRawHandle for File {
    fn as_raw_handle(&self) -> RawHandle {
        self.open.std.as_raw_handle()
    }
}
