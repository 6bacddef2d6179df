//! tokio's I/O traits on files, pipes and the standard streams. Those of sockets are in `microtick-io`.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use microtick_io::{impl_tokio_read, impl_tokio_write};

use crate::system::fs::File;
use crate::system::io::{Stderr, Stdin, Stdout};
use crate::system::process::{ChildStderr, ChildStdin, ChildStdout};

impl_tokio_read!(File, ChildStdout, ChildStderr, Stdin);
impl_tokio_write!(File, ChildStdin, Stdout, Stderr);

impl tokio::io::AsyncBufRead for Stdin {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        futures_io::AsyncBufRead::poll_fill_buf(self, cx)
    }

    fn consume(self: Pin<&mut Self>, amount: usize) {
        futures_io::AsyncBufRead::consume(self, amount);
    }
}
