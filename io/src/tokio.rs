//! tokio's I/O traits, by way of futures-io's. They need no tokio runtime.

use std::io;
use std::task::{Poll, ready};

#[doc(hidden)]
pub use ::tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::Async;
#[cfg(unix)]
use crate::net::UnixStream;
use crate::net::{ReadHalf, TcpStream, WriteHalf};

/// A codec's buffer can have megabytes to spare, and offers them afresh to each read.
const MOST_BYTES_TO_ZERO: usize = 64 * 1024;

/// Lets `read`, which takes only memory that is initialised, add to `buf`.
#[inline]
pub fn read_into(
    buf: &mut ReadBuf<'_>,
    read: impl FnOnce(&mut [u8]) -> Poll<io::Result<usize>>,
) -> Poll<io::Result<()>> {
    let initialized = buf.initialized().len() - buf.filled().len();
    let room = buf.remaining().min(initialized.max(MOST_BYTES_TO_ZERO));
    let count = ready!(read(buf.initialize_unfilled_to(room)))?;
    buf.advance(count);
    Poll::Ready(Ok(()))
}

/// Gives tokio's `AsyncRead` to types that have futures-io's.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_tokio_read {
    ($($type:ty $([$parameter:ident])?),*) => {$(
        impl<$($parameter)?> $crate::tokio::AsyncRead for $type
        where
            Self: futures_io::AsyncRead,
        {
            #[inline]
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buf: &mut $crate::tokio::ReadBuf<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                $crate::tokio::read_into(buf, |buf| futures_io::AsyncRead::poll_read(self, cx, buf))
            }
        }
    )*};
}

/// Gives tokio's `AsyncWrite` to types that have futures-io's.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_tokio_write {
    ($($type:ty $([$parameter:ident])?),*) => {$(
        /// Shutting down is futures-io's closing.
        impl<$($parameter)?> $crate::tokio::AsyncWrite for $type
        where
            Self: futures_io::AsyncWrite,
        {
            #[inline]
            fn poll_write(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buf: &[u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                futures_io::AsyncWrite::poll_write(self, cx, buf)
            }

            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                bufs: &[std::io::IoSlice<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                futures_io::AsyncWrite::poll_write_vectored(self, cx, bufs)
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                futures_io::AsyncWrite::poll_flush(self, cx)
            }

            fn poll_shutdown(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                futures_io::AsyncWrite::poll_close(self, cx)
            }
        }
    )*};
}

impl_tokio_read!(TcpStream, &TcpStream, ReadHalf<S>[S], Async<T>[T], &Async<T>[T]);
impl_tokio_write!(TcpStream, &TcpStream, WriteHalf<S>[S], Async<T>[T], &Async<T>[T]);
#[cfg(unix)]
impl_tokio_read!(UnixStream, &UnixStream);
#[cfg(unix)]
impl_tokio_write!(UnixStream, &UnixStream);
