//! An open file.

mod read;
mod seek;
mod write;

use std::fmt;
use std::fs::{self, FileTimes, Metadata, Permissions};
use std::future::poll_fn;
use std::io::{self, SeekFrom};
use std::mem;
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
#[cfg(windows)]
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, RawHandle};
use std::panic::Location;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use self::read::Reader;
pub(super) use self::read::text_of;
use self::seek::Barrier;
use super::OpenOptions;
use super::call::{Call, Tag};
use super::order::Subject;
use super::writer::{Target, Writer};
use crate::platform::descriptor;
use crate::work::budget::Budget;

/// An open file, which is [`AsyncRead`](futures_io::AsyncRead),
/// [`AsyncWrite`](futures_io::AsyncWrite) and [`AsyncSeek`](futures_io::AsyncSeek). See
/// [`std::fs::File`].
///
/// As std's, it has no buffer: a call that has returned has happened, and its error is its own. Put
/// a `BufReader` or `BufWriter` round many small calls.
///
/// # Cancelling
///
/// A read or seek that has not returned has had no effect. A write that has begun runs to its end,
/// ahead of whatever is started later on this file. If this handle's next call is a `write` that
/// starts with the same bytes, that is the same write, and gets its result. A flush or sync gets its
/// error too. Otherwise that is a [`LostWrite`](crate::Diagnostic::LostWrite).
pub struct File {
    std: Arc<fs::File>,
    target: Target,
    barrier: Barrier,
    reader: Reader,
    /// Locked only to be reset, which `set_len` and a sync have to do with no `&mut`.
    writer: Mutex<Writer>,
    read_budget: Budget,
    write_budget: Budget,
    /// Where tokio's `start_seek` was to go, and the position if it has. A read or write ends it.
    pub(crate) started_seek: Option<(SeekFrom, Option<u64>)>,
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
        let tag = Tag::of(&file);
        Self::new(file, None, tag, Location::caller())
    }

    pub(super) fn new(
        std: fs::File,
        path: Option<&Path>,
        tag: Tag,
        location: &'static Location<'static>,
    ) -> Self {
        let is_storage = descriptor::is_storage(&std);
        let target = Target {
            subject: Subject::open(is_storage.then_some((&std, path))),
            is_storage,
            path: path.map(Arc::from),
            tag,
            location,
        };
        Self::from_parts(std, target)
    }

    /// A duplicate of standard input.
    pub(in crate::system) fn stdin(location: &'static Location<'static>) -> io::Result<Self> {
        let std = descriptor::duplicate(&io::stdin())?;
        let mut file = Self::new(std, None, Tag::default(), location);
        file.target.is_storage &= !cfg!(windows);
        file.reader.is_through_std = cfg!(windows);
        Ok(file)
    }

    fn from_parts(std: fs::File, target: Target) -> Self {
        Self {
            std: Arc::new(std),
            target,
            barrier: Barrier::default(),
            reader: Reader::default(),
            writer: Mutex::default(),
            read_budget: Budget::new(),
            write_budget: Budget::new(),
            started_seek: None,
        }
    }

    /// Gives std's file, once a write that was cancelled has ended.
    pub async fn into_std(self) -> io::Result<fs::File> {
        self.run(Call::Query("into_std"), |_| Ok(())).await?;
        Arc::try_unwrap(self.std).or_else(|shared| shared.try_clone())
    }

    /// A second handle, which shares the position.
    pub async fn try_clone(&self) -> io::Result<Self> {
        let std = self
            .run(Call::Query("try_clone"), fs::File::try_clone)
            .await?;
        Ok(Self::from_parts(std, self.target.clone()))
    }

    /// Waits until the file's contents and metadata are on the device.
    pub async fn sync_all(&self) -> io::Result<()> {
        self.sync("sync_all", fs::File::sync_all).await
    }

    /// As [`sync_all`](Self::sync_all), but may leave out the metadata.
    pub async fn sync_data(&self) -> io::Result<()> {
        self.sync("sync_data", fs::File::sync_data).await
    }

    async fn sync(
        &self,
        name: &'static str,
        sync: fn(&fs::File) -> io::Result<()>,
    ) -> io::Result<()> {
        // A simulated disk only takes note, which is far quicker.
        let is_real = !self.target.tag.is_simulated();
        let sync = move |std: &fs::File| if is_real { sync(std) } else { Ok(()) };
        let (mut writer, synced) = (self.take_writer(), self.run(Call::Sync(name), sync).await);
        poll_fn(|cx| writer.poll_cancelled(cx)).await.and(synced)
    }

    /// Cuts the file to `size`, or fills it up with zeros. The position stays where it is.
    pub async fn set_len(&self, size: u64) -> io::Result<()> {
        self.take_writer();
        self.run(Call::SetLen(size), move |std| std.set_len(size))
            .await
    }

    /// Describes the file.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        self.run(Call::Query("metadata"), fs::File::metadata).await
    }

    /// Changes the file's permissions.
    pub async fn set_permissions(&self, permissions: Permissions) -> io::Result<()> {
        let set = |std: &fs::File| std.set_permissions(permissions);
        self.run(Call::SetMetadata("set_permissions"), set).await
    }

    /// Changes the file's timestamps.
    pub async fn set_times(&self, times: FileTimes) -> io::Result<()> {
        let set = move |std: &fs::File| std.set_times(times);
        self.run(Call::SetMetadata("set_times"), set).await
    }

    /// Changes the time at which the file was last modified.
    pub async fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.set_times(FileTimes::new().set_modified(time)).await
    }

    async fn run<T: Send + 'static>(
        &self,
        call: Call,
        f: impl FnOnce(&fs::File) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (std, target) = (self.std.clone(), &self.target);
        let mut watch = target.watch(call);
        let job = move |_: &mut _| watch.perform(|| f(&std));
        target
            .subject
            .run(target.location, call.access(), job)
            .await
    }

    /// Forgets a cancelled write. After a move, a new length or a sync, the same bytes are a new one.
    fn take_writer(&self) -> Writer {
        mem::take(&mut self.writer.lock().unwrap_or_else(PoisonError::into_inner))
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
        self.std.fmt(f)
    }
}

#[cfg(unix)]
impl AsFd for File {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.std.as_fd()
    }
}

#[cfg(unix)]
impl AsRawFd for File {
    fn as_raw_fd(&self) -> RawFd {
        self.std.as_raw_fd()
    }
}

#[cfg(windows)]
impl AsHandle for File {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.std.as_handle()
    }
}

#[cfg(windows)]
impl AsRawHandle for File {
    fn as_raw_handle(&self) -> RawHandle {
        self.std.as_raw_handle()
    }
}
