//! The free functions of `std::fs`.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::panic::Location;
use std::path::{Path, PathBuf};

use super::lost_write::WriteError;
use super::{change, query};

/// Reads a whole file. See [`std::fs::read`].
#[track_caller]
pub fn read(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Vec<u8>>> {
    let path = path.as_ref().to_owned();
    query(|| fs::read(path))
}

/// Reads a whole file of UTF-8. See [`std::fs::read_to_string`].
#[track_caller]
pub fn read_to_string(path: impl AsRef<Path>) -> impl Future<Output = io::Result<String>> {
    let path = path.as_ref().to_owned();
    query(|| fs::read_to_string(path))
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
    let contents = contents.as_ref().to_owned();
    write_to(path.as_ref().to_owned(), |path| fs::write(path, contents))
}

/// Copies a file's contents and permissions, and gives its length. See [`std::fs::copy`].
///
/// If the future is dropped, the copy goes on, and its error is a
/// [`LostWrite`](crate::Diagnostic::LostWrite).
#[track_caller]
pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> impl Future<Output = io::Result<u64>> {
    let from = from.as_ref().to_owned();
    write_to(to.as_ref().to_owned(), |to| fs::copy(from, to))
}

#[track_caller]
fn write_to<T: Send + 'static>(
    path: PathBuf,
    write: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let error = WriteError::new(Some(path.clone()), Location::caller());
    let written = change(move || Ok((error.keep(write(&path)), error)));
    async {
        let (output, error) = written.await?;
        error.take()?;
        Ok(output.expect("a write gives an output or an error"))
    }
}

/// Whether a path leads to anything. See [`std::fs::exists`].
#[track_caller]
pub fn exists(path: impl AsRef<Path>) -> impl Future<Output = io::Result<bool>> {
    let path = path.as_ref().to_owned();
    query(|| fs::exists(path))
}

/// Describes what a path leads to. See [`std::fs::metadata`].
#[track_caller]
pub fn metadata(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Metadata>> {
    let path = path.as_ref().to_owned();
    query(|| fs::metadata(path))
}

/// Describes a path without following a symbolic link. See [`std::fs::symlink_metadata`].
#[track_caller]
pub fn symlink_metadata(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Metadata>> {
    let path = path.as_ref().to_owned();
    query(|| fs::symlink_metadata(path))
}

/// Makes a path absolute, with no symbolic links. See [`std::fs::canonicalize`].
#[track_caller]
pub fn canonicalize(path: impl AsRef<Path>) -> impl Future<Output = io::Result<PathBuf>> {
    let path = path.as_ref().to_owned();
    query(|| fs::canonicalize(path))
}

/// Where a symbolic link points. See [`std::fs::read_link`].
#[track_caller]
pub fn read_link(path: impl AsRef<Path>) -> impl Future<Output = io::Result<PathBuf>> {
    let path = path.as_ref().to_owned();
    query(|| fs::read_link(path))
}

/// Creates a directory. See [`std::fs::create_dir`].
#[track_caller]
pub fn create_dir(path: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> {
    let path = path.as_ref().to_owned();
    change(|| fs::create_dir(path))
}

/// Creates a directory and its missing parents. See [`std::fs::create_dir_all`].
#[track_caller]
pub fn create_dir_all(path: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> {
    let path = path.as_ref().to_owned();
    change(|| fs::create_dir_all(path))
}

/// Removes an empty directory. See [`std::fs::remove_dir`].
#[track_caller]
pub fn remove_dir(path: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> {
    let path = path.as_ref().to_owned();
    change(|| fs::remove_dir(path))
}

/// Removes a directory and all that is in it. See [`std::fs::remove_dir_all`].
#[track_caller]
pub fn remove_dir_all(path: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> {
    let path = path.as_ref().to_owned();
    change(|| fs::remove_dir_all(path))
}

/// Removes a file. See [`std::fs::remove_file`].
#[track_caller]
pub fn remove_file(path: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> {
    let path = path.as_ref().to_owned();
    change(|| fs::remove_file(path))
}

/// Moves a file or directory, and replaces any file at `to`. See [`std::fs::rename`].
#[track_caller]
pub fn rename(
    from: impl AsRef<Path>,
    to: impl AsRef<Path>,
) -> impl Future<Output = io::Result<()>> {
    let (from, to) = (from.as_ref().to_owned(), to.as_ref().to_owned());
    change(|| fs::rename(from, to))
}

/// Gives a file a second name. See [`std::fs::hard_link`].
#[track_caller]
pub fn hard_link(
    original: impl AsRef<Path>,
    link: impl AsRef<Path>,
) -> impl Future<Output = io::Result<()>> {
    let (original, link) = (original.as_ref().to_owned(), link.as_ref().to_owned());
    change(|| fs::hard_link(original, link))
}

/// Creates a symbolic link. See [`std::os::unix::fs::symlink`].
#[cfg(unix)]
#[track_caller]
pub fn symlink(
    original: impl AsRef<Path>,
    link: impl AsRef<Path>,
) -> impl Future<Output = io::Result<()>> {
    let (original, link) = (original.as_ref().to_owned(), link.as_ref().to_owned());
    change(|| std::os::unix::fs::symlink(original, link))
}

/// Creates a symbolic link to a file. See [`std::os::windows::fs::symlink_file`].
#[cfg(windows)]
#[track_caller]
pub fn symlink_file(
    original: impl AsRef<Path>,
    link: impl AsRef<Path>,
) -> impl Future<Output = io::Result<()>> {
    let (original, link) = (original.as_ref().to_owned(), link.as_ref().to_owned());
    change(|| std::os::windows::fs::symlink_file(original, link))
}

/// Creates a symbolic link to a directory. See [`std::os::windows::fs::symlink_dir`].
#[cfg(windows)]
#[track_caller]
pub fn symlink_dir(
    original: impl AsRef<Path>,
    link: impl AsRef<Path>,
) -> impl Future<Output = io::Result<()>> {
    let (original, link) = (original.as_ref().to_owned(), link.as_ref().to_owned());
    change(|| std::os::windows::fs::symlink_dir(original, link))
}

/// Changes the permissions of a file or directory. See [`std::fs::set_permissions`].
#[track_caller]
pub fn set_permissions(
    path: impl AsRef<Path>,
    permissions: Permissions,
) -> impl Future<Output = io::Result<()>> {
    let path = path.as_ref().to_owned();
    change(|| fs::set_permissions(path, permissions))
}
