//! A child process.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, Write};
use std::pin::{Pin, pin};
use std::process::{ExitStatus, Output};
use std::task::{Context, Poll};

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
    /// The child's own children are not killed, unless `Command::kill_process_group` was set.
    pub fn kill(&mut self) -> io::Result<()> {
        self.running.kill()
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
        let (mut out, mut err) = (self.stdout.take(), self.stderr.take());
        poll_fn(|cx| poll_copy_both(cx, (&mut out, &mut stdout), (&mut err, &mut stderr))).await?;
        Ok(Output {
            status: self.wait().await?,
            stdout,
            stderr,
        })
    }

    /// As `wait`, while it keeps room in the pipes. It does not wait for their ends, which the
    /// child's own children may hold.
    pub(super) async fn wait_discarding_output(mut self) -> io::Result<ExitStatus> {
        let (mut out, mut err) = (self.stdout.take(), self.stderr.take());
        let mut wait = pin!(self.wait());
        poll_fn(|cx| {
            let status = wait.as_mut().poll(cx);
            if status.is_pending() && (out.is_some() || err.is_some()) {
                _ = poll_copy_both(cx, (&mut out, io::sink()), (&mut err, io::sink()))?;
            }
            status
        })
        .await
    }
}

/// Copies both outputs to their ends. They take turns, because the child may be stuck on one while
/// the other is never empty.
fn poll_copy_both(
    cx: &mut Context<'_>,
    (stdout, mut stdout_to): (&mut Option<ChildStdout>, impl Write),
    (stderr, mut stderr_to): (&mut Option<ChildStderr>, impl Write),
) -> Poll<io::Result<()>> {
    let mut buffer = [0; READ_SIZE];
    while copy_once(cx, stdout, &mut buffer, &mut stdout_to)?
        | copy_once(cx, stderr, &mut buffer, &mut stderr_to)?
    {}
    if stdout.is_some() || stderr.is_some() {
        return Poll::Pending;
    }
    Poll::Ready(Ok(()))
}

/// Copies what one read gives, and says whether there may be more now. It closes `pipe` at its end.
fn copy_once(
    cx: &mut Context<'_>,
    pipe: &mut Option<impl AsyncRead + Unpin>,
    buffer: &mut [u8],
    to: &mut impl Write,
) -> io::Result<bool> {
    let Some(open) = pipe else { return Ok(false) };
    match Pin::new(open).poll_read(cx, buffer)? {
        Poll::Ready(0) => *pipe = None,
        Poll::Ready(count) => return to.write_all(&buffer[..count]).map(|()| true),
        Poll::Pending => {}
    }
    Ok(false)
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
