//! Telling files from pipes, and reads and writes that do not wait although the descriptor blocks.
//!
//! The mode is shared with the shell, with children and with `println!`, so it is not ours to set.
//! Such a call gives `WouldBlock` if it would have to wait, and `Unsupported` if it cannot tell.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, IsTerminal, Read, Seek};
pub(crate) use std::os::fd::AsFd as AsDescriptor;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::retry_on_intr;

pub(crate) type Source = microtick_io::Async<OwnedFd>;

pub(crate) fn duplicate(descriptor: &impl AsDescriptor) -> io::Result<File> {
    descriptor.as_fd().try_clone_to_owned().map(File::from)
}

/// Whether it has a position and waits for no peer, unlike a pipe or a terminal. Some of Linux's
/// regular files, such as `trace_pipe`, are pipes in all but name, and cannot seek.
pub(crate) fn is_storage(mut file: &File) -> bool {
    let kind = file.metadata().map(|metadata| metadata.file_type());
    kind.is_ok_and(|kind| kind.is_file() || kind.is_dir() || kind.is_block_device())
        && file.stream_position().is_ok()
}

/// Whether opening `path` may wait for a peer.
pub(crate) fn leads_to_pipe(path: &Path) -> bool {
    let kind = path.metadata().map(|metadata| metadata.file_type());
    kind.is_ok_and(|kind| kind.is_fifo() || kind.is_char_device())
}

/// A text that all handles to one file have in common.
pub(crate) fn identity(file: &File, _: Option<&Path>) -> Option<String> {
    let metadata = file.metadata().ok()?;
    Some(format!("{}:{}", metadata.dev(), metadata.ino()))
}

/// On Linux a FIFO is opened at once, and its first read waits for a writer, which can be cancelled.
pub(crate) fn open_to_read(path: &Path) -> io::Result<File> {
    let is_fifo =
        cfg!(target_os = "linux") && path.metadata().is_ok_and(|it| it.file_type().is_fifo());
    let flags = if is_fifo { libc::O_NONBLOCK } else { 0 };
    File::options().read(true).custom_flags(flags).open(path)
}

/// Gives `take` what `std::io::stdin` has read ahead, and says whether there was any.
///
/// std has no way to ask. But with nothing buffered it hands a large read straight to `readv`, and
/// leaves out the slices past the system's limit. Those before are empty, so that returns at once.
pub(crate) fn take_stdin_buffer(take: impl FnOnce(&[u8])) -> bool {
    const IOV_MAX: usize = 1024;
    // Elsewhere even an empty read of a terminal may wait.
    if !cfg!(target_os = "linux") && io::stdin().is_terminal() {
        return false;
    }
    let mut bytes = [0; 16 << 10];
    let empty = std::iter::repeat_with(|| IoSliceMut::new(&mut [])).take(IOV_MAX);
    let mut slices = Vec::from_iter(empty.chain([IoSliceMut::new(&mut bytes)]));
    let count = io::stdin().read_vectored(&mut slices).unwrap_or(0);
    (count > 0).then(|| take(&bytes[..count])).is_some()
}

/// Reads at the position without moving it.
pub(crate) fn peek(mut file: &File, buf: &mut [u8]) -> io::Result<usize> {
    let position = file.stream_position()?;
    std::os::unix::fs::FileExt::read_at(file, buf, position)
}

pub(crate) fn watch(descriptor: &impl AsDescriptor) -> Option<Source> {
    super::io::watch_as_is(duplicate(descriptor).ok()?.into()).ok()
}

/// Reads from storage, if the page cache has all that a blocking read would give.
pub(crate) fn read_cached(mut file: &File, buf: &mut [u8]) -> io::Result<usize> {
    let mut count = 0;
    while count < buf.len() {
        match no_wait::read(file, &mut buf[count..]) {
            // Linux 5.9 and 5.10 can give 0 before the end. At the end, a plain read does not block.
            Ok(0) => return Ok(count + file.read(&mut buf[count..]).unwrap_or(0)),
            Ok(more) => count += more,
            Err(error) if count == 0 => return Err(error),
            Err(error) if error.kind() != ErrorKind::WouldBlock => break,
            Err(error) => return file.seek_relative(-(count as i64)).and(Err(error)),
        }
    }
    Ok(count)
}

