//! What only the loop calls. Not a public API: `microtick` pins this crate's exact version.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::direction::Direction;
use crate::poller::Poller;
pub use crate::reactor::SourceKey;
use crate::reactor::{self, Reactor};

/// The outcome of looking up a name.
pub type Addresses = io::Result<Vec<SocketAddr>>;
/// A look-up that blocks its thread.
pub type Lookup = Box<dyn FnOnce() -> Addresses + Send>;
/// A look-up under way on another thread.
pub type PendingLookup = Pin<Box<dyn Future<Output = Addresses>>>;

/// What sources ask of the loop. Each method is called with nothing borrowed.
pub trait Scheduler {
    /// Queues a source's macrotask now, without waiting for the poller.
    fn queue(&self, source: SourceKey);
    /// Runs a look-up as a blocking job.
    fn look_up(&self, lookup: Lookup) -> PendingLookup;
    /// A number for the task that is being polled, which no other task has.
    fn running_task(&self) -> Option<u64>;
    /// Called for each event while a [seam](microtick_common::seams) is active.
    fn notice(&self, event: Event);
}

/// Something that has happened to a source.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// An operation has begun to wait on the source.
    Awaited(SourceKey),
    /// The source has been dropped.
    Closed(SourceKey),
}

/// Lets this thread make sources.
pub fn start(scheduler: &'static dyn Scheduler) {
    reactor::with(|reactor| reactor.scheduler = Some(scheduler));
}

/// Undoes [`start`]. Call [`drain`] first.
pub fn stop() {
    reactor::with(|reactor| reactor.scheduler = None);
}

/// Forgets every source and closes the poller. Wake the result, so that the next loop polls them.
pub fn drain() -> Vec<Waker> {
    let mut wakers = Vec::new();
    for mut source in reactor::with(Reactor::drain) {
        for direction in Direction::BOTH {
            wakers.extend(source[direction].waiters.queue.take_all());
        }
    }
    wakers
}

/// Whether the poller has any source to report on.
#[inline]
pub fn any_watched() -> bool {
    reactor::watched(|watched| watched.count.get() > 0 || watched.has_other_events.get())
}

/// Has [`any_watched`] hold even with no source, for a loop that has other events to look for.
pub fn set_always_watched(is_always_watched: bool) {
    reactor::watched(|watched| watched.has_other_events.set(is_always_watched));
}

/// How many sources are open.
pub fn count() -> usize {
    reactor::with(|reactor| reactor.sources.len())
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
    reactor::with(|reactor| reactor.sources.contains(key.0))
}

/// Whether anything waits on a source.
pub fn has_waiters(key: SourceKey) -> bool {
    reactor::source(key).is_some_and(|source| source.borrow().has_waiters())
}

/// The number of an open source's descriptor.
pub fn descriptor(key: SourceKey) -> Option<u64> {
    Some(reactor::source(key)?.borrow().descriptor?.number())
}

/// Runs a source's macrotask: gives `wake` the first waiters of its ready directions. If others are
/// left over, it may queue another through [`Scheduler::queue`].
#[inline]
pub fn fire(key: SourceKey, mut wake: impl FnMut(Waker)) {
    let Some(source) = reactor::source(key) else {
        return;
    };
    let (counts, needs_macrotask) = source.borrow_mut().fire();
    if needs_macrotask {
        reactor::tell(|scheduler| scheduler.queue(key));
    }
    for direction in Direction::BOTH {
        for _ in 0..counts[direction as usize] {
            // A waker may use the source, so each is taken under a borrow of its own.
            let next = source.borrow_mut()[direction].waiters.queue.pop();
            if let Some(waker) = next {
                wake(waker);
            }
        }
    }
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
        let result = self.0.set_alarm(timeout);
        result.expect("the poller's alarm could not be set");
    }

    /// Waits until a source is ready, and says whether one is. It stays ready for [`wait`], which
    /// must not be called meanwhile.
    pub fn wait_for_any(&self, timeout: Option<Duration>) -> io::Result<bool> {
        self.0.wait_for_any(timeout)
    }
}
