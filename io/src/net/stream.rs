//! What TCP and Unix streams share.

use std::io;
use std::task::{Context, Poll};

use crate::Async;
use crate::reactor::Direction;

/// Reads from a stream socket into `room` bytes. A read that leaves some of them unused has emptied
/// the socket, which saves the system call that would say so.
#[inline]
pub(super) fn poll_read<T>(
    socket: &Async<T>,
    cx: &mut Context<'_>,
    room: usize,
    read: impl FnMut(&T) -> io::Result<usize>,
) -> Poll<io::Result<usize>> {
    let result = socket.poll_read_with(cx, read);
    if matches!(result, Poll::Ready(Ok(length)) if 0 < length && length < room) {
        socket.source.mark_empty(Direction::Read);
    }
    result
}

macro_rules! impl_stream {
    ($stream:ident, $address:ty) => {
        impl $stream {
            readiness_methods!();

            forward! {
                /// The address of the other end.
                fn peer_addr(&self) -> $address;
                /// Shuts down reading, writing or both, for every handle to this socket.
                fn shutdown(&self, how: std::net::Shutdown) -> ();
            }

            /// Reads what has arrived, or fails with `WouldBlock`. It never waits.
            pub fn try_read(&self, buf: &mut [u8]) -> std::io::Result<usize> {
                std::io::Read::read(&mut self.0.get_ref(), buf)
            }

            /// Writes what fits, or fails with `WouldBlock`. It never waits.
            pub fn try_write(&self, buf: &[u8]) -> std::io::Result<usize> {
                std::io::Write::write(&mut self.0.get_ref(), buf)
            }

            /// Makes one half that reads and one that writes, for two tasks to own.
            ///
            /// Within one task, two references to the stream do the same.
            pub fn into_split(self) -> (super::ReadHalf<Self>, super::WriteHalf<Self>) {
                super::split::split(self, |stream| stream.shutdown(std::net::Shutdown::Write))
            }
        }

        impl_stream!(@traits $stream);
        impl_stream!(@traits &$stream);
    };
    (@traits $stream:ty) => {
        /// Cancelling a read loses nothing.
        impl futures_io::AsyncRead for $stream {
            #[inline]
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                super::stream::poll_read(&self.0, cx, buf.len(), |mut socket| {
                    io::Read::read(&mut socket, buf)
                })
            }

            fn poll_read_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &mut [io::IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                let room = bufs.iter().map(|buf| buf.len()).sum();
                super::stream::poll_read(&self.0, cx, room, |mut socket| {
                    io::Read::read_vectored(&mut socket, bufs)
                })
            }
        }

        /// A cancelled write has written nothing. Nothing is buffered, so flushing does nothing.
        /// Closing shuts down writing, and reading goes on.
        impl futures_io::AsyncWrite for $stream {
            #[inline]
            fn poll_write(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write_with(cx, |mut socket| io::Write::write(&mut socket, buf))
            }

            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[io::IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write_with(cx, |mut socket| {
                    io::Write::write_vectored(&mut socket, bufs)
                })
            }

            #[inline]
            fn poll_flush(
                self: std::pin::Pin<&mut Self>,
                _: &mut Context<'_>,
            ) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_close(
                self: std::pin::Pin<&mut Self>,
                _: &mut Context<'_>,
            ) -> Poll<io::Result<()>> {
                Poll::Ready(match self.shutdown(std::net::Shutdown::Write) {
                    // The peer closed first, so there is nothing left to close.
                    Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
                    result => result,
                })
            }
        }
    };
}
