//! The poller of this thread's loop, and the state of each source.

use std::cell::RefCell;
use std::io;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::Waker;

use polling::{Event, Poller};
use slab::Slab;

use crate::batch::Batch;
use crate::driver::Hooks;
use crate::registration::Descriptor;
use crate::waiters::Waiters;

/// Every look reports every queued source again, so a crowd of them would cost its square. This
/// many reports cost about as much as pausing the interest until the source is next waited on.
const REPEAT_LIMIT: u8 = 16;

thread_local! {
    // No destructor, so it still works while the thread's other locals are destroyed.
    static REACTOR: ManuallyDrop<RefCell<Reactor>> =
        const { ManuallyDrop::new(RefCell::new(Reactor::new())) };
}

/// Borrows the reactor. `f` must not call, clone or drop a waker, nor call a hook.
#[inline]
pub(crate) fn with<R>(f: impl FnOnce(&mut Reactor) -> R) -> R {
    // `LocalKey::with` is not `#[inline]`, and `try_with` is.
    let result = REACTOR.try_with(|reactor| f(&mut reactor.borrow_mut()));
    result.expect("it is never destroyed")
}

/// Names one source. Serials are never reused on a thread, so a stale key matches nothing, in this
/// loop or a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceKey {
    serial: u64,
    index: u32,
}

