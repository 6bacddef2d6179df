//! One call of `fs`, on the pool: it looks at the real files before and after, and logs the difference.
//!
//! The lock is not held during the call itself, which may wait for the other end of a FIFO.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek};
use std::mem;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::contents::Source;
use super::tree::{Entry, Kind, NodeId, Tree};
use super::{SharedShelf, real, story};
use crate::system::fs::call::{Call, Operand, Operation, Tag};

type Real<'a> = &'a mut dyn FnMut() -> io::Result<()>;

/// How a call fails under `Explorer::disk_errors`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    /// It has no effect.
    Outright,
    /// Half of its bytes are written.
    Halfway,
}

/// What the system gives for a call on a disk that is full, or if it needs no room, broken.
pub(super) fn error_of(call: Call) -> io::Error {
    #[cfg(unix)]
    let (full, broken) = (libc::ENOSPC, libc::EIO);
    // `ERROR_DISK_FULL` and `ERROR_IO_DEVICE`.
    #[cfg(not(unix))]
    let (full, broken) = (112, 1117);
    io::Error::from_raw_os_error(match call {
        Call::RemoveFile | Call::RemoveDir | Call::RemoveDirAll => broken,
        Call::Sync(_) | Call::SetMetadata(_) => broken,
        _ => full,
    })
}

pub(super) struct FileOperation {
    shelf: SharedShelf,
    /// The machine whose code made the call. The disk may be another's.
    caller: u32,
    has_reached_another_disk: Cell<bool>,
    source: Source,
    call: Call,
    paths: Vec<PathBuf>,
    /// The file that the call is on, or that it has opened.
    file: Tag,
    is_on_stream: bool,
    location: &'static Location<'static>,
    pub(super) text: String,
    pub(super) fault: Option<Fault>,
    pub(super) is_made: Arc<AtomicBool>,
}

impl FileOperation {
    pub(super) fn new(
        shelf: SharedShelf,
        caller: u32,
        id: u64,
        call: Call,
        operand: Operand<'_>,
        location: &'static Location<'static>,
    ) -> Self {
        let (paths, file) = match operand {
            Operand::Paths(paths) => (paths.to_vec(), Tag(None)),
            Operand::File(tag, _) => (Vec::new(), tag),
            Operand::Stream => (Vec::new(), Tag(None)),
        };
        let name = story::name_of(call);
        Self {
            shelf,
            caller,
            has_reached_another_disk: Cell::new(false),
            source: Source { id, name },
            call,
            paths,
            file,
            is_on_stream: matches!(operand, Operand::Stream),
            location,
            text: String::new(),
            fault: None,
            is_made: Arc::default(),
        }
    }

    /// The disk that has a canonical path.
    fn disk_of(&self, path: &Path) -> Option<u32> {
        let shelf = self.shelf.lock();
        let mut disks = shelf.disks.iter();
        Some(*disks.find(|it| path.starts_with(it.1.tree.root()))?.0)
    }

    /// Works on a disk's log. An error there is not the program's, so the next power cut reports it.
    fn with<T>(&self, disk: u32, f: impl FnOnce(&mut Tree) -> io::Result<T>) -> Option<T> {
        self.has_reached_another_disk
            .update(|it| it || disk != self.caller);
        let mut shelf = self.shelf.lock();
        let disk = shelf.disks.get_mut(&disk)?;
        f(&mut disk.tree).map_err(|it| disk.error = Some(it)).ok()
    }

    /// The disk and the entry of a canonical path, and what is there.
    fn find(&self, path: Option<&Path>) -> Option<(u32, Entry, Option<NodeId>)> {
        let (path, disk) = (path?, self.disk_of(path?)?);
        let entry = self.with(disk, |tree| Ok(tree.entry_at(path)))??;
        let node = self.with(disk, |tree| Ok(tree.look_up(&entry)))?;
        Some((disk, entry, node))
    }

