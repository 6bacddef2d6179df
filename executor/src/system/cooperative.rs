//! A budget for other crates' streams.

use std::io::{self, IoSlice, IoSliceMut, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::{FusedStream, Stream};
use futures_io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

use crate::work::budget::Budget;

/// Gives another crate's stream, reader or writer a budget, so that a timeout round it fires.
///
/// Reading and writing each get 32 operations a turn, and then wait for a macrotask (rule 12).
/// Where no loop is running they never wait.
///
/// ```
/// use std::{future::poll_fn, pin::pin, task::{Context, Poll}, time::Duration};
/// use futures_core::Stream;
/// use microtick::{cooperative, time::timeout};
///
/// struct AlwaysReady;
///
/// impl Stream for AlwaysReady {
///     type Item = ();
///
///     fn poll_next(self: std::pin::Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<()>> {
///         Poll::Ready(Some(()))
///     }
/// }
///
/// microtick::block_on(async {
///     let mut items = pin!(cooperative(AlwaysReady));
///     let drain = async { while poll_fn(|cx| items.as_mut().poll_next(cx)).await.is_some() {} };
///     assert!(timeout(Duration::from_millis(1), drain).await.is_err());
/// });
/// ```
pub fn cooperative<T>(inner: T) -> Cooperative<T> {
    Cooperative {
        inner,
        reads: Budget::new(),
        writes: Budget::new(),
    }
}

pin_project_lite::pin_project! {
    /// What [`cooperative`] returns. It has whichever of the stream and I/O traits `T` has.
    #[derive(Debug)]
    #[must_use = "it does nothing unless it is polled"]
    pub struct Cooperative<T> {
        #[pin]
        inner: T,
        reads: Budget,
        writes: Budget,
    }
}

impl<T> Cooperative<T> {
    /// What it wraps.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// What it wraps. Operations on that are not counted.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// As [`Self::get_mut`], for a `T` that is not `Unpin`.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut T> {
        self.project().inner
    }

    /// Unwraps it. Nothing is buffered, so nothing is lost.
    pub fn into_inner(self) -> T {
        self.inner
    }

    fn poll_reading<'a, R>(
        self: Pin<&'a mut Self>,
        cx: &mut Context<'_>,
        operation: impl FnOnce(Pin<&'a mut T>, &mut Context<'_>) -> Poll<R>,
    ) -> Poll<R> {
        let this = self.project();
        this.reads.poll(cx, |cx| operation(this.inner, cx))
    }

    fn poll_writing<R>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        operation: impl FnOnce(Pin<&mut T>, &mut Context<'_>) -> Poll<R>,
    ) -> Poll<R> {
        let this = self.project();
        this.writes.poll(cx, |cx| operation(this.inner, cx))
    }
}

impl<T: Stream> Stream for Cooperative<T> {
    type Item = T::Item;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T::Item>> {
        self.poll_reading(cx, T::poll_next)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inner.size_hint()
    }
}

impl<T: FusedStream> FusedStream for Cooperative<T> {
    fn is_terminated(&self) -> bool {
        self.inner.is_terminated()
    }
}

impl<T: AsyncRead> AsyncRead for Cooperative<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_reading(cx, |inner, cx| inner.poll_read(cx, buf))
    }

    fn poll_read_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_reading(cx, |inner, cx| inner.poll_read_vectored(cx, bufs))
    }
}

impl<T: AsyncBufRead> AsyncBufRead for Cooperative<T> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        self.poll_reading(cx, T::poll_fill_buf)
    }

    fn consume(self: Pin<&mut Self>, amount: usize) {
        self.get_pin_mut().consume(amount);
    }
}

impl<T: AsyncSeek> AsyncSeek for Cooperative<T> {
    fn poll_seek(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        position: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        self.poll_reading(cx, |inner, cx| inner.poll_seek(cx, position))
    }
}

impl<T: AsyncWrite> AsyncWrite for Cooperative<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_writing(cx, |inner, cx| inner.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_writing(cx, |inner, cx| inner.poll_write_vectored(cx, bufs))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_writing(cx, T::poll_flush)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_writing(cx, T::poll_close)
    }
}
