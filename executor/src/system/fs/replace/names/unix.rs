//! Making, removing and comparing the names of a directory.
//!
//! A draft is in use while it is locked, and only who holds the lock takes its name away.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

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

/// Unix renames a file that is open.
pub(super) fn retry_while_in_use(mut rename: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    rename()
}

/// Removes `draft`, unless `path` has come to lead to another.
pub(super) fn remove(draft: &File, path: &Path) {
    if is_at(draft, path) {
        // The list that it has from the old file may forbid removal.
        #[cfg(target_os = "macos")]
        let _ = super::original::macos::AccessList::clear(draft);
        _ = fs::remove_file(path);
    }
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

pub(super) type Identity = (u64, u64);

pub(super) fn identity(path: &Path) -> io::Result<Identity> {
    path.symlink_metadata().map(inode)
}

pub(super) fn has_other_links(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.nlink() > 1)
}

fn inode(metadata: fs::Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

fn lock(file: &File) -> Result<(), Errno> {
    flock(file, FlockOperation::NonBlockingLockExclusive)
}
