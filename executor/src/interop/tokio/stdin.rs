//! Finding the threads of tokio's pool that only wait for standard input.
//!
//! A read of `tokio::io::stdin()` is a blocking job, which nothing can cancel. It holds std's lock on
//! the input, so any further read waits for that lock. Only Linux tells what a thread waits for, and a
//! guess could cut off a real job, so elsewhere none is found.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io, thread};

/// A thread cannot start while some destructors run.
const LONGEST_START: Duration = Duration::from_secs(1);

#[cfg(any(target_os = "linux", target_os = "android"))]
const READ_OF_STDIN: Option<Call> = Some((libc::SYS_read as u64, 0));
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const READ_OF_STDIN: Option<Call> = None;

/// A system call's number and first argument.
type Call = (u64, u64);

/// The file in which Linux tells of a thread's system call.
pub(super) struct CallFile(Option<PathBuf>);

impl CallFile {
    pub(super) fn of_this_thread() -> Self {
        let directory = READ_OF_STDIN.and_then(|_| fs::read_link("/proc/thread-self").ok());
        Self(directory.map(|it| Path::new("/proc").join(it).join("syscall")))
    }

    /// The call in which the thread sleeps, if any.
    fn read(&self) -> Option<Call> {
        let text = fs::read_to_string(self.0.as_ref()?).ok()?;
        let mut words = text.split_whitespace();
        let number = words.next().and_then(|it| it.parse().ok());
        let argument = words.next().and_then(|it| it.strip_prefix("0x"));
        number.zip(argument.and_then(|it| u64::from_str_radix(it, 16).ok()))
    }
}

/// A thread that asks for std's lock, and ends once it has had it.
pub(super) struct LockWaiter {
    thread: thread::JoinHandle<()>,
    call: CallFile,
}

impl LockWaiter {
    pub(super) fn start() -> Option<Self> {
        READ_OF_STDIN?;
        let (sender, receiver) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            _ = sender.send(CallFile::of_this_thread());
            drop(io::stdin().lock());
        });
        Some(Self {
            thread: thread.ok()?,
            call: receiver.recv_timeout(LONGEST_START).ok()?,
        })
    }

    pub(super) fn is_waiting(&self) -> bool {
        !self.thread.is_finished()
    }

    /// Whether the thread of `call` waits for standard input too.
    pub(super) fn waits_with(&self, call: &CallFile) -> bool {
        let call = call.read();
        call.is_some() && (call == READ_OF_STDIN || call == self.call.read())
    }
}
