//! Making any pollable descriptor asynchronous.

use std::fmt;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};

use crate::Interest;
use crate::direction::{Direction, SourceKind};
use crate::ownership::is_known_owner;
use crate::poller::{AsDescriptor, Descriptor, Owned, impl_descriptor};
use crate::source::{Source, is_transient};

/// Anything that can be polled, as a source of macrotasks: a pipe, a terminal, an eventfd or a
/// socket. On Windows, only a socket.
///
/// It is [`AsyncRead`] if `&T` is [`Read`], and [`AsyncWrite`] if `&T` is [`Write`]; so is a
/// reference to it. Any number of tasks may wait on it at once. It never lends `&mut T`, through
/// which the descriptor could be closed while the loop watches it. So a type that reads only
/// through `&mut`, as `ChildStdout` does, has to become a `PipeReader` first, by way of `OwnedFd`.
///
/// It may borrow the descriptor, which then cannot be closed first:
///
/// ```compile_fail,E0505
/// # use microtick_io::Async;
/// let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
/// let watched = Async::new(&socket).unwrap();
/// drop(socket);
/// ```
///
/// Forgetting the `Async` would end such a borrow while the loop still watches the descriptor. So
/// the loop watches a duplicate, which counts towards the process's limit, unless `T` is `OwnedFd`,
/// `OwnedSocket`, `File`, one of std's sockets or pipes, or socket2's `Socket`.
///
/// # Cancelling
///
/// No method loses data if its future is dropped: an operation has either not happened, or has
/// been returned.
pub struct Async<T> {
    // Declared first, so that it is dropped before the descriptor is closed.
    source: Source,
    _borrow: KeepsBorrow<T>,
    /// What the loop watches, if `io` may only borrow.
    duplicate: Option<Owned>,
    io: T,
}

/// Having a destructor and naming `T`, it makes a `T` that borrows do so until the `Async` is dropped.
struct KeepsBorrow<T>(PhantomData<fn() -> T>);

impl<T> Drop for KeepsBorrow<T> {
    fn drop(&mut self) {}
}

impl<T: AsDescriptor> Async<T> {
    /// Puts `io` under this thread's loop, and makes it non-blocking.
    ///
    /// # Standard streams
    ///
    /// The mode is shared with every duplicate of the descriptor, in any process, and it stays
    /// set. On a terminal, standard input, output and error are duplicates of one another and of
    /// the shell's: wrap one, and `println!` panics whenever the terminal is slow. Use
    /// `microtick::io::stdin`, `stdout` and `stderr`, which change no mode.
    ///
    /// # Errors
    ///
    /// If the thread has no loop, or with [`InvalidInput`](io::ErrorKind::InvalidInput) if `io` has
    /// no readiness to wait for, as a regular file has none. Its mode is then left alone.
    pub fn new(io: T) -> io::Result<Self> {
        let this = Self::new_nonblocking(io)?;
        #[cfg(unix)]
        {
            use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
            fcntl_setfl(&this.io, fcntl_getfl(&this.io)? | OFlags::NONBLOCK)?;
        }
        #[cfg(windows)]
        rustix::io::ioctl_fionbio(&this.io, true)?;
        Ok(this)
    }

    /// As [`new`](Self::new), but leaves the mode alone. It is for a descriptor that is non-blocking
    /// already, or that is only waited on: an operation that blocks would hold up the whole loop.
    pub fn new_nonblocking(io: T) -> io::Result<Self> {
        // First, since closing a file's duplicate would release the process's locks on it.
        #[cfg(unix)]
        refuse_files(&io)?;
        let this = Self::from_nonblocking(io)?;
        this.source.probe().map_err(explain_refusal)?;
        Ok(this)
    }

    /// For a descriptor that is known to be pollable. For a known owner it makes no system call.
    pub(crate) fn from_nonblocking(io: T) -> io::Result<Self> {
        let (descriptor, duplicate) = if is_known_owner::<T>() {
            (Descriptor::of(&io), None)
        } else {
            let (descriptor, duplicate) = Descriptor::duplicate(&io)?;
            (descriptor, Some(duplicate))
        };
        Ok(Self {
            source: Source::new(Some(descriptor), SourceKind::Opaque)?,
            _borrow: KeepsBorrow(PhantomData),
            duplicate,
            io,
        })
    }
}

/// Only epoll refuses files: the other pollers call them ready, and then reads block.
#[cfg(unix)]
fn refuse_files(io: &impl AsDescriptor) -> io::Result<()> {
    use rustix::fs::{FileType, fstat};

    match FileType::from_raw_mode(fstat(io)?.st_mode) {
        FileType::RegularFile => Err(not_pollable("a regular file")),
        FileType::Directory => Err(not_pollable("a directory")),
        _ => Ok(()),
    }
}

