//! Writing.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::AsyncWrite;

use super::File;
use crate::system::fs::writer::Attempt;
use crate::system::unlocked;

impl File {
    /// Writes all of `bytes`.
    ///
    /// It takes the place of `AsyncWriteExt`'s, whose polls each have to be checked for being the
    /// same write. For a large one that is a third of the time.
    pub fn write_all(&mut self, mut bytes: &[u8]) -> impl Future<Output = io::Result<()>> + Unpin {
        let mut is_same_call = false;
        poll_fn(move |cx| {
            while !bytes.is_empty() {
                let poll = self.poll_write_parts(cx, &[IoSlice::new(bytes)], &mut is_same_call);
                bytes = &bytes[ready!(poll)?..];
            }
            Poll::Ready(Ok(()))
        })
    }

    fn poll_write_parts(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
        is_same_call: &mut bool,
    ) -> Poll<io::Result<usize>> {
        self.started_seek = None;
        let attempt = (!self.target.is_storage).then_some(Attempt::Nonblocking);
        let (writer, std) = (unlocked(&mut self.writer), self.std.clone());
        let lock = move || std.clone();
        self.write_budget.poll(cx, |cx| {
            writer.poll_write(cx, (parts, is_same_call), (&self.target, attempt), lock)
        })
    }
}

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
        self.get_mut().poll_write_parts(cx, bufs, &mut false)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let file = self.get_mut();
        let writer = unlocked(&mut file.writer);
        let flush = |cx: &mut Context<'_>| writer.poll_flush(cx, &file.target, io::sink);
        file.write_budget.poll(cx, flush)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
