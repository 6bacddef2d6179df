//! Finding the threads of tokio's pool that only wait for standard input.
//!
//! A read of `tokio::io::stdin()` is a blocking job, which nothing can cancel. It holds std's lock on
//! the input, so any further read waits for that lock.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

/// Where the system does not tell what a thread waits for, a lock that stays taken for this long does.
const LONG_READ: Duration = Duration::from_secs(1);

#[cfg(any(target_os = "linux", target_os = "android"))]
const READ_OF_STDIN: Option<Call> = Some((libc::SYS_read as u64, 0));
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const READ_OF_STDIN: Option<Call> = None;

/// A system call's number and first argument.
type Call = (u64, u64);

/// The file in which Linux tells of a thread's system call.
#[derive(Default)]
pub(super) struct CallFile(Option<PathBuf>);

impl CallFile {
    pub(super) fn of_this_thread() -> Self {
        let directory = READ_OF_STDIN.and_then(|_| fs::read_link("/proc/thread-self").ok());
        Self(directory.map(|it| Path::new("/proc").join(it).join("syscall")))
    }

    /// The call in which the thread sleeps, if any. The outer `None` is for a system that does not tell.
    fn read(&self) -> Option<Option<Call>> {
        let text = fs::read_to_string(self.0.as_ref()?).ok()?;
        let mut words = text.split_whitespace();
        let number = words.next().and_then(|it| it.parse().ok());
        let argument = words.next().and_then(|it| it.strip_prefix("0x"));
        Some(number.zip(argument.and_then(|it| u64::from_str_radix(it, 16).ok())))
    }
}

/// A thread that asks for std's lock, and ends once it has had it.
pub(super) struct LockWaiter {
    thread: thread::JoinHandle<()>,
    call: CallFile,
    since: Instant,
}

impl LockWaiter {
    pub(super) fn start() -> Option<Self> {
        let (sender, receiver) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            _ = sender.send(CallFile::of_this_thread());
            drop(io::stdin().lock());
        });
        Some(Self {
            thread: thread.ok()?,
            call: receiver.recv_timeout(LONG_READ).ok()?,
            since: Instant::now(),
        })
    }

    pub(super) fn is_waiting(&self) -> bool {
        !self.thread.is_finished()
    }

    /// Whether the thread of `call` waits for standard input too. It `is_last` of those with a job.
    pub(super) fn waits_with(&self, call: &CallFile, is_last: bool) -> bool {
        match call.read() {
            Some(None) => false,
            Some(call) => call == READ_OF_STDIN || Some(call) == self.call.read(),
            None => is_last && self.since.elapsed() >= LONG_READ,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_calls_are_unknown_only_the_last_job_is_taken_for_a_long_read() {
        let _reading = io::stdin().lock();
        let (mut waiter, unknown) = (LockWaiter::start().unwrap(), CallFile::default());
        waiter.since += 1000 * LONG_READ;
        assert!(waiter.is_waiting() && !waiter.waits_with(&unknown, true));
        waiter.since -= 1001 * LONG_READ;
        assert!(waiter.waits_with(&unknown, true) && !waiter.waits_with(&unknown, false));
    }
}