impl SourceKey {
    /// A number that no other source of this thread has had.
    pub fn serial(self) -> u64 {
        self.serial
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// What the loop knows of one direction of a source.
#[derive(Default)]
pub(crate) struct Readiness {
    /// An operation found nothing to do since this direction's macrotask last ran.
    pub(crate) found_empty: bool,
    /// The source's queued macrotask is for this direction.
    pub(crate) queued: bool,
    /// How often the poller has reported it again while it was queued.
    repeats: u8,
    /// How often its macrotask has run.
    pub(crate) events: u64,
    /// How many operations were tried in the turn `turn`.
    pub(crate) operations: u8,
    pub(crate) turn: u64,
    pub(crate) waiters: Waiters,
}

impl Readiness {
    /// Counts a report from the poller, and says whether further ones are best stopped.
    fn count_report(&mut self) -> bool {
        self.repeats = match self.queued {
            true => self.repeats.saturating_add(1),
            false => 0,
        };
        self.repeats >= REPEAT_LIMIT
    }
}

/// Whether the poller watches each direction, or `None` if it does not have the descriptor. It
/// reports a dead one whatever the interest, so an event that nobody wants takes that away.
type Interest = Option<[bool; 2]>;

pub(crate) struct SourceState {
    serial: u64,
    /// `None` in a source that only takes turns, and so is never watched.
    pub(crate) descriptor: Option<Descriptor>,
    interest: Interest,
    pub(crate) directions: [Readiness; 2],
}

impl SourceState {
    /// Marks `direction` ready, and says whether the source now needs a macrotask.
    pub(crate) fn mark_ready(&mut self, direction: usize) -> bool {
        let was_queued = self.directions.iter().any(|readiness| readiness.queued);
        self.directions[direction].queued = true;
        !was_queued
    }
}

pub(crate) struct Reactor {
    /// `None` while the thread has no loop.
    pub(crate) hooks: Option<Hooks>,
    pub(crate) turn: u64,
    /// How many sources the poller has.
    pub(crate) watched: usize,
    /// Reused by each readiness macrotask.
    pub(crate) woken: Vec<Waker>,
    pub(crate) sources: Slab<SourceState>,
    poller: Option<Arc<Poller>>,
    batch: Option<Batch>,
    next_serial: u64,
}

impl Reactor {
    const fn new() -> Self {
        Self {
            hooks: None,
            turn: 0,
            watched: 0,
            woken: Vec::new(),
            sources: Slab::new(),
            poller: None,
            batch: None,
            next_serial: 0,
        }
    }

    pub(crate) fn hooks(&self) -> io::Result<Hooks> {
        self.hooks.ok_or_else(|| {
            io::Error::other(
                "I/O needs an event loop, and this thread has none: do it inside \
                 `microtick::block_on` or a GUI app's event handler, or create an `EventLoop` first",
            )
        })
    }

    /// The poller, made on first use.
    pub(crate) fn poller(&mut self) -> io::Result<&Arc<Poller>> {
        match &mut self.poller {
            Some(poller) => Ok(poller),
            none => Ok(none.insert(Arc::new(Poller::new()?))),
        }
    }

    pub(crate) fn insert(&mut self, descriptor: Option<Descriptor>) -> io::Result<SourceKey> {
        self.hooks()?;
        if descriptor.is_some() {
            // Made now: a server that runs out of descriptors later must still be able to wait.
            self.poller()?;
        }
        self.next_serial += 1;
        let serial = self.next_serial;
        let index = self.sources.insert(SourceState {
            serial,
            descriptor,
            interest: None,
            directions: Default::default(),
        }) as u32;
        Ok(SourceKey { serial, index })
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: SourceKey) -> Option<&mut SourceState> {
        (self.sources.get_mut(key.index as usize)).filter(|source| source.serial == key.serial)
    }

    /// Hands the state over, so that its wakers are dropped outside the borrow.
    #[must_use]
    pub(crate) fn remove(&mut self, key: SourceKey) -> Option<SourceState> {
        self.get_mut(key)?;
        self.reduce_interest(key.index as usize, None);
        Some(self.sources.remove(key.index as usize))
    }

    /// Has the poller watch one direction of a live source.
    #[inline]
    pub(crate) fn watch(&mut self, key: SourceKey, direction: Direction) -> io::Result<()> {
        let mut interest = (self.sources[key.index as usize].interest).unwrap_or_default();
        interest[direction as usize] = true;
        self.set_interest(key.index as usize, Some(interest))
    }

    /// Asks whether the poller accepts a live source, without leaving it there.
    pub(crate) fn probe(&mut self, key: SourceKey) -> io::Result<()> {
        self.watch(key, Direction::Read)?;
        self.set_interest(key.index as usize, None)
    }

    #[inline]
    fn reduce_interest(&mut self, index: usize, interest: Interest) {
        // Only a descriptor that was closed behind our back fails here, and the poller has then
        // forgotten it already.
        if self.set_interest(index, interest).is_err() {
            self.sources[index].interest = None;
            self.watched -= 1;
        }
    }

    #[inline]
    fn set_interest(&mut self, index: usize, interest: Interest) -> io::Result<()> {
        let source = &mut self.sources[index];
        if source.interest == interest {
            return Ok(());
        }
        let poller = self.poller.as_ref().expect("made with the first source");
        let descriptor = source.descriptor.expect("only a descriptor is watched");
        match interest.map(|[read, write]| Event::new(index, read, write)) {
            Some(event) if source.interest.is_some() => descriptor.modify(poller, event)?,
            Some(event) => {
                descriptor.add(poller, event)?;
                self.watched += 1;
            }
            None => {
                descriptor.delete(poller)?;
                self.watched -= 1;
            }
        }
        source.interest = interest;
        Ok(())
    }

    /// Waits for events, and adds each source that now needs a macrotask to `ready`.
    pub(crate) fn wait(
        &mut self,
        timeout: Option<std::time::Duration>,
        mut ready: impl FnMut(SourceKey),
    ) -> io::Result<()> {
        let mut batch = Batch::with_room(self.batch.take(), self.watched);
        batch.fill(self.poller()?, timeout)?;
        for event in batch.iter() {
            if let Some(key) = self.record(event) {
                ready(key);
            }
        }
        self.batch = Some(batch);
        Ok(())
    }

    fn record(&mut self, event: Event) -> Option<SourceKey> {
        let source = self.sources.get_mut(event.key)?;
        let mut interest = source.interest?;
        let (mut needs_macrotask, mut is_paused) = (false, false);
        for (direction, is_ready) in [event.readable, event.writable].into_iter().enumerate() {
            if is_ready && interest[direction] {
                let readiness = &mut source.directions[direction];
                let (has_waiters, is_repetitive) =
                    (!readiness.waiters.is_empty(), readiness.count_report());
                // Interest outlasts its waiters, which saves a busy source two system calls a
                // request, until an event finds nobody.
                interest[direction] = has_waiters && !is_repetitive;
                is_paused |= has_waiters && is_repetitive;
                if has_waiters || readiness.found_empty {
                    needs_macrotask |= source.mark_ready(direction);
                }
            }
        }
        let (serial, index) = (source.serial, event.key as u32);
        let is_kept = is_paused || interest != [false; 2];
        self.reduce_interest(event.key, is_kept.then_some(interest));
        needs_macrotask.then_some(SourceKey { serial, index })
    }

    /// Forgets every source, and returns the wakers that waited on them.
    pub(crate) fn drain(&mut self) -> Vec<Waker> {
        let mut wakers = std::mem::take(&mut self.woken);
        let indices: Vec<usize> = self.sources.iter().map(|(index, _)| index).collect();
        for index in indices {
            self.reduce_interest(index, None);
            for readiness in &mut self.sources[index].directions {
                readiness.waiters.drain_into(&mut wakers);
            }
        }
        (self.sources, self.poller, self.batch) = (Slab::new(), None, None);
        wakers
    }
}
