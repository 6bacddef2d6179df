//! What only the loop calls. Not a public API: `microtick` pins this crate's exact version.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::reactor;
pub use crate::reactor::SourceKey;

/// The outcome of looking up a name.
pub type Addresses = io::Result<Vec<SocketAddr>>;
/// A look-up that blocks its thread.
pub type Lookup = Box<dyn FnOnce() -> Addresses + Send>;
/// A look-up under way on another thread.
pub type PendingLookup = Pin<Box<dyn Future<Output = Addresses>>>;

/// What sources ask of the loop. Each is called with nothing borrowed.
#[derive(Clone, Copy, Debug)]
pub struct Hooks {
    /// Queues a source's macrotask now, without waiting for the poller.
    pub queue: fn(SourceKey),
    /// Called before a source is watched, if none is.
    pub before_first_watch: fn(),
    /// Runs a look-up as a blocking job.
    pub look_up: fn(Lookup) -> PendingLookup,
    /// Called when an operation starts to wait on a source.
    pub on_wait: Option<fn(SourceKey)>,
    /// Called when a source is dropped.
    pub on_close: Option<fn(SourceKey)>,
}

/// Lets this thread make sources.
pub fn start(hooks: Hooks) {
    reactor::with(|reactor| reactor.hooks = Some(hooks));
}

/// Undoes [`start`]. Call [`drain`] first.
pub fn stop() {
    reactor::with(|reactor| reactor.hooks = None);
}

/// Sets or clears hooks.
pub fn change_hooks(change: impl FnOnce(&mut Hooks)) {
    reactor::with(|reactor| reactor.hooks.as_mut().map(change));
}

/// Forgets every source and closes the poller. Wake the result, so that the next loop polls them.
pub fn drain() -> Vec<Waker> {
    reactor::with(reactor::Reactor::drain)
}

/// Gives every direction a new allowance of operations.
#[inline]
pub fn begin_turn() {
    reactor::with(|reactor| reactor.turn += 1);
}

/// Whether the poller has any source to report on.
#[inline]
pub fn any_watched() -> bool {
    reactor::with(|reactor| reactor.watched > 0)
}

/// How many sources are open.
pub fn count() -> usize {
    reactor::with(|reactor| reactor.sources.len())
}

/// Waits for I/O, and calls `ready` with each source that now needs a macrotask.
///
/// `ready` must not call into this crate.
pub fn wait(timeout: Option<Duration>, ready: impl FnMut(SourceKey)) -> io::Result<()> {
    reactor::with(|reactor| reactor.wait(timeout, ready))
}

/// Whether a source is still open.
#[inline]
pub fn is_live(key: SourceKey) -> bool {
    reactor::with(|reactor| reactor.get_mut(key).is_some())
}

/// Whether anything waits on a source.
pub fn has_waiters(key: SourceKey) -> bool {
    reactor::with(|reactor| {
        let mut directions = (reactor.get_mut(key).into_iter()).flat_map(|s| &s.directions);
        directions.any(|readiness| !readiness.waiters.is_empty())
    })
}

/// The number of an open source's descriptor.
pub fn descriptor(key: SourceKey) -> Option<u64> {
    reactor::with(|reactor| Some(reactor.get_mut(key)?.descriptor?.number()))
}

/// Runs a source's macrotask: gives `wake` each waiter of its ready directions.
#[inline]
pub fn fire(key: SourceKey, wake: impl FnMut(Waker)) {
    let mut woken = reactor::with(|reactor| {
        let mut woken = std::mem::take(&mut reactor.woken);
        for readiness in (reactor.get_mut(key).into_iter()).flat_map(|s| &mut s.directions) {
            if std::mem::take(&mut readiness.queued) {
                readiness.found_empty = false;
                readiness.events += 1;
                readiness.waiters.drain_into(&mut woken);
            }
        }
        woken
    });
    woken.drain(..).for_each(wake);
    reactor::with(|reactor| reactor.woken = woken);
}

/// The loop's poller, for other threads.
#[derive(Clone, Debug)]
pub struct SharedPoller(Arc<polling::Poller>);

impl SharedPoller {
    /// This thread's poller, made now if there is none yet.
    pub fn current() -> io::Result<Self> {
        reactor::with(|reactor| reactor.poller().cloned().map(Self))
    }

    /// Ends the current wait, or else the next one.
    pub fn notify(&self) {
        self.0.notify().expect("the poller could not be notified");
    }

    /// Waits until a source is ready, and says whether one is. It stays ready for [`wait`].
    pub fn wait_for_any(&self, timeout: Option<Duration>) -> io::Result<bool> {
        // One source, and the poller's own timer and notifier, which it does not count.
        let room = std::num::NonZeroUsize::MIN.saturating_add(2);
        let mut events = polling::Events::with_capacity(room);
        Ok(self.0.wait(&mut events, timeout)? > 0)
    }
}
