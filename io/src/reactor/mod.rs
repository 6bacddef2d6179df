//! The sources of this thread's loop, and the poller that watches them.

mod source_state;

use std::cell::RefCell;
use std::io;
use std::mem::{self, ManuallyDrop};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use microtick_common::{Key, Slab, budget, per_thread};

use crate::direction::{Cause, Direction, DirectionState, Kind, Obstacle, Outcome};
use crate::poller::{Descriptor, Events, Poller};
use crate::waiters::{WaiterId, Wakers};
use source_state::{Registry, SourceState};

per_thread! {
    static REACTOR: ManuallyDrop<RefCell<Reactor>> = ManuallyDrop::new(RefCell::new(Reactor::new()));
}

/// Borrows the reactor. `f` must not call, clone or drop a waker, nor call a hook but
/// [`Hooks::has_ended`].
#[inline(always)]
pub(crate) fn with<R>(f: impl FnOnce(&mut Reactor) -> R) -> R {
    REACTOR.with(|reactor| f(&mut reactor.borrow_mut()))
}

/// Names one source. A stale key matches nothing, in this loop or a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceKey(Key);

/// The outcome of looking up a name.
pub type Addresses = io::Result<Vec<SocketAddr>>;
/// A look-up that blocks its thread.
pub type Lookup = Box<dyn FnOnce() -> Addresses + Send>;
/// A look-up under way on another thread.
pub type PendingLookup = Pin<Box<dyn Future<Output = Addresses>>>;

/// What sources ask of the loop. Each but `has_ended` is called with nothing borrowed.
#[derive(Clone, Copy, Debug)]
pub struct Hooks {
    /// Queues a source's macrotask now, without waiting for the poller.
    pub queue: fn(SourceKey),
    /// Called before a source is watched, if none is.
    pub before_first_watch: fn(),
    /// Runs a look-up as a blocking job.
    pub look_up: fn(Lookup) -> PendingLookup,
    /// Whether a waker with these addresses is that of a task that has ended. It must not use a
    /// source.
    pub has_ended: fn(data: usize, vtable: usize) -> bool,
    /// Called when an operation starts to wait on a source.
    pub on_wait: Option<fn(SourceKey)>,
    /// Called when a source is dropped.
    pub on_close: Option<fn(SourceKey)>,
}

/// What is left to do for a new waiter, once the reactor is no longer borrowed.
pub(crate) struct Waiting {
    pub(crate) on_wait: Option<fn(SourceKey)>,
    pub(crate) needs_macrotask: bool,
    pub(crate) swept: Wakers,
}

pub(crate) struct Reactor {
    /// `None` while the thread has no loop.
    hooks: Option<Hooks>,
    looks: u64,
    sources: Slab<SourceState>,
    poller: Option<Arc<Poller>>,
    /// How many sources the poller has, and one more if `is_always_watched`.
    watched: usize,
    is_always_watched: bool,
    /// Room for the events of that many sources.
    events: Option<(usize, Events)>,
}

impl Reactor {
    const fn new() -> Self {
        Self {
            hooks: None,
            looks: 0,
            sources: Slab::new(),
            poller: None,
            watched: 0,
            is_always_watched: false,
            events: None,
        }
    }

    pub(crate) fn hooks(&self) -> io::Result<Hooks> {
        #[cfg(loom)]
        return self.hooks.ok_or_else(crate::poller::unsupported);
        #[cfg(not(loom))]
        self.hooks.ok_or_else(|| {
            io::Error::other(
                "I/O needs an event loop, and this thread has none: do it inside \
                 `microtick::block_on` or a GUI app's event handler, or create an `EventLoop` first",
            )
        })
    }

    pub(crate) fn replace_hooks(&mut self, new: impl FnOnce(Option<Hooks>) -> Option<Hooks>) {
        self.hooks = new(self.hooks);
    }

    #[inline]
    pub(crate) fn any_watched(&self) -> bool {
        self.watched > 0
    }

    pub(crate) fn set_always_watched(&mut self, is_always_watched: bool) {
        let was_always_watched = mem::replace(&mut self.is_always_watched, is_always_watched);
        self.watched += usize::from(is_always_watched);
        self.watched -= usize::from(was_always_watched);
    }

    pub(crate) fn count(&self) -> usize {
        self.sources.len()
    }

