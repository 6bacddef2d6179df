//! tokio's I/O traits on files, pipes and the standard streams. Those of sockets are in `microtick-io`.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use microtick_io::{impl_tokio_read, impl_tokio_write};

use crate::system::fs::File;
use crate::system::io::{Stderr, Stdin, Stdout};
use crate::system::process::{ChildStderr, ChildStdin, ChildStdout};

impl_tokio_read!(File, ChildStdout, ChildStderr, Stdin);
impl_tokio_write!(File, ChildStdin, Stdout, Stderr);

// tokio's `seek` calls `poll_complete`, `start_seek` and `poll_complete`. All the waiting is in the
// first of those, so that there is no point at which it could be cancelled having moved.
impl tokio::io::AsyncSeek for File {
    fn start_seek(mut self: Pin<&mut Self>, to: io::SeekFrom) -> io::Result<()> {
        self.started_seek = Some((to, self.try_seek(to)?));
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let result = match self
            .started_seek
            .unwrap_or((io::SeekFrom::Current(0), None))
        {
            (_, Some(position)) => Ok(position),
            (to, None) => ready!(futures_io::AsyncSeek::poll_seek(self.as_mut(), cx, to)),
        };
        self.started_seek = None;
        Poll::Ready(result)
    }
}

impl tokio::io::AsyncBufRead for Stdin {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        futures_io::AsyncBufRead::poll_fill_buf(self, cx)
    }

    fn consume(self: Pin<&mut Self>, amount: usize) {
        futures_io::AsyncBufRead::consume(self, amount);
    }
}