    /// Notes a change that is not on the caller's disk.
    fn note_stray(&self) {
        let stray = (self.text.clone(), self.location);
        self.shelf.lock().strays.entry(self.caller).or_insert(stray);
    }

    /// Passes on the result of a change that is on no disk.
    fn stray<T>(&self, result: io::Result<T>) -> io::Result<T> {
        if result.is_ok() && !self.is_on_stream {
            self.note_stray();
        }
        result
    }

    /// The path that the call creates or changes.
    fn target(&self) -> &Path {
        self.paths.last().map_or(Path::new(""), |path| path)
    }

    /// A disk's own directory stays, as a mount point does.
    fn refuse_root(&self, path: Option<&Path>) -> io::Result<()> {
        let shelf = self.shelf.lock();
        if shelf.disks.values().any(|it| Some(it.tree.root()) == path) {
            let why =
                "`sim::disk()` itself cannot be removed or renamed: work in a directory inside it";
            return Err(io::Error::new(ErrorKind::ResourceBusy, why));
        }
        Ok(())
    }

    fn tag_of(&self, path: &Path) -> Option<(u32, NodeId)> {
        let disk = self.disk_of(path)?;
        let node = self.with(disk, |tree| {
            let node = tree.node_at(path);
            node.inspect(|&node| tree.contents(node).is_full = false);
            Ok(node)
        });
        Some((disk, node??))
    }

    fn open(&mut self, real: Real<'_>) -> io::Result<()> {
        if self.call == Call::OpenToChange {
            self.rewrite(real)?;
        } else {
            real()?;
        }
        self.file = Tag(real::follow(self.target()).and_then(|path| self.tag_of(&path)));
        Ok(())
    }

    /// A call that may create a file, empty it, and write it from its start.
    fn rewrite(&self, real: Real<'_>) -> io::Result<()> {
        let (path, only_opens) = (real::follow(self.target()), self.call == Call::OpenToChange);
        let Some(((disk, entry, node), path)) = self.find(path.as_deref()).zip(path) else {
            let length = || {
                Some(
                    fs::metadata(self.target())
                        .ok()
                        .filter(|it| it.is_file())?
                        .len(),
                )
            };
            let (before, result) = (length(), real());
            let has_changed = length().is_some() && (!only_opens || length() != before);
            return if has_changed {
                self.stray(result)
            } else {
                result
            };
        };
        let old = self.with(disk, |tree| match node {
            Some(node) if tree.kind(node) == Some(Kind::File) => {
                tree.contents(node).check(&path)?;
                real::read_at(&path, 0, u64::MAX)
            }
            _ => Ok(Vec::new()),
        });
        let (old, mut result) = (old.unwrap_or_default(), real());
        self.with(disk, |tree| {
            let node = node.or_else(|| tree.log_creation(self.source, &entry));
            let Some(node) = node.filter(|&node| tree.kind(node) == Some(Kind::File)) else {
                return Ok(());
            };
            if self.fault == Some(Fault::Halfway) && result.is_ok() {
                real::open(&path)?.set_len(fs::metadata(&path)?.len() / 2)?;
                result = Err(error_of(self.call));
            }
            if only_opens && fs::metadata(&path)?.len() > 0 {
                return Ok(());
            }
            let new = real::read_at(&path, 0, u64::MAX)?;
            if result.is_ok() || new != old {
                let contents = tree.contents(node);
                contents.log_length(self.source, 0, (old.len() as u64, old));
                contents.log_write(self.source, 0, &new, (0, Vec::new()));
            }
            Ok(())
        });
        result
    }

    /// A call that creates directories or a symbolic link at `paths`, where there is nothing yet.
    fn create(&self, paths: Vec<PathBuf>, real: Real<'_>) -> io::Result<()> {
        // This brings the log up to date, while the names are still free.
        paths.iter().for_each(|path| _ = self.find(Some(path)));
        let result = real();
        for path in paths.iter().filter(|it| it.symlink_metadata().is_ok()) {
            let Some(disk) = self.disk_of(path) else {
                self.note_stray();
                continue;
            };
            self.with(disk, |tree| {
                let entry = tree.entry_at(path);
                Ok(entry.map(|entry| tree.log_creation(self.source, &entry)))
            });
        }
        result
    }

