//! What only the loop calls. Not a public API: `microtick` pins this crate's exact version.

use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::poller::Poller;
use crate::reactor::{self, Reactor};
pub use crate::reactor::{Addresses, Hooks, Lookup, PendingLookup, SourceKey};

/// Lets this thread make sources.
pub fn start(hooks: Hooks) {
    reactor::with(|reactor| reactor.replace_hooks(|_| Some(hooks)));
}

/// Undoes [`start`]. Call [`drain`] first.
pub fn stop() {
    reactor::with(|reactor| reactor.replace_hooks(|_| None));
}

/// Sets or clears hooks.
pub fn change_hooks(change: impl FnOnce(&mut Hooks)) {
    reactor::with(|reactor| {
        reactor.replace_hooks(|mut hooks| {
            change(hooks.as_mut()?);
            hooks
        });
    });
}

/// Forgets every source and closes the poller. Wake the result, so that the next loop polls them.
pub fn drain() -> Vec<Waker> {
    reactor::with(Reactor::drain)
}

/// Whether the poller has any source to report on.
#[inline]
pub fn any_watched() -> bool {
    reactor::with(|reactor| reactor.any_watched())
}

/// Has [`any_watched`] hold even with no source, for a loop that has other events to look for.
pub fn set_always_watched(is_always_watched: bool) {
    reactor::with(|reactor| reactor.set_always_watched(is_always_watched));
}

/// How many sources are open.
pub fn count() -> usize {
    reactor::with(|reactor| reactor.count())
}

/// Waits for I/O, and calls `ready` with each source that now needs a macrotask. It may return with
/// none before `timeout` has passed.
///
/// `ready` must not call into this crate.
#[inline]
pub fn wait(timeout: Option<Duration>, ready: impl FnMut(SourceKey)) -> io::Result<()> {
    reactor::with(|reactor| reactor.wait(timeout, ready))
}

/// Whether a source is still open.
#[inline]
pub fn is_live(key: SourceKey) -> bool {
    reactor::with(|reactor| reactor.contains(key))
}

/// Whether anything waits on a source.
pub fn has_waiters(key: SourceKey) -> bool {
    reactor::with(|reactor| reactor.has_waiters(key))
}

/// The number of an open source's descriptor.
pub fn descriptor(key: SourceKey) -> Option<u64> {
    reactor::with(|reactor| Some(reactor.descriptor(key)?.number()))
}

/// Runs a source's macrotask: gives `wake` the first waiters of its ready directions. If others are
/// left over, it may queue another through [`Hooks::queue`].
#[inline]
pub fn fire(key: SourceKey, mut wake: impl FnMut(Waker)) {
    match reactor::with(|reactor| reactor.fire_alone(key)) {
        Some(Some(waker)) => wake(waker),
        Some(None) => {}
        None => fire_in_general(key, &mut wake),
    }
}

fn fire_in_general(key: SourceKey, mut wake: &mut dyn FnMut(Waker)) {
    let ([readers, writers], needs_macrotask) = reactor::with(|reactor| reactor.fire(key));
    if needs_macrotask {
        reactor::queue_macrotask(key);
    }
    readers.for_each(&mut wake);
    writers.for_each(wake);
}

/// Puts a descriptor under the loop with no check and no change of mode, and so no system call.
#[cfg(unix)]
pub fn watch_as_is<T: std::os::fd::AsFd>(io: T) -> io::Result<crate::Async<T>> {
    crate::Async::from_nonblocking(io)
}

/// The loop's poller, for other threads.
#[derive(Clone, Debug)]
pub struct SharedPoller(Arc<Poller>);

impl SharedPoller {
    /// This thread's poller, made now if there is none yet.
    #[inline]
    pub fn current() -> io::Result<Self> {
        reactor::with(|reactor| reactor.poller().cloned().map(Self))
    }

    /// Ends the current wait, or else the next one.
    pub fn notify(&self) {
        self.0.notify().expect("the poller could not be notified");
    }

    /// A duplicate of its descriptor, which is readable while a wait would end at once.
    #[cfg(unix)]
    pub fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        self.0.descriptor()
    }

    /// Has [`Self::descriptor`] become readable after `timeout`, in place of any earlier alarm.
    #[cfg(unix)]
    pub fn set_alarm(&self, timeout: Option<Duration>) {
        (self.0.set_alarm(timeout)).expect("the poller's alarm could not be set");
    }

    /// Waits until a source is ready, and says whether one is. It stays ready for [`wait`], which
    /// must not be called meanwhile.
    pub fn wait_for_any(&self, timeout: Option<Duration>) -> io::Result<bool> {
        self.0.wait_for_any(timeout)
    }
}
