//! The free functions of `std::fs`.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::panic::Location;
use std::path::{Path, PathBuf};

use super::File;
use super::call::{Call, Operand, Tag, Watch};
use super::file::text_of;
use super::lost_write::WriteError;
use super::order::{Change, Subject};
use crate::platform::descriptor;

/// Calls `f` in a job. The future keeps `arguments` until it ends, as std's call would: a path may
/// be a guard that removes its file when it is dropped.
#[track_caller]
pub(super) fn on_paths<T: Send + 'static, const N: usize>(
    (paths, arguments): ([PathBuf; N], impl Sized),
    call: Call,
    f: impl FnOnce([PathBuf; N], &mut Change, Watch) -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let location = Location::caller();
    async move {
        let (subject, _kept) = (Subject::paths(&paths, call.access()), arguments);
        let watch = Watch::begin(call, Operand::Paths(&paths), location);
        let job = |change: &mut _| f(paths, change, watch);
        subject.run(location, call.access(), job).await
    }
}

#[track_caller]
pub(super) fn on_path<T: Send + 'static>(
    path: impl AsRef<Path>,
    call: Call,
    f: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let paths = ([path.as_ref().to_owned()], path);
    on_paths(paths, call, |[path], _, mut watch| {
        watch.perform(|| f(&path))
    })
}

