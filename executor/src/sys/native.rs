//! Threads, locks and the poller, as the operating system gives them.

pub(crate) use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::{Arc, RwLock};
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::Duration;

pub(crate) use microtick_common::per_thread;
pub(crate) use microtick_io::driver as io;

use crate::host::Helper;
use crate::remote::{LoopInbox, Registry};

/// Whether the loop runs inside a loom model.
pub(crate) const IN_MODEL: bool = false;

static REGISTRY: RwLock<Registry> = RwLock::new(Registry::new());

pub(crate) fn read_registry<R>(f: impl FnOnce(&Registry) -> R) -> R {
    f(&REGISTRY.read().expect("no user code runs under the lock"))
}

pub(crate) fn write_registry<R>(f: impl FnOnce(&mut Registry) -> R) -> R {
    f(&mut REGISTRY.write().expect("no user code runs under the lock"))
}

pub(crate) fn run_blocking(job: impl FnOnce() + Send + 'static) {
    blocking::unblock(job).detach();
}

/// How another thread gets a sleeping loop's attention.
pub(crate) enum Alarm {
    Parked(Thread),
    Polling(io::SharedPoller),
    Hosted(Arc<Helper>),
}

impl Alarm {
    pub(crate) fn ring(self) {
        match self {
            Self::Parked(thread) => thread.unpark(),
            Self::Polling(poller) => poller.notify(),
            Self::Hosted(helper) => helper.nudge(),
        }
    }
}

/// Sleeps in the kernel until there is mail or I/O, or `timeout` has passed. It may end sooner.
pub(crate) fn sleep(inbox: &LoopInbox, timeout: Option<Duration>, poll: impl FnOnce()) {
    // Parking is the cheapest wait, but the poller's timer is the more punctual. A process that is
    // out of descriptors cannot have a poller, and must still be able to sleep.
    let wants_poller = io::any_watched() || timeout.is_some();
    match wants_poller.then(io::SharedPoller::current) {
        Some(Ok(poller)) => inbox.sleep(Alarm::Polling(poller), poll),
        _ => inbox.sleep(Alarm::Parked(thread::current()), || match timeout {
            Some(timeout) => thread::park_timeout(timeout),
            None => thread::park(),
        }),
    }
}

/// Where the loop tells loom what it is doing. `modelled/hooks.rs` says what each is for.
pub(crate) mod hooks {
    pub(crate) use std::panic::catch_unwind;

    use crate::task::Word;

    #[inline(always)]
    pub(crate) fn loop_started() {}

    #[inline(always)]
    pub(crate) fn interleave() {}

    #[inline(always)]
    pub(crate) fn synchronize() {}

    #[inline(always)]
    pub(crate) fn before_clock_jump() {}

    #[inline(always)]
    pub(crate) fn must_ignore_wake(_: Word) -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn must_leak_tasks() -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn must_leak_root() -> bool {
        false
    }
}