    fn remove(&self, real: Real<'_>) -> io::Result<()> {
        let path = real::locate(self.target());
        self.refuse_root(path.as_deref())?;
        let Some(((disk, _, node), path)) = self.find(path.as_deref()).zip(path) else {
            return self.stray(real());
        };
        let doomed = self.with(disk, |tree| {
            let is_directory = node.and_then(|node| tree.kind(node)) == Some(Kind::Directory);
            let (mut paths, mut doomed) = (vec![path], Vec::new());
            if self.call == Call::RemoveDirAll && is_directory {
                paths.extend(real::walk(&paths[0])?.into_iter().map(|it| it.0));
            }
            for path in paths.iter().rev() {
                if let Some((entry, node)) = tree.entry_at(path).zip(tree.node_at(path)) {
                    tree.keep(node)?;
                    doomed.push((entry, node));
                }
            }
            Ok(doomed)
        });
        let (doomed, result) = (doomed.unwrap_or_default(), real());
        self.with(disk, |tree| {
            for (entry, node) in &doomed {
                if tree.real_kind(entry).is_none() {
                    tree.log(self.source, *node, Some(entry), None);
                }
            }
            doomed.iter().try_for_each(|&(_, node)| tree.release(node))
        });
        result
    }

    /// A rename or a hard link.
    fn relink(&self, real: Real<'_>) -> io::Result<()> {
        let [from, to] = [0, 1].map(|place| real::locate(&self.paths[place]));
        let Some((from, to)) = from.zip(to).filter(|it| it.0.symlink_metadata().is_ok()) else {
            return self.stray(real());
        };
        [&from, &to]
            .iter()
            .try_for_each(|it| self.refuse_root(Some(it)))?;
        if self.disk_of(&from) != self.disk_of(&to) {
            let why = "each `sim::disk()` is a file system of its own, and no rename or hard link \
                       leads into it or out of it: make the file inside it, or copy it";
            return Err(io::Error::new(ErrorKind::CrossesDevices, why));
        }
        let (Some((disk, from, Some(node))), Some((_, to, replaced))) =
            (self.find(Some(&from)), self.find(Some(&to)))
        else {
            return self.stray(real());
        };
        self.with(disk, |tree| replaced.map_or(Ok(()), |it| tree.keep(it)));
        let result = real();
        self.with(disk, |tree| {
            if result.is_ok() && self.call == Call::HardLink {
                tree.log(self.source, node, None, Some(&to));
            } else if result.is_ok() && tree.real_kind(&from).is_none() {
                // A rename between two names of one file does nothing.
                tree.log(self.source, node, Some(&from), Some(&to));
            }
            replaced.map_or(Ok(()), |it| tree.release(it))
        });
        result
    }

    /// The open file's length, and up to `count` of its bytes from `offset` on. It gives `None` if
    /// that is no regular file, or `std::fs` has taken it away.
    fn read_old(&self, offset: u64, count: u64) -> Option<(u64, Vec<u8>)> {
        let (disk, node) = self.file.0?;
        self.with(disk, |tree| {
            let Some(path) = tree.path_of(node).filter(|path| path.is_file()) else {
                return Ok(None);
            };
            tree.contents(node).check(&path)?;
            let length = fs::metadata(&path)?.len();
            let count = count.min(length.saturating_sub(offset));
            let bytes = if count == 0 {
                Vec::new()
            } else {
                real::read_at(&path, offset, count)?
            };
            Ok(Some((length, bytes)))
        })?
    }

    fn with_file<T>(&self, f: impl FnOnce(&mut Tree, NodeId) -> T) -> Option<T> {
        let (disk, node) = self.file.0?;
        self.with(disk, |tree| Ok(tree.kind(node).map(|_| f(tree, node))))?
    }

