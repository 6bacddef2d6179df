//! The temporary file that takes the old one's place.
//!
//! Drafts have numbered names, and the system shows which are in use. So one that a killed process has
//! left is removed by the next save of that file, and they never pile up.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub(super) use self::system::{Identity, has_other_links, identity, retry_while_in_use};
use super::original::Original;
use crate::system::fs::call::Watch;

/// Of the file's own name. At four bytes each, the draft's still fits in 255.
const MOST_CHARACTERS: usize = 48;

/// How many drafts of one file each save looks for, since saves that overlapped may have been killed.
const MOST_AT_ONCE: u64 = 8;

pub(super) fn path_for(target: &Path, number: u64) -> PathBuf {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let name = String::from_iter(name.chars().take(MOST_CHARACTERS));
    super::directory_of(target).join(format!(".{name}.{number}.microtick.tmp"))
}

/// Dropping it removes the file, unless that has been renamed.
pub(super) struct Draft {
    path: PathBuf,
    file: File,
    is_renamed: bool,
}

impl Draft {
    /// Makes one beside `target`, has `fill` write it, and gives it the access that `old` had.
    pub(super) fn create(
        target: &Path,
        old: Option<&Original>,
        watch: &mut Watch,
        fill: impl Fn(&File) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut number = 0;
        (1..MOST_AT_ONCE).for_each(|it| system::remove_if_abandoned(&path_for(target, it)));
        loop {
            let (path, mut draft) = (path_for(target, number), None);
            system::remove_if_abandoned(&path);
            watch.aim(&[&path]);
            let result = watch.perform(|| {
                let file = system::create(&path, old.is_some())?;
                let draft = draft.insert(Self {
                    path,
                    file,
                    is_renamed: false,
                });
                old.map_or(Ok(()), |old| old.pass_on_before_writing(draft))?;
                fill(&draft.file)?;
                old.map_or(Ok(()), |old| old.pass_on_after_writing(&draft.file))
            });
            match result {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                result => return result.map(|()| draft.expect("it has been written")),
            }
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn rename(&mut self, target: &Path) -> io::Result<()> {
        // Another host that does not see the lock may have put its own draft there, half written.
        if !system::is_at(&self.file, &self.path) {
            let why = format!("something else has removed {:?} during the save", self.path);
            return Err(io::Error::new(ErrorKind::NotFound, why));
        }
        fs::rename(&self.path, target).inspect(|()| self.is_renamed = true)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_renamed {
            remove(&self.file, &self.path);
        }
    }
}

/// Removes `draft`, unless `path` has come to lead to another.
fn remove(draft: &File, path: &Path) {
    if system::is_at(draft, path) {
        // The list that it has from the old file may forbid removal.
        #[cfg(target_os = "macos")]
        let _ = super::original::macos::AccessList::clear(draft);
        _ = fs::remove_file(path);
    }
}

/// A draft is in use while it is locked, and only who holds the lock takes its name away.
#[cfg(unix)]
mod system {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    use rustix::fs::{FlockOperation, flock};
    use rustix::io::Errno;

    use super::*;

    /// With `is_private` nobody else can open it yet, since the old file may be secret.
    pub(super) fn create(path: &Path, is_private: bool) -> io::Result<File> {
        let mode = if is_private { 0o600 } else { 0o666 };
        let file = (File::options().write(true).create_new(true).mode(mode)).open(path)?;
        // Until it is locked, another save may take it for abandoned. With no locks, none does.
        if lock(&file) == Err(Errno::WOULDBLOCK) || !is_at(&file, path) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        Ok(file)
    }

    pub(in super::super) fn retry_while_in_use(
        mut rename: impl FnMut() -> io::Result<()>,
    ) -> io::Result<()> {
        rename()
    }

    pub(super) fn remove_if_abandoned(path: &Path) {
        let (options, flags) = (&mut File::options(), libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let opened = match options.custom_flags(flags).read(true).open(path) {
            // A draft has the mode of the old file, which may only allow writing.
            Err(it) if it.kind() == ErrorKind::PermissionDenied => {
                options.read(false).write(true).open(path)
            }
            opened => opened,
        };
        if let Ok(file) = opened
            && lock(&file).is_ok()
        {
            remove(&file, path);
        }
    }

    pub(super) fn is_at(file: &File, path: &Path) -> bool {
        matches!((file.metadata().map(inode), identity(path)), (Ok(a), Ok(b)) if a == b)
    }

    pub(in super::super) type Identity = (u64, u64);

    pub(in super::super) fn identity(path: &Path) -> io::Result<Identity> {
        path.symlink_metadata().map(inode)
    }

    pub(in super::super) fn has_other_links(path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|it| it.nlink() > 1)
    }

    fn inode(metadata: fs::Metadata) -> Identity {
        (metadata.dev(), metadata.ino())
    }

    fn lock(file: &File) -> Result<(), Errno> {
        flock(file, FlockOperation::NonBlockingLockExclusive)
    }
}

/// A draft is in use while it is open.
#[cfg(windows)]
mod system {
    use std::os::windows::fs::OpenOptionsExt;
    use std::time::{Duration, Instant};

    use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
    use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;

    use super::*;

    const LONGEST_WAIT: Duration = Duration::from_secs(2);

    pub(super) fn create(path: &Path, _is_private: bool) -> io::Result<File> {
        File::create_new(path)
    }

    /// Windows may refuse while either file is open, as it briefly is to a virus scanner or another save.
    pub(in super::super) fn retry_while_in_use(
        mut rename: impl FnMut() -> io::Result<()>,
    ) -> io::Result<()> {
        let in_use = [ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION].map(|it| Some(it as i32));
        let end = Instant::now() + LONGEST_WAIT;
        loop {
            match rename() {
                Err(error) if in_use.contains(&error.raw_os_error()) && Instant::now() < end => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                result => return result,
            }
        }
    }

    pub(super) fn remove_if_abandoned(path: &Path) {
        let options = &mut File::options();
        let alone = options.read(true).share_mode(0);
        _ = alone.custom_flags(FILE_FLAG_DELETE_ON_CLOSE).open(path);
    }

    /// No other save can remove a draft that is open.
    pub(super) fn is_at(_: &File, _: &Path) -> bool {
        true
    }

    pub(in super::super) type Identity = PathBuf;

    /// Windows spells a canonical path as the disk has it.
    pub(in super::super) fn identity(path: &Path) -> io::Result<Identity> {
        path.canonicalize()
    }

    /// Each link has an identity of its own here.
    pub(in super::super) fn has_other_links(_: &Path) -> bool {
        false
    }
}
