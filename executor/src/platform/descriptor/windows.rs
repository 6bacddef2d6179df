//! Windows cannot tell whether a call on a file, a pipe or a console would wait. See `unix.rs`.

use std::fs::File;
use std::io::{self, ErrorKind::Unsupported, IoSlice, Read, Seek, SeekFrom};
pub(crate) use std::os::windows::io::AsHandle as AsDescriptor;
use std::path::Path;

/// None is ever made.
pub(crate) type Source = microtick_io::Async<std::net::TcpStream>;

pub(crate) fn duplicate(handle: &impl AsDescriptor) -> io::Result<File> {
    handle.as_handle().try_clone_to_owned().map(File::from)
}

/// std's `is_file` holds for a pipe too.
#[allow(unsafe_code)]
pub(crate) fn is_storage(file: &File) -> bool {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};

    // SAFETY: `file` keeps the handle open during the call.
    unsafe { GetFileType(file.as_raw_handle()) == FILE_TYPE_DISK }
}

/// Opening a pipe does not wait here.
pub(crate) fn leads_to_pipe(_: &Path) -> bool {
    false
}

/// std has no stable way to ask, so the path that it was opened by stands in.
pub(crate) fn identity(_: &File, path: Option<&Path>) -> Option<String> {
    let path = std::path::absolute(path?).ok()?;
    Some(path.to_string_lossy().replace(['\\', ':'], "|"))
}

pub(crate) fn open_to_read(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Standard input is read through std here, so nothing is left behind in its buffer.
pub(crate) fn take_stdin_buffer(_: impl FnOnce(&[u8])) -> bool {
    false
}

/// The position moves meanwhile, so nothing else may use the file.
pub(crate) fn peek(mut file: &File, buf: &mut [u8]) -> io::Result<usize> {
    let position = file.stream_position()?;
    let count = file.read(buf);
    file.seek(SeekFrom::Start(position)).and(count)
}

pub(crate) fn watch(_: &impl AsDescriptor) -> Option<Source> {
    None
}

pub(crate) use read_stream as read_cached;

pub(crate) fn read_stream(_: &File, _: &mut [u8]) -> io::Result<usize> {
    Err(Unsupported.into())
}

pub(crate) fn write_stream(_: &impl AsDescriptor, _: &[IoSlice<'_>]) -> io::Result<usize> {
    Err(Unsupported.into())
}

/// It goes through std's handle, which can write UTF-8 to a console.
pub(crate) fn write_blocking(to: &mut impl io::Write, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    parts.iter().try_for_each(|part| to.write_all(part))?;
    to.flush()?;
    Ok(parts.iter().map(|part| part.len()).sum())
}
