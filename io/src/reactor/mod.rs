//! The sources of this thread's loop, and the poller that watches them.

mod source_state;

use std::cell::{Cell, RefCell};
use std::io;
use std::mem::{self, ManuallyDrop};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use microtick_common::{Key, Slab, per_thread, seams};

use crate::driver::{Event, Scheduler};
use crate::poller::{Events, Poller, Report};
pub(crate) use source_state::SourceState;

per_thread! {
    static REACTOR: ManuallyDrop<RefCell<Reactor>> = ManuallyDrop::new(RefCell::new(Reactor::new()));
}

/// What there is to look for. The loop asks between any two turns, so it is kept out of the borrow.
pub(crate) struct Watched {
    /// How many descriptors the poller has.
    pub(crate) count: Cell<usize>,
    /// The loop has events of its own, so it looks even with no source.
    pub(crate) has_other_events: Cell<bool>,
}

per_thread! {
    static WATCHED: Watched = Watched { count: Cell::new(0), has_other_events: Cell::new(false) };
}

#[inline]
pub(crate) fn watched<R>(f: impl FnOnce(&Watched) -> R) -> R {
    WATCHED.with(f)
}

/// Borrows the reactor. `f` must not call, clone or drop a waker, nor call the scheduler.
#[inline]
pub(crate) fn with<R>(f: impl FnOnce(&mut Reactor) -> R) -> R {
    REACTOR.with(|reactor| f(&mut reactor.borrow_mut()))
}

/// The state of a source that is still open.
#[inline]
pub(crate) fn source(key: SourceKey) -> Option<SharedState> {
    with(|reactor| reactor.sources.get(key.0).cloned())
}

/// Calls `f` with the scheduler and nothing borrowed, if the thread has a loop.
#[inline]
pub(crate) fn tell(f: impl FnOnce(&dyn Scheduler)) {
    if let Some(scheduler) = with(|reactor| reactor.scheduler) {
        f(scheduler);
    }
}

/// Tells the scheduler of `event`, if any of its seams would hear of it.
#[inline]
pub(crate) fn notice(event: Event) {
    if seams::is_any_active() {
        tell(|scheduler| scheduler.notice(event));
    }
}

/// Names one source. A stale key matches nothing, in this loop or a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceKey(pub(crate) Key);

/// Held by a source and by the reactor. It is borrowed on the same terms as [`with`].
pub(crate) type SharedState = Rc<RefCell<SourceState>>;

pub(crate) struct Reactor {
    /// `None` while the thread has no loop.
    pub(crate) scheduler: Option<&'static dyn Scheduler>,
    pub(crate) sources: Slab<SharedState>,
    poller: Option<Arc<Poller>>,
    looks: u64,
    /// Reused by each wait.
    events: Option<Events>,
}

impl Reactor {
    const fn new() -> Self {
        Self {
            scheduler: None,
            sources: Slab::new(),
            poller: None,
            looks: 0,
            events: None,
        }
    }

    pub(crate) fn require_scheduler(&self) -> io::Result<&'static dyn Scheduler> {
        #[cfg(loom)]
        return self.scheduler.ok_or_else(crate::poller::unsupported);
        #[cfg(not(loom))]
        self.scheduler.ok_or_else(|| {
            io::Error::other(
                "I/O needs an event loop, and this thread has none: do it inside \
                 `microtick::block_on` or a GUI app's event handler, or create an `EventLoop` first",
            )
        })
    }

    /// The poller, made on first use in each process.
    #[inline]
    pub(crate) fn poller(&mut self) -> io::Result<&Arc<Poller>> {
        if self.poller.as_ref().is_none_or(|it| it.is_inherited()) {
            self.make_poller()?;
        }
        Ok(self.poller.as_ref().expect("it has been made"))
    }

    #[cold]
    fn make_poller(&mut self) -> io::Result<()> {
        let poller = match &self.poller {
            Some(inherited) => inherited.make_successor()?,
            None => Arc::new(Poller::new()?),
        };
        self.poller = Some(poller.clone());
        (0..self.sources.capacity() as u32)
            .filter(|&index| self.sources.key_at(index).is_some())
            .try_for_each(|index| self.sources[index].borrow_mut().move_to(&poller))
    }

    #[cold]
    pub(crate) fn insert(&mut self, source: &SharedState) -> io::Result<()> {
        self.require_scheduler()?;
        let mut state = source.borrow_mut();
        #[cfg(feature = "sim")]
        state
            .descriptor
            .map_or(Ok(()), crate::poller::Descriptor::check_network)?;
        if state.descriptor.is_some() {
            // Made now: a server that runs out of descriptors later must still be able to wait.
            state.poller = Some(self.poller()?.clone());
        }
        state.key = Some(SourceKey(self.sources.insert(source.clone())));
        Ok(())
    }

    /// Resets and forgets every source, and closes the poller. Returns their old states.
    pub(crate) fn drain(&mut self) -> Vec<SourceState> {
        let reset = |source: SharedState| {
            source.replace_with(|old| {
                old.unwatch();
                SourceState::new(old.descriptor)
            })
        };
        (self.poller, self.events) = (None, None);
        Vec::from_iter(mem::take(&mut self.sources).into_values().map(reset))
    }

    /// Waits for events, and gives `ready` each source that now needs a macrotask.
    #[inline]
    pub(crate) fn wait(
        &mut self,
        timeout: Option<Duration>,
        mut ready: impl FnMut(SourceKey),
    ) -> io::Result<()> {
        self.looks += 1;
        self.poller()?;
        let poller = self.poller.as_ref().expect("it has just been made");
        poller.wait(
            self.events.get_or_insert_default(),
            watched(|watched| watched.count.get()),
            timeout,
            #[inline(always)]
            |Report { index, is_ready }| {
                if let Some(key) = self.sources.key_at(index)
                    && self.sources[index]
                        .borrow_mut()
                        .record(is_ready, self.looks)
                {
                    ready(SourceKey(key));
                }
            },
        )
    }
}

pub(crate) fn running_task() -> Option<u64> {
    with(|reactor| reactor.scheduler)?.running_task()
}