/// Reads from a pipe, a socket or a device.
pub(crate) fn read_stream(mut file: &File, buf: &mut [u8]) -> io::Result<usize> {
    match no_wait::read(file, buf) {
        // A FIFO that has had no writer yet gives 0 too, but is not ready.
        Ok(0) if is_pipe(file)? => {
            check_ready(file.as_fd(), PollFlags::IN).and_then(|()| file.read(buf))
        }
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            check_ready(file.as_fd(), PollFlags::IN)?;
            file.read(buf)
        }
        result => result,
    }
}

/// Writes to a pipe, a socket or a device.
pub(crate) fn write_stream(to: &impl AsDescriptor, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    match no_wait::write(to, parts) {
        // A terminal that is ready may have room for only one byte. A pipe has for `PIPE_BUF`.
        Err(error) if error.kind() == ErrorKind::Unsupported && is_pipe(to)? => {
            check_ready(to.as_fd(), PollFlags::OUT)?;
            let (mut chunk, mut length) = ([0; libc::PIPE_BUF], 0);
            for part in parts {
                length += (&**part).read(&mut chunk[length..])?;
            }
            Ok(rustix::io::write(to, &chunk[..length])?)
        }
        result => result,
    }
}

/// Writes after what `to` has buffered. It waits for room, even if another process has left the
/// descriptor non-blocking.
pub(crate) fn write_blocking(
    to: &mut (impl io::Write + AsDescriptor),
    parts: &[IoSlice<'_>],
) -> io::Result<usize> {
    to.flush()?;
    let to = &to.as_fd();
    loop {
        match retry_on_intr(|| rustix::io::writev(to, parts)) {
            Err(rustix::io::Errno::AGAIN) => {
                retry_on_intr(|| poll(&mut [PollFd::new(to, PollFlags::OUT)], None))?;
            }
            result => return Ok(result?),
        }
    }
}

fn is_pipe(descriptor: &impl AsDescriptor) -> io::Result<bool> {
    let kind = FileType::from_raw_mode(fstat(descriptor)?.st_mode);
    Ok(matches!(kind, FileType::Fifo | FileType::Socket))
}

fn check_ready(descriptor: BorrowedFd<'_>, flags: PollFlags) -> io::Result<()> {
    let mut watched = [PollFd::from_borrowed_fd(descriptor, flags)];
    match retry_on_intr(|| poll(&mut watched, Some(&Timespec::default())))? {
        0 => Err(ErrorKind::WouldBlock.into()),
        // macOS cannot poll devices.
        _ if watched[0].revents().contains(PollFlags::NVAL) => Err(ErrorKind::Unsupported.into()),
        _ => Ok(()),
    }
}

/// `RWF_NOWAIT`, which only some file systems and devices have.
#[cfg(target_os = "linux")]
mod no_wait {
    use std::io::{self, ErrorKind, IoSlice, IoSliceMut};

    use rustix::io::{Errno, ReadWriteFlags, preadv2, pwritev2};

    /// As an offset, it stands for the descriptor's own position.
    const CURRENT: u64 = u64::MAX;

    pub(super) fn read(file: &std::fs::File, buf: &mut [u8]) -> io::Result<usize> {
        let parts = &mut [IoSliceMut::new(buf)];
        preadv2(file, parts, CURRENT, ReadWriteFlags::NOWAIT).map_err(explain)
    }

    pub(super) fn write(to: &impl super::AsDescriptor, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        pwritev2(to, parts, CURRENT, ReadWriteFlags::NOWAIT).map_err(explain)
    }

    /// An old kernel or a sandbox may refuse the call itself. A plain one tells a real error again.
    fn explain(error: Errno) -> io::Error {
        match error {
            Errno::OPNOTSUPP | Errno::NOSYS | Errno::PERM | Errno::INVAL => {
                ErrorKind::Unsupported.into()
            }
            other => other.into(),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod no_wait {
    use std::io::{self, ErrorKind, IoSlice};

    pub(super) fn read(_: &std::fs::File, _: &mut [u8]) -> io::Result<usize> {
        Err(ErrorKind::Unsupported.into())
    }

    pub(super) fn write(_: &impl super::AsDescriptor, _: &[IoSlice<'_>]) -> io::Result<usize> {
        Err(ErrorKind::Unsupported.into())
    }
}
