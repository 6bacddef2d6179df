//! Writing.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::PoisonError;
use std::task::{Context, Poll};

use futures_io::AsyncWrite;

use super::File;
use crate::system::fs::writer::Attempt;

/// Flushing and closing only wait for writes that were cancelled. The descriptor is closed when the
/// `File` is dropped.
impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let file = self.get_mut();
        file.started_seek = None;
        let attempt = if file.is_storage {
            Attempt::None
        } else {
            Attempt::Nonblocking
        };
        let (writer, std) = (file.writer.get_mut(), file.std.clone());
        let (writer, lock) = (writer.unwrap_or_else(PoisonError::into_inner), move || {
            std.clone()
        });
        (file.write_budget).poll(cx, |cx| {
            writer.poll_write(cx, bufs, (&file.target, attempt), lock)
        })
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let file = self.get_mut();
        let writer = file
            .writer
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        (file.write_budget).poll(cx, |cx| writer.poll_flush(cx, &file.target, io::sink))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
