//! What TCP and Unix streams share.

use std::io::{self, IoSlice, IoSliceMut};
use std::task::{Context, Poll};

use super::socket::Socket;
use crate::direction::Direction;

impl Socket {
    pub(super) fn poll_read(
        &self,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.source
            .poll_transfer(Direction::Read, cx, buf.len(), || self.sys.read(buf))
    }

    pub(super) fn poll_read_vectored(
        &self,
        cx: &mut Context<'_>,
        bufs: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        match bufs.iter().map(|buf| buf.len()).sum() {
            // std's does not wait for data either.
            0 => Poll::Ready(Ok(0)),
            room => self
                .source
                .poll_transfer(Direction::Read, cx, room, || self.sys.read_vectored(bufs)),
        }
    }

    pub(super) fn poll_write(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.source
            .poll_transfer(Direction::Write, cx, buf.len(), || self.sys.send(buf))
    }

    pub(super) fn poll_write_vectored(
        &self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = || self.sys.send_vectored(bufs);
        self.source
            .poll_transfer(Direction::Write, cx, total_length(bufs), write)
    }
}

/// The buffers may overlap, so their sum can overflow.
pub(crate) fn total_length(bufs: &[IoSlice<'_>]) -> usize {
    bufs.iter()
        .fold(0, |length, buf| length.saturating_add(buf.len()))
}

macro_rules! impl_stream {
    ($stream:ident, $address:ty) => {
        impl $stream {
            data_methods!($address, poll_read_ready, poll_write_ready);

            /// Shuts down reading, writing or both, for every handle to this socket.
            pub fn shutdown(&self, how: std::net::Shutdown) -> io::Result<()> {
                self.0.shutdown(how)
            }

            /// Waits for data and copies it, leaving it to be read. Cancelling loses nothing.
            pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
                let read = $crate::direction::Direction::Read;
                self.0.source.with(read, || self.sys().peek(buf)).await
            }

            /// One step of [`peek`](Self::peek), for implementing futures and streams.
            pub fn poll_peek(
                &self,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                let read = $crate::direction::Direction::Read;
                self.0.source.poll_with(read, cx, || self.sys().peek(buf))
            }

            /// Reads what has arrived, or fails with `WouldBlock`. It never waits.
            pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
                self.0.source.try_with($crate::Interest::READABLE, || self.sys().read(buf))
            }

            /// As [`try_read`](Self::try_read), filling each buffer in turn.
            pub fn try_read_vectored(&self, bufs: &mut [io::IoSliceMut<'_>]) -> io::Result<usize> {
                if bufs.iter().all(|buf| buf.is_empty()) {
                    return Ok(0);
                }
                self.0.source.try_with($crate::Interest::READABLE, || self.sys().read_vectored(bufs))
            }

            /// Writes what fits, or fails with `WouldBlock`. It never waits.
            pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
                self.0.source.try_write(buf.len(), || self.sys().send(buf))
            }

            /// As [`try_write`](Self::try_write), from each buffer in turn.
            pub fn try_write_vectored(&self, bufs: &[io::IoSlice<'_>]) -> io::Result<usize> {
                self.0.source.try_write($crate::net::total_length(bufs), || self.sys().send_vectored(bufs))
            }

            /// Makes one half that reads and one that writes, for two tasks to own.
            ///
            /// Within one task, two references to the stream do the same.
            pub fn into_split(self) -> ($crate::net::ReadHalf<Self>, $crate::net::WriteHalf<Self>) {
                let shut_down = |stream: &Self| stream.shutdown(std::net::Shutdown::Write);
                $crate::net::split::split(self, shut_down)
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
                self.0.poll_read(cx, buf)
            }

            fn poll_read_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &mut [io::IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_read_vectored(cx, bufs)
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
                self.0.poll_write(cx, buf)
            }

            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[io::IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write_vectored(cx, bufs)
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
