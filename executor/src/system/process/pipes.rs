//! The parent's ends of a child's pipes.

use std::io::{self, IoSlice, IoSliceMut};
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd as Owned, RawFd};
#[cfg(windows)]
use std::os::windows::io::{AsHandle, OwnedHandle as Owned};
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncWrite};

use super::Lines;
use crate::observe::macrotasks_via;
use crate::report::Via;
use crate::work::budget::Budget;

#[cfg(unix)]
type Pipe = crate::system::io::Async<std::fs::File>;
/// Windows can poll only sockets.
#[cfg(windows)]
type Pipe = crate::system::fs::File;

#[cfg(unix)]
fn open(pipe: Owned) -> io::Result<Pipe> {
    // It is known to be a pipe, so the checks of `Async::new` would be wasted system calls.
    rustix::io::ioctl_fionbio(&pipe, true)?;
    crate::platform::io::watch_as_is(pipe.into())
}

#[cfg(windows)]
fn open(pipe: Owned) -> io::Result<Pipe> {
    Ok(Pipe::from_std(pipe.into()))
}

/// Gives the pipe back in blocking mode, which is what a child expects.
#[cfg(unix)]
fn release(pipe: Pipe) -> io::Result<Stdio> {
    let pipe = pipe.into_inner();
    rustix::io::ioctl_fionbio(&pipe, false)?;
    Ok(pipe.into())
}

#[cfg(windows)]
fn release(pipe: Pipe) -> io::Result<Stdio> {
    Ok(pipe.as_handle().try_clone_to_owned()?.into())
}

/// A child's standard input, which is [`AsyncWrite`].
///
/// Closing or dropping it ends the child's input. To have another child write to it, convert it to
/// a [`Stdio`] with `try_into`.
#[derive(Debug)]
pub struct ChildStdin(Option<Pipe>);

impl ChildStdin {
    /// Puts the pipe of a child that std started under this thread's loop.
    pub fn from_std(pipe: std::process::ChildStdin) -> io::Result<Self> {
        Ok(Self(Some(open(pipe.into())?)))
    }

    fn poll_open<T>(
        &mut self,
        cx: &mut Context<'_>,
        operation: impl FnOnce(Pin<&mut Pipe>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        match &mut self.0 {
            Some(pipe) => macrotasks_via(Via::Pipe, || operation(Pin::new(pipe), cx)),
            None => Budget::poll_shared(cx).map(|()| Err(closed())),
        }
    }
}

fn closed() -> io::Error {
    let message = "the child's standard input has been closed";
    io::Error::new(io::ErrorKind::BrokenPipe, message)
}

impl AsyncWrite for ChildStdin {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_open(cx, |pipe, cx| pipe.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_open(cx, |pipe, cx| pipe.poll_write_vectored(cx, bufs))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // On Unix a flush is no operation of the source's, and so is outside its budget.
        ready!(Budget::poll_shared(cx));
        match &mut self.0 {
            Some(pipe) => Pin::new(pipe).poll_flush(cx),
            None => Poll::Ready(Ok(())),
        }
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(self.as_mut().poll_flush(cx));
        self.0 = None;
        Poll::Ready(flushed)
    }
}

impl TryFrom<ChildStdin> for Stdio {
    type Error = io::Error;

    fn try_from(pipe: ChildStdin) -> io::Result<Self> {
        release(pipe.0.ok_or_else(closed)?)
    }
}

/// A child's standard output, which is [`AsyncRead`].
///
/// To make it another child's input, convert it to a [`Stdio`] with `try_into`.
#[derive(Debug)]
pub struct ChildStdout(Pipe);

/// A child's standard error, which is [`AsyncRead`].
///
/// To make it another child's input, convert it to a [`Stdio`] with `try_into`.
#[derive(Debug)]
pub struct ChildStderr(Pipe);

macro_rules! impl_reader {
    ($($reader:ident),*) => {$(
        impl $reader {
            /// Puts the pipe of a child that std started under this thread's loop.
            pub fn from_std(pipe: std::process::$reader) -> io::Result<Self> {
                open(pipe.into()).map(Self)
            }

            /// The lines that are left, without their `\n` or `\r\n`.
            ///
            /// Unlike the lines of a `BufReader`, each counts against the turn's budget.
            pub fn lines(self) -> Lines {
                Lines::new(ChildStdout(self.0))
            }
        }

        impl AsyncRead for $reader {
            fn poll_read(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                macrotasks_via(Via::Pipe, || Pin::new(&mut self.0).poll_read(cx, buf))
            }

            fn poll_read_vectored(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &mut [IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                macrotasks_via(Via::Pipe, || Pin::new(&mut self.0).poll_read_vectored(cx, bufs))
            }
        }

        impl TryFrom<$reader> for Stdio {
            type Error = io::Error;

            fn try_from(pipe: $reader) -> io::Result<Self> {
                release(pipe.0)
            }
        }

        #[cfg(unix)]
        impl AsFd for $reader {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.0.as_fd()
            }
        }

        #[cfg(unix)]
        impl AsRawFd for $reader {
            fn as_raw_fd(&self) -> RawFd {
                self.0.as_raw_fd()
            }
        }
    )*};
}

impl_reader!(ChildStdout, ChildStderr);
