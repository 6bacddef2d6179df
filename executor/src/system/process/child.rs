//! A child process.

use std::future::poll_fn;
use std::pin::Pin;
use std::process::{ExitStatus, Output};
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use futures_io::AsyncRead;

use super::running::Running;
use super::{ChildStderr, ChildStdin, ChildStdout};

/// What a pipe holds, on Linux.
const READ_SIZE: usize = 64 << 10;

/// A child process, from [`Command::spawn`](super::Command::spawn). See [`std::process::Child`].
///
/// Dropping it lets the child run on, unless [`kill_on_drop`](super::Command::kill_on_drop) was
/// set. Either way the child is reaped when it exits, even if the loop has gone by then, and does
/// not keep `run` from returning.
pub struct Child {
    /// The child's standard input, if that was [`piped`](super::Stdio::piped).
    pub stdin: Option<ChildStdin>,
    /// The child's standard output, if that was piped.
    pub stdout: Option<ChildStdout>,
    /// The child's standard error, if that was piped.
    pub stderr: Option<ChildStderr>,
    running: Running,
}

impl Child {
    pub(super) fn new(mut running: Running) -> io::Result<Self> {
        let std = running.std();
        Ok(Self {
            stdin: std.stdin.take().map(ChildStdin::from_std).transpose()?,
            stdout: std.stdout.take().map(ChildStdout::from_std).transpose()?,
            stderr: std.stderr.take().map(ChildStderr::from_std).transpose()?,
            running,
        })
    }

    /// The child's process id. Once it has been waited for, another process may get the same.
    pub fn id(&self) -> u32 {
        self.running.id()
    }

    /// Forces the child to exit, unless it has. That takes a moment: to see it gone, `wait`.
    ///
    /// The child's own children are not killed.
    pub fn kill(&mut self) -> io::Result<()> {
        self.running.std().kill()
    }

    /// The child's status, if it has exited.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.running.try_wait()
    }

    /// Closes the child's input, unless that was taken, and waits for the child to exit.
    ///
    /// It always takes a macrotask. It can be cancelled, and can be called again.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.stdin = None;
        self.running.wait().await
    }

    /// Closes the child's input, reads both its outputs to their ends, and waits for it to exit.
    ///
    /// An output that was not piped, or was taken, is empty.
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        self.stdin = None;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        // Both at once, because the child may be stuck on either.
        poll_fn(|cx| {
            let mut buffer = [0; READ_SIZE];
            let out = poll_to_end(&mut self.stdout, cx, &mut buffer, &mut stdout)?;
            let err = poll_to_end(&mut self.stderr, cx, &mut buffer, &mut stderr)?;
            ready!(out);
            err.map(io::Result::Ok)
        })
        .await?;
        Ok(Output {
            status: self.wait().await?,
            stdout,
            stderr,
        })
    }
}

/// Appends what `pipe` gives to `all`, and closes it at its end.
fn poll_to_end(
    pipe: &mut Option<impl AsyncRead + Unpin>,
    cx: &mut Context<'_>,
    buffer: &mut [u8],
    all: &mut Vec<u8>,
) -> Poll<io::Result<()>> {
    while let Some(open) = pipe {
        match ready!(Pin::new(open).poll_read(cx, buffer))? {
            0 => *pipe = None,
            count => all.extend_from_slice(&buffer[..count]),
        }
    }
    Poll::Ready(Ok(()))
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child")
            .field("id", &self.id())
            .field("stdin", &self.stdin)
            .field("stdout", &self.stdout)
            .field("stderr", &self.stderr)
            .finish()
    }
}