fn explain_refusal(error: io::Error) -> io::Error {
    match error.kind() {
        // epoll's answer, as to `/dev/null`.
        io::ErrorKind::PermissionDenied if cfg!(unix) => not_pollable("this device"),
        // kqueue's, as to `/dev/tty`.
        io::ErrorKind::InvalidInput if cfg!(target_vendor = "apple") => not_pollable("this device"),
        _ => error,
    }
}

fn not_pollable(what: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidInput,
        format!(
            "{what} cannot be polled for readiness: use it through `microtick::fs`, or inside \
             `microtick::spawn_blocking`"
        ),
    )
}

impl<T> Async<T> {
    /// The wrapped value.
    pub fn get_ref(&self) -> &T {
        &self.io
    }

    /// Takes the value back from the loop. It stays non-blocking.
    pub fn into_inner(self) -> T {
        drop(self.source);
        drop(self.duplicate);
        self.io
    }

    /// Waits for a macrotask in which the descriptor is readable, closed or in error.
    ///
    /// That is only a hint: the next read may still fail with `WouldBlock`.
    pub async fn readable(&self) -> io::Result<()> {
        self.source.ready(Interest::READABLE).await.map(drop)
    }

    /// Waits for a macrotask in which the descriptor is writable, closed or in error.
    ///
    /// That is only a hint: the next write may still fail with `WouldBlock`.
    pub async fn writable(&self) -> io::Result<()> {
        self.source.ready(Interest::WRITABLE).await.map(drop)
    }

    /// As [`readable`](Self::readable), for implementing futures and streams. It is ready once for
    /// each macrotask, so read until `WouldBlock` or expect to wait for the next.
    pub fn poll_readable(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.source.poll_ready(Direction::Read, cx)
    }

    /// As [`writable`](Self::writable), for implementing futures and sinks. It is ready once for
    /// each macrotask.
    pub fn poll_writable(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.source.poll_ready(Direction::Write, cx)
    }

    /// Calls `read` until it gives anything but `WouldBlock` or `Interrupted`, waiting for the
    /// descriptor to be readable in between.
    pub async fn read_with<R>(&self, mut read: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.source.with(Direction::Read, || read(&self.io)).await
    }

    /// Calls `write` until it gives anything but `WouldBlock` or `Interrupted`, waiting for the
    /// descriptor to be writable in between.
    pub async fn write_with<R>(&self, mut write: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.source.with(Direction::Write, || write(&self.io)).await
    }

    /// One step of [`read_with`](Self::read_with), for implementing futures and streams.
    #[inline]
    pub fn poll_read_with<R>(
        &self,
        cx: &mut Context<'_>,
        mut read: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.source
            .poll_with(Direction::Read, cx, || read(&self.io))
    }

    /// One step of [`write_with`](Self::write_with), for implementing futures and sinks.
    #[inline]
    pub fn poll_write_with<R>(
        &self,
        cx: &mut Context<'_>,
        mut write: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.source
            .poll_with(Direction::Write, cx, || write(&self.io))
    }
}

impl<T: fmt::Debug> fmt::Debug for Async<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Async").field(&self.io).finish()
    }
}

// The value is never pinned.
impl<T> Unpin for Async<T> {}

impl<T> AsRef<T> for Async<T> {
    fn as_ref(&self) -> &T {
        &self.io
    }
}

impl_descriptor!(Async<T>, |adapter| &adapter.io);

macro_rules! impl_read_and_write {
    ($($adapter:ty),*) => {$(
        impl<T> AsyncRead for $adapter
        where
            for<'a> &'a T: Read,
        {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_read_with(cx, |mut io| io.read(buf))
            }

            fn poll_read_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &mut [IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                self.poll_read_with(cx, |mut io| io.read_vectored(bufs))
            }
        }

        /// Closing only flushes. The descriptor is closed when the `Async` is dropped.
        impl<T> AsyncWrite for $adapter
        where
            for<'a> &'a T: Write,
        {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_write_with(cx, |mut io| io.write(buf))
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.poll_write_with(cx, |mut io| io.write_vectored(bufs))
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                // Most flushes have nothing to do, and must not wait for room that they do not need.
                match (&self.io).flush() {
                    Ok(()) => Poll::Ready(Ok(())),
                    Err(error) if is_transient(&error) => {
                        self.poll_write_with(cx, |mut io| io.flush())
                    }
                    Err(error) => Poll::Ready(Err(error)),
                }
            }

            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }
    )*};
}

impl_read_and_write!(Async<T>, &Async<T>);
