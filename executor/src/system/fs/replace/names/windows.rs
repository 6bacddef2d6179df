//! Making, removing and comparing the names of a directory. A draft is in use while it is open.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;

const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub(super) fn create(path: &Path, _is_private: bool) -> io::Result<File> {
    File::create_new(path)
}

/// Windows may refuse while either file is open, as it briefly is to a virus scanner or another save.
pub(super) fn retry_while_in_use(mut rename: impl FnMut() -> io::Result<()>) -> io::Result<()> {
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

pub(super) fn remove(_draft: &File, path: &Path) {
    _ = fs::remove_file(path);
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

pub(super) type Identity = PathBuf;

/// Windows spells a canonical path as the disk has it.
pub(super) fn identity(path: &Path) -> io::Result<Identity> {
    path.canonicalize()
}

/// Each link has an identity of its own here.
pub(super) fn has_other_links(_: &Path) -> bool {
    false
}
