//! Listing and creating directories.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::future::poll_fn;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use futures_core::Stream;

use super::call::Call;
use super::functions::on_path;
use crate::work::budget::Budget;
use crate::work::{Job, JobKind};

/// How many entries one job reads: enough that changing threads costs little beside them.
const BATCH: usize = 256;

/// Lists a directory, in no particular order. See [`std::fs::read_dir`].
///
/// ```
/// microtick::block_on(async {
///     let mut entries = microtick::fs::read_dir(".").await?;
///     while let Some(entry) = entries.next_entry().await? {
///         println!("{}", entry.path().display());
///     }
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[track_caller]
pub fn read_dir(path: impl AsRef<Path>) -> impl Future<Output = io::Result<ReadDir>> {
    let location = Location::caller();
    on_path(path, Call::Query("read_dir"), move |path| {
        Ok(ReadDir {
            batch: Batch::read(fs::read_dir(path)?),
            job: None,
            location,
            budget: Budget::new(),
        })
    })
}

/// The entries of a directory, as a [`Stream`]. Cancelling loses none.
pub struct ReadDir {
    batch: Batch,
    job: Option<Job<Batch>>,
    location: &'static Location<'static>,
    budget: Budget,
}

struct Batch {
    entries: VecDeque<io::Result<DirEntry>>,
    rest: Option<fs::ReadDir>,
}

impl Batch {
    fn read(mut directory: fs::ReadDir) -> Self {
        let wrap = |entry: io::Result<_>| Ok(DirEntry(Arc::new(entry?)));
        let entries = VecDeque::from_iter(directory.by_ref().take(BATCH).map(wrap));
        let rest = (entries.len() == BATCH).then_some(directory);
        Self { entries, rest }
    }
}

impl ReadDir {
    /// The next entry, or `None` after the last.
    pub async fn next_entry(&mut self) -> io::Result<Option<DirEntry>> {
        let entry = poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await;
        entry.transpose()
    }
}

impl Stream for ReadDir {
    type Item = io::Result<DirEntry>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        this.budget.poll(cx, |cx| {
            loop {
                if let Some(job) = &mut this.job {
                    this.batch = ready!(Pin::new(job).poll(cx));
                    this.job = None;
                }
                if let Some(entry) = this.batch.entries.pop_front() {
                    return Poll::Ready(Some(entry));
                }
                let Some(rest) = this.batch.rest.take() else {
                    return Poll::Ready(None);
                };
                let read = |_: &_| Batch::read(rest);
                this.job = Some(Job::start(this.location, JobKind::Query, None, read)?);
            }
        })
    }
}

impl fmt::Debug for ReadDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadDir").finish_non_exhaustive()
    }
}

/// An entry of a directory. See [`std::fs::DirEntry`].
#[derive(Clone)]
pub struct DirEntry(Arc<fs::DirEntry>);

impl DirEntry {
    /// The directory's path, joined with the entry's name.
    pub fn path(&self) -> PathBuf {
        self.0.path()
    }

    /// The entry's name alone.
    pub fn file_name(&self) -> OsString {
        self.0.file_name()
    }

    /// The entry's inode number.
    #[cfg(unix)]
    pub fn ino(&self) -> u64 {
        std::os::unix::fs::DirEntryExt::ino(&*self.0)
    }

    /// Describes the entry, without following a symbolic link.
    #[track_caller]
    pub fn metadata(&self) -> impl Future<Output = io::Result<Metadata>> + use<> {
        let entry = self.0.clone();
        on_path(self.path(), Call::Query("metadata"), move |_| {
            entry.metadata()
        })
    }

    /// The entry's type, without following a symbolic link.
    #[track_caller]
    pub fn file_type(&self) -> impl Future<Output = io::Result<FileType>> + use<> {
        let entry = self.0.clone();
        on_path(self.path(), Call::Query("file_type"), move |_| {
            entry.file_type()
        })
    }
}

impl fmt::Debug for DirEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How to create a directory. See [`std::fs::DirBuilder`].
#[derive(Clone, Debug, Default)]
pub struct DirBuilder {
    recursive: bool,
    #[cfg(unix)]
    mode: Option<u32>,
}

impl DirBuilder {
    /// Creates one directory, with the default permissions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether missing parents are created too, and a directory that exists is no error.
    pub fn recursive(&mut self, recursive: bool) -> &mut Self {
        self.recursive = recursive;
        self
    }

    /// The permission bits of new directories, before the umask.
    #[cfg(unix)]
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.mode = Some(mode);
        self
    }

    /// Creates the directory at `path`.
    #[track_caller]
    pub fn create<P: AsRef<Path>>(&self, path: P) -> impl Future<Output = io::Result<()>> + use<P> {
        let mut builder = fs::DirBuilder::new();
        builder.recursive(self.recursive);
        #[cfg(unix)]
        if let Some(mode) = self.mode {
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, mode);
        }
        let call = if self.recursive {
            Call::CreateDirAll
        } else {
            Call::CreateDir
        };
        on_path(path, call, move |path| builder.create(path))
    }
}
