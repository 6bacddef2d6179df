//! Threads and the poller, as the operating system gives them.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

pub(crate) use microtick_io::driver as io;

pub(crate) use super::exit::{ExitReport, end_loop_at_exit, exit, fail_at_exit};
pub(crate) use super::fork::FreshAfterFork;
pub(crate) use super::output::print_line;
pub(crate) use super::pool::run_blocking;
pub(crate) use super::unmodelled::*;

/// Puts the thread that made it to sleep, with no poller.
pub(crate) struct Parker(Thread);

impl Parker {
    pub(crate) fn unparker() -> Waker {
        Arc::new(Self(thread::current())).into()
    }

    /// It may end sooner than asked.
    pub(crate) fn park(timeout: Option<Duration>) {
        match timeout {
            Some(timeout) => thread::park_timeout(timeout),
            None => thread::park(),
        }
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