    #[inline]
    pub(crate) fn contains(&self, key: SourceKey) -> bool {
        self.sources.contains(key.0)
    }

    pub(crate) fn has_waiters(&self, key: SourceKey) -> bool {
        (self.sources.get(key.0)).is_some_and(SourceState::has_waiters)
    }

    pub(crate) fn descriptor(&self, key: SourceKey) -> Option<Descriptor> {
        self.sources.get(key.0)?.descriptor()
    }

    /// One direction of a source.
    #[inline(always)]
    pub(crate) fn direction(
        &mut self,
        key: SourceKey,
        direction: Direction,
    ) -> Option<&mut DirectionState> {
        Some(self.sources.get_mut(key.0)?.direction(direction))
    }

    /// The poller, made on first use.
    pub(crate) fn poller(&mut self) -> io::Result<&Arc<Poller>> {
        match &mut self.poller {
            Some(poller) => Ok(poller),
            none => Ok(none.insert(Arc::new(Poller::new()?))),
        }
    }

    /// A source, with what it needs to change its registration unless there is no poller.
    #[inline]
    fn source(&mut self, key: SourceKey) -> Option<(&mut SourceState, Option<Registry<'_>>)> {
        let watched = &mut self.watched;
        let registry = (self.poller.as_deref()).map(|poller| Registry { poller, watched });
        Some((self.sources.get_mut(key.0)?, registry))
    }

    pub(crate) fn insert(&mut self, descriptor: Option<Descriptor>) -> io::Result<SourceKey> {
        self.hooks()?;
        #[cfg(feature = "sim")]
        descriptor.map_or(Ok(()), Descriptor::check_network)?;
        if descriptor.is_some() {
            // Made now: a server that runs out of descriptors later must still be able to wait.
            self.poller()?;
        }
        Ok(SourceKey(self.sources.insert(SourceState::new(descriptor))))
    }

    /// Returns the source's wakers, so that they are dropped outside the borrow.
    pub(crate) fn remove(&mut self, key: SourceKey) -> Option<[Wakers; 2]> {
        self.unwatch(key);
        Some(self.sources.remove(key.0)?.into_wakers())
    }

    /// Asks whether the poller accepts a new source, without leaving it there.
    pub(crate) fn probe(&mut self, key: SourceKey) -> io::Result<()> {
        self.watch(key, Direction::Read)?;
        self.unwatch(key);
        Ok(())
    }

    #[cold]
    fn watch(&mut self, key: SourceKey, direction: Direction) -> io::Result<()> {
        match self.source(key) {
            Some((source, Some(mut registry))) => {
                source.watch(&mut registry, key.0.index(), direction)
            }
            _ => Ok(()),
        }
    }

    fn unwatch(&mut self, key: SourceKey) {
        if let Some((source, Some(mut registry))) = self.source(key) {
            source.unwatch(&mut registry);
        }
    }

    /// See [`DirectionState::finish`].
    #[inline(always)]
    pub(crate) fn finish(
        &mut self,
        key: SourceKey,
        (kind, direction): (Kind, Direction),
        outcome: Outcome,
        waiter: Option<WaiterId>,
    ) {
        let Some(source) = self.sources.get_mut(key.0) else {
            return;
        };
        (source.direction(direction)).finish((kind, direction), outcome, waiter);
        if outcome != Outcome::WouldBlock
            && source.is_edge_triggered()
            && source.direction(direction).has_waiters()
        {
            // The others may get no further edge. Should this fail, the outcome still counts.
            _ = self.watch(key, direction);
        }
    }

    /// As [`Self::add_waiter`], in the usual case that leaves nothing more to do: the direction is
    /// watched, and nobody else waits or wants to know. Otherwise it returns `false`.
    #[inline(always)]
    pub(crate) fn add_sole_waiter(
        &mut self,
        key: SourceKey,
        direction: Direction,
        id: WaiterId,
        waker: &mut Option<Waker>,
    ) -> bool {
        (self.hooks.as_ref()).is_some_and(|hooks| hooks.on_wait.is_none())
            && self.sources.get_mut(key.0).is_some_and(|source| {
                source.is_watched(direction) && source.direction(direction).wait_alone(id, waker)
            })
    }

