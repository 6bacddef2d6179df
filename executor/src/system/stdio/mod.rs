//! The standard streams.
//!
//! They cannot be sources. A redirected file has no readiness, and non-blocking mode would be
//! shared with `println!` and with the shell. So the pool's threads make ordinary blocking calls
//! through std's handles, and each stream has one buffer for the whole process.

mod destination;
mod input;
mod output;
mod stdin;
mod stdout;

use std::io;

pub use stdin::{Lines, Stdin, stdin};
pub use stdout::{Stderr, Stdout, stderr, stdout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stream {
    Out,
    Err,
    In,
}

/// Repeats `call` until it gives anything but `Interrupted` or `WouldBlock`. It blocks, even where
/// another process has left the stream non-blocking.
fn retry<T>(stream: Stream, mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => wait_until_ready(stream)?,
            result => return result,
        }
    }
}

#[cfg(unix)]
fn wait_until_ready(stream: Stream) -> io::Result<()> {
    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::io::retry_on_intr;

    let mut watched = [match stream {
        Stream::In => PollFd::from_borrowed_fd(rustix::stdio::stdin(), PollFlags::IN),
        Stream::Out => PollFd::from_borrowed_fd(rustix::stdio::stdout(), PollFlags::OUT),
        Stream::Err => PollFd::from_borrowed_fd(rustix::stdio::stderr(), PollFlags::OUT),
    }];
    retry_on_intr(|| poll(&mut watched, None))?;
    Ok(())
}

#[cfg(not(unix))]
fn wait_until_ready(_: Stream) -> io::Result<()> {
    Err(io::Error::other(
        "the standard stream is non-blocking, and cannot be waited for",
    ))
}
