//! The free functions of `std::fs`.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::panic::Location;
use std::path::{Path, PathBuf};

use super::File;
use super::file::text_of;
use super::lost_write::WriteError;
use super::order::{Access, Change, Subject};
use crate::platform::descriptor;

/// Calls `f` in a job. The future keeps `arguments` until it ends, as std's call would: a path may
/// be a guard that removes its file when it is dropped.
#[track_caller]
fn on_paths<T: Send + 'static, const N: usize>(
    (paths, arguments): ([PathBuf; N], impl Sized),
    access: Access,
    f: impl FnOnce([PathBuf; N], &mut Change) -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let location = Location::caller();
    async move {
        let (subject, _kept) = (Subject::paths(&paths, access), arguments);
        let job = |change: &mut _| f(paths, change);
        subject.run(location, access, job).await
    }
}

#[track_caller]
pub(super) fn on_path<T: Send + 'static>(
    path: impl AsRef<Path>,
    access: Access,
    f: impl FnOnce(&Path, &mut Change) -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let paths = ([path.as_ref().to_owned()], path);
    on_paths(paths, access, |[path], change| f(&path, change))
}

/// Defines functions whose arguments are all paths, and that only call std's.
macro_rules! functions {
    ($($(#[$attribute:meta])* $access:ident fn $name:ident($($path:ident),*) -> $output:ty = $std:path;)*) => {$(
        $(#[$attribute])*
        #[doc = concat!("See `", stringify!($std), "`.")]
        #[track_caller]
        pub fn $name($($path: impl AsRef<Path>),*) -> impl Future<Output = io::Result<$output>> {
            let paths = ([$($path.as_ref().to_owned()),*], ($($path,)*));
            on_paths(paths, Access::$access, |[$($path),*], _| $std($($path),*))
        }
    )*};
}

functions! {
    /// Whether a path leads to anything.
    Query fn exists(path) -> bool = std::fs::exists;
    /// Describes what a path leads to.
    Query fn metadata(path) -> Metadata = std::fs::metadata;
    /// Describes a path without following a symbolic link.
    Query fn symlink_metadata(path) -> Metadata = std::fs::symlink_metadata;
    /// Makes a path absolute, with no symbolic links.
    Query fn canonicalize(path) -> PathBuf = std::fs::canonicalize;
    /// Where a symbolic link points.
    Query fn read_link(path) -> PathBuf = std::fs::read_link;
    /// Creates a directory.
    Change fn create_dir(path) -> () = std::fs::create_dir;
    /// Creates a directory and its missing parents.
    Change fn create_dir_all(path) -> () = std::fs::create_dir_all;
    /// Removes an empty directory.
    Relink fn remove_dir(path) -> () = std::fs::remove_dir;
    /// Removes a directory and all that is in it.
    Relink fn remove_dir_all(path) -> () = std::fs::remove_dir_all;
    /// Removes a file.
    Change fn remove_file(path) -> () = std::fs::remove_file;
    /// Moves a file or directory, and replaces any file at `to`.
    Relink fn rename(from, to) -> () = std::fs::rename;
    /// Gives a file a second name.
    Relink fn hard_link(original, link) -> () = std::fs::hard_link;
    /// Creates a symbolic link.
    #[cfg(unix)]
    Relink fn symlink(original, link) -> () = std::os::unix::fs::symlink;
    /// Creates a symbolic link to a file.
    #[cfg(windows)]
    Relink fn symlink_file(original, link) -> () = std::os::windows::fs::symlink_file;
    /// Creates a symbolic link to a directory.
    #[cfg(windows)]
    Relink fn symlink_dir(original, link) -> () = std::os::windows::fs::symlink_dir;
}

/// Changes the permissions of a file or directory. See [`std::fs::set_permissions`].
#[track_caller]
pub fn set_permissions(
    path: impl AsRef<Path>,
    permissions: Permissions,
) -> impl Future<Output = io::Result<()>> {
    let set = |path: &Path, _: &mut _| fs::set_permissions(path, permissions);
    on_path(path, Access::Change, set)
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
    let whole_or_pipe = on_path(path, Access::Query, move |path, _| {
        let (mut file, mut bytes) = (descriptor::open_to_read(path)?, Vec::new());
        if !descriptor::is_storage(&file) {
            return Ok(Err(File::new(file, None, location)));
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
/// If the future is dropped, the write goes on, and its error is a
/// [`LostWrite`](crate::Diagnostic::LostWrite).
#[track_caller]
pub fn write(
    path: impl AsRef<Path>,
    contents: impl AsRef<[u8]>,
) -> impl Future<Output = io::Result<()>> {
    let (contents, location) = (contents.as_ref().to_owned(), Location::caller());
    let written = on_path(path, Access::Change, move |path, change| {
        let file = change.open(path, || fs::File::create(path));
        let result = file.and_then(|mut file| file.write_all(&contents));
        Ok(result.map_err(|error| WriteError::new(error, Some(path), location)))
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
    let copied = on_paths(paths, Access::Change, move |[from, to], change| {
        // Only the wait for a pipe's reader may be cut off, and not the copy.
        let open_pipe = || change.open(&to, || fs::File::options().write(true).open(&to));
        let _pipe = descriptor::leads_to_pipe(&to).then(open_pipe);
        let result = change.open(&from, || fs::copy(&from, &to));
        Ok(result.map_err(|error| WriteError::new(error, Some(&to), location)))
    });
    async { copied.await?.map_err(WriteError::claim) }
}