    /// Adds a waiter to a live source, and swaps `waker` for the one that it replaces.
    pub(crate) fn add_waiter(
        &mut self,
        key: SourceKey,
        direction: Direction,
        obstacle: Obstacle,
        id: WaiterId,
        waker: &mut Option<Waker>,
    ) -> io::Result<Waiting> {
        let mut source = &mut self.sources[key.0.index()];
        let needs_poller =
            obstacle == Obstacle::Readiness || source.direction(direction).is_crowded();
        if needs_poller && !source.is_watched(direction) {
            self.watch(key, direction)?;
            source = &mut self.sources[key.0.index()];
        }
        let has_ended = |id| match (id, &self.hooks) {
            (WaiterId::Poller(data, vtable), Some(hooks)) => (hooks.has_ended)(data, vtable),
            _ => false,
        };
        Ok(Waiting {
            on_wait: self.hooks.as_ref().and_then(|hooks| hooks.on_wait),
            needs_macrotask: obstacle == Obstacle::Turn
                && source.request_turn(direction, Cause::Ready),
            swept: source
                .direction(direction)
                .wait(id, waker, budget::turn(), has_ended),
        })
    }

    /// Marks a direction ready without the poller, and says whether a macrotask has to be queued.
    pub(crate) fn mark_ready(&mut self, key: SourceKey, direction: Direction) -> bool {
        self.sources.get_mut(key.0).is_some_and(|source| {
            source.direction(direction).is_awaited() && source.request_turn(direction, Cause::Ready)
        })
    }

    /// As [`Self::fire`], in the usual case of at most one waiter. Otherwise it returns `None`.
    #[inline(always)]
    pub(crate) fn fire_alone(&mut self, key: SourceKey) -> Option<Option<Waker>> {
        self.sources.get_mut(key.0)?.fire_alone()
    }

    /// Runs a source's macrotask. Returns whom to wake, and whether another has to be queued.
    pub(crate) fn fire(&mut self, key: SourceKey) -> ([Wakers; 2], bool) {
        let Some((source, registry)) = self.source(key) else {
            return Default::default();
        };
        let (wakers, leftovers) = source.fire(budget::turn());
        let serve = |leftovers| source.serve_leftovers(registry, key.0.index(), leftovers);
        (wakers, leftovers.is_some_and(serve))
    }

    /// Waits for events, and gives `ready` each source that now needs a macrotask.
    #[inline]
    pub(crate) fn wait(
        &mut self,
        timeout: Option<Duration>,
        mut ready: impl FnMut(SourceKey),
    ) -> io::Result<()> {
        if self.poller.is_none() {
            self.poller()?;
        }
        self.looks += 1;
        // Every source must fit: one that was left for the next wait would lose to its own timeout.
        let (_, events) = match &mut self.events {
            Some(events) if events.0 >= self.watched => events,
            too_small => {
                let room = self.watched.next_power_of_two();
                too_small.insert((room, Events::for_sources(room)))
            }
        };
        let poller = self.poller.as_deref().expect("made just above");
        let watched = &mut self.watched;
        let mut registry = Registry { poller, watched };
        poller.wait(
            events,
            timeout,
            #[inline(always)]
            |report| {
                let (index, look) = (report.index, self.looks);
                if let Some(key) = self.sources.key_at(index)
                    && self.sources[index].record(&mut registry, index, report.is_ready, look)
                {
                    ready(SourceKey(key));
                }
            },
        )
    }

    /// Forgets every source, and returns the wakers that waited on them.
    pub(crate) fn drain(&mut self) -> Vec<Waker> {
        let (poller, mut wakers) = (self.poller.take(), Vec::new());
        for mut source in mem::take(&mut self.sources).into_values() {
            if let Some(poller) = &poller {
                let watched = &mut self.watched;
                source.unwatch(&mut Registry { poller, watched });
            }
            for some in source.into_wakers() {
                some.for_each(|waker| wakers.push(waker));
            }
        }
        self.events = None;
        wakers
    }
}

/// Has the loop queue a macrotask for a live source.
#[cold]
pub(crate) fn queue_macrotask(key: SourceKey) {
    if let Some(hooks) = with(|reactor| reactor.hooks) {
        (hooks.queue)(key);
    }
}

/// Tells the loop that a source has been dropped, if it wants to know.
pub(crate) fn announce_close(key: SourceKey) {
    if let Some(on_close) = with(|reactor| reactor.hooks?.on_close) {
        on_close(key);
    }
}