/// Defines functions whose arguments are all paths, and that only call std's.
macro_rules! functions {
    ($($(#[$attribute:meta])* fn $name:ident($($path:ident),*) -> $output:ty = $std:path, $call:expr;)*) => {$(
        $(#[$attribute])*
        #[doc = concat!("See `", stringify!($std), "`.")]
        #[track_caller]
        pub fn $name($($path: impl AsRef<Path>),*) -> impl Future<Output = io::Result<$output>> {
            let paths = ([$($path.as_ref().to_owned()),*], ($($path,)*));
            on_paths(paths, $call, |[$($path),*], _, mut watch| watch.perform(|| $std($($path),*)))
        }
    )*};
}

functions! {
    /// Whether a path leads to anything.
    fn exists(path) -> bool = std::fs::exists, Call::Query("exists");
    /// Describes what a path leads to.
    fn metadata(path) -> Metadata = std::fs::metadata, Call::Query("metadata");
    /// Describes a path without following a symbolic link.
    fn symlink_metadata(path) -> Metadata = std::fs::symlink_metadata, Call::Query("symlink_metadata");
    /// Makes a path absolute, with no symbolic links.
    fn canonicalize(path) -> PathBuf = std::fs::canonicalize, Call::Query("canonicalize");
    /// Where a symbolic link points.
    fn read_link(path) -> PathBuf = std::fs::read_link, Call::Query("read_link");
    /// Creates a directory.
    fn create_dir(path) -> () = std::fs::create_dir, Call::CreateDir;
    /// Creates a directory and its missing parents.
    fn create_dir_all(path) -> () = std::fs::create_dir_all, Call::CreateDirAll;
    /// Removes an empty directory.
    fn remove_dir(path) -> () = std::fs::remove_dir, Call::RemoveDir;
    /// Removes a directory and all that is in it.
    fn remove_dir_all(path) -> () = std::fs::remove_dir_all, Call::RemoveDirAll;
    /// Removes a file.
    fn remove_file(path) -> () = std::fs::remove_file, Call::RemoveFile;
    /// Moves a file or directory, and replaces any file at `to`.
    fn rename(from, to) -> () = std::fs::rename, Call::Rename;
    /// Gives a file a second name.
    fn hard_link(original, link) -> () = std::fs::hard_link, Call::HardLink;
    /// Creates a symbolic link.
    #[cfg(unix)]
    fn symlink(original, link) -> () = std::os::unix::fs::symlink, Call::Symlink;
    /// Creates a symbolic link to a file.
    #[cfg(windows)]
    fn symlink_file(original, link) -> () = std::os::windows::fs::symlink_file, Call::Symlink;
    /// Creates a symbolic link to a directory.
    #[cfg(windows)]
    fn symlink_dir(original, link) -> () = std::os::windows::fs::symlink_dir, Call::Symlink;
}

/// Changes the permissions of a file or directory. See [`std::fs::set_permissions`].
#[track_caller]
pub fn set_permissions(
    path: impl AsRef<Path>,
    permissions: Permissions,
) -> impl Future<Output = io::Result<()>> {
    let set = |path: &Path| fs::set_permissions(path, permissions);
    on_path(path, Call::SetMetadata("set_permissions"), set)
}

/// Reads a whole file. See [`std::fs::read`].
#[track_caller]
pub fn read(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Vec<u8>>> {
    read_whole(path, Ok)
}

/// Reads a whole file of UTF-8. See [`std::fs::read_to_string`].
#[track_caller]
pub fn read_to_string(path: impl AsRef<Path>) -> impl Future<Output = io::Result<String>> {
    read_whole(path, text_of)
}

/// A pipe is read as a [`File`], so that a call that has been cancelled takes no more of its input.
#[track_caller]
fn read_whole<T: Send + 'static>(
    path: impl AsRef<Path>,
    convert: fn(Vec<u8>) -> io::Result<T>,
) -> impl Future<Output = io::Result<T>> {
    let location = Location::caller();
    let whole_or_pipe = on_path(path, Call::Query("read"), move |path| {
        let (mut file, mut bytes) = (descriptor::open_to_read(path)?, Vec::new());
        if !descriptor::is_storage(&file) {
            return Ok(Err(File::new(file, None, Tag::default(), location)));
        }
        file.read_to_end(&mut bytes)?;
        convert(bytes).map(Ok)
    });
    async move {
        let mut bytes = Vec::new();
        match whole_or_pipe.await? {
            Ok(whole) => return Ok(whole),
            Err(mut pipe) => pipe.read_to_end(&mut bytes).await?,
        };
        convert(bytes)
    }
}

/// Replaces a file's contents, and creates it if need be. See [`std::fs::write`].
///
/// It empties the file first, so a crash can leave part of it. To save, use [`replace`](super::replace()).
///
/// If the future is dropped, the write goes on, and its error is a
/// [`LostWrite`](crate::Diagnostic::LostWrite).
#[track_caller]
pub fn write(
    path: impl AsRef<Path>,
    contents: impl AsRef<[u8]>,
) -> impl Future<Output = io::Result<()>> {
    let (contents, location) = (contents.as_ref().to_owned(), Location::caller());
    let paths = ([path.as_ref().to_owned()], path);
    let written = on_paths(paths, Call::Replace, move |[path], change, mut watch| {
        let mut create = || change.open(&path, || fs::File::create(&path));
        let result = watch.perform(|| create()?.write_all(&contents));
        Ok(result.map_err(|error| WriteError::new(error, Some(&path), location)))
    });
    async { written.await?.map_err(WriteError::claim) }
}

/// Copies a file's contents and permissions, and gives its length. See [`std::fs::copy`].
///
/// If the future is dropped, the copy goes on, and its error is a
/// [`LostWrite`](crate::Diagnostic::LostWrite).
#[track_caller]
pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> impl Future<Output = io::Result<u64>> {
    let location = Location::caller();
    let paths = ([from.as_ref(), to.as_ref()].map(Path::to_owned), (from, to));
    let copied = on_paths(paths, Call::Copy, move |[from, to], change, mut watch| {
        // Only the wait for a pipe's reader may be cut off, and not the copy.
        let open_pipe = || change.open(&to, || fs::File::options().write(true).open(&to));
        let _pipe = descriptor::leads_to_pipe(&to).then(open_pipe);
        let result = watch.perform(|| change.open(&from, || fs::copy(&from, &to)));
        Ok(result.map_err(|error| WriteError::new(error, Some(&to), location)))
    });
    async { copied.await?.map_err(WriteError::claim) }
}