    fn set_len(&self, length: u64, real: Real<'_>) -> io::Result<()> {
        if self.file.0.is_none() {
            return self.stray(real());
        }
        let old = self.read_old(length, u64::MAX);
        real()?;
        if let Some(old) = old {
            self.with_file(|tree, node| tree.contents(node).log_length(self.source, length, old));
        }
        Ok(())
    }
}

impl Operation for FileOperation {
    fn perform(&mut self, real: Real<'_>) -> io::Result<()> {
        self.is_made.store(true, Relaxed);
        if self.fault == Some(Fault::Outright) {
            if let Call::Sync(_) = self.call {
                self.with_file(|tree, node| tree.contents(node).fail_to_sync());
            }
            return Err(error_of(self.call));
        }
        let result = match self.call {
            Call::Query(_) | Call::Write => real(),
            Call::Open | Call::OpenToChange => self.open(real),
            Call::Replace | Call::Copy => self.rewrite(real),
            Call::CreateDir | Call::Symlink => {
                let path = real::locate(self.target()).filter(|it| it.symlink_metadata().is_err());
                self.create(Vec::from_iter(path), real)
            }
            Call::CreateDirAll => self.create(real::missing_directories(self.target()), real),
            Call::RemoveFile | Call::RemoveDir | Call::RemoveDirAll => self.remove(real),
            Call::Rename | Call::HardLink => self.relink(real),
            Call::SetLen(length) => self.set_len(length, real),
            Call::Sync(_) => real().inspect(|()| _ = self.with_file(Tree::sync)),
            // These survive a power cut on a disk too, so one outside hides nothing.
            Call::SetMetadata(_) => real(),
        };
        let changes = !matches!(self.call, Call::Open | Call::Sync(_));
        if changes && result.is_ok() && self.has_reached_another_disk.get() {
            self.note_stray();
        }
        result
    }

    fn write(
        &mut self,
        mut file: &File,
        mut bytes: &[u8],
        real: &mut dyn FnMut(&[u8]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        self.is_made.store(true, Relaxed);
        if self.file.0.is_none() {
            return self.stray(real(bytes));
        }
        let set_full = |is_full| {
            self.with_file(|tree, node| mem::replace(&mut tree.contents(node).is_full, is_full))
        };
        match self.fault {
            // Once this call has written its half, it returns that count, and the next gets the error.
            Some(Fault::Outright) => return Err(error_of(self.call)),
            _ if set_full(false) == Some(true) => return Err(error_of(self.call)),
            Some(Fault::Halfway) if bytes.len() < 2 => return Err(error_of(self.call)),
            Some(Fault::Halfway) => {
                set_full(true);
                (bytes, self.fault) = (&bytes[..bytes.len() / 2], Some(Fault::Outright));
            }
            None => {}
        }
        let position = file.stream_position()?;
        let old = self.read_old(position, bytes.len() as u64);
        let count = real(bytes)?;
        // An append goes to the end, wherever the position was.
        let offset = file.stream_position()?.saturating_sub(count as u64);
        if let Some((length, mut old)) = old {
            old.truncate(if offset == position { count } else { 0 });
            self.with_file(|tree, node| {
                let contents = tree.contents(node);
                contents.log_write(self.source, offset, &bytes[..count], (length, old));
                if real::syncs_each_write(file) {
                    contents.sync();
                }
            });
        }
        if self.has_reached_another_disk.get() {
            self.note_stray();
        }
        Ok(count)
    }

    fn aim(&mut self, paths: &[&Path]) {
        self.paths = Vec::from_iter(paths.iter().map(PathBuf::from));
        if let Call::Sync(_) = self.call {
            self.file = Tag(real::follow(self.target()).and_then(|path| self.tag_of(&path)));
        }
    }

    fn opened(&self) -> Tag {
        self.file
    }
}
