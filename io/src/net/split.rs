//! A stream as two halves that different tasks can own.

use std::io::{self, IoSlice, IoSliceMut};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};

use crate::fork;

/// The reading half of a stream, from its `into_split`. `as_ref` lends the stream's other methods.
#[derive(Debug)]
pub struct ReadHalf<S>(Rc<S>);

/// The writing half of a stream, from its `into_split`. `as_ref` lends the stream's other methods.
///
/// Dropping it shuts down writing, so that the peer sees end of file. The child of a `fork` leaves
/// the stream open when it drops its copy, because the parent may still be writing.
#[derive(Debug)]
pub struct WriteHalf<S> {
    stream: Rc<S>,
    /// `None` once the halves are reunited.
    shut_down: Option<ShutDown<S>>,
    /// The [`fork::count`] of the process that split the stream.
    forks: u32,
}

type ShutDown<S> = fn(&S) -> io::Result<()>;

pub(super) fn split<S>(stream: S, shut_down: ShutDown<S>) -> (ReadHalf<S>, WriteHalf<S>) {
    let (stream, shut_down) = (Rc::new(stream), Some(shut_down));
    let forks = fork::start_counting();
    (
        ReadHalf(stream.clone()),
        WriteHalf {
            stream,
            shut_down,
            forks,
        },
    )
}

impl<S> ReadHalf<S> {
    /// Makes the stream whole again.
    ///
    /// # Errors
    ///
    /// Gives both halves back if they are of different streams.
    pub fn reunite(self, mut writer: WriteHalf<S>) -> Result<S, (Self, WriteHalf<S>)> {
        if !Rc::ptr_eq(&self.0, &writer.stream) {
            return Err((self, writer));
        }
        writer.shut_down = None;
        drop(writer);
        Ok(Rc::into_inner(self.0).expect("a stream has only two halves"))
    }
}

impl<S> WriteHalf<S> {
    /// Drops this half without shutting down writing.
    pub fn forget(mut self) {
        self.shut_down = None;
    }
}

impl<S> AsRef<S> for ReadHalf<S> {
    fn as_ref(&self) -> &S {
        &self.0
    }
}

impl<S> AsRef<S> for WriteHalf<S> {
    fn as_ref(&self) -> &S {
        &self.stream
    }
}

impl<S> Drop for WriteHalf<S> {
    fn drop(&mut self) {
        if let Some(shut_down) = self.shut_down
            && self.forks == fork::count()
        {
            // Shutting down fails only if the connection has ended already.
            let _ = shut_down(&self.stream);
        }
    }
}

impl<S> AsyncRead for ReadHalf<S>
where
    for<'a> &'a S: AsyncRead,
{
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_read(cx, buf)
    }

    fn poll_read_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_read_vectored(cx, bufs)
    }
}

impl<S> AsyncWrite for WriteHalf<S>
where
    for<'a> &'a S: AsyncWrite,
{
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.stream).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.stream).poll_write_vectored(cx, bufs)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self.stream).poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self.stream).poll_close(cx)
    }
}
