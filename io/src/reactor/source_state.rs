//! One source, as the reactor keeps it: its directions, its macrotasks and its registration.

use std::io;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::SourceKey;
use crate::direction::{BATCH, Direction, DirectionState, Queued};
use crate::poller::{Descriptor, Poller, Registration};

#[derive(Default)]
pub(crate) struct SourceState {
    /// `None` in a source that is only ever made ready from within the program.
    pub(crate) descriptor: Option<Descriptor>,
    /// `None` once the source has outlived its loop.
    pub(crate) key: Option<SourceKey>,
    /// Its loop's poller, if it has both a loop and a descriptor.
    pub(super) poller: Option<Arc<Poller>>,
    /// `None` if the poller does not have the descriptor. It reports a dead one whatever the
    /// interest, so an event that nobody wants takes the registration away.
    registration: Option<Registration>,
    directions: [DirectionState; 2],
    /// How many of the source's macrotasks have been queued, and how many have run.
    queued: u64,
    fired: u64,
    /// The look that queued the latest macrotask, if one did.
    queued_by: Option<u64>,
}

impl Index<Direction> for SourceState {
    type Output = DirectionState;

    #[inline]
    fn index(&self, direction: Direction) -> &DirectionState {
        &self.directions[direction as usize]
    }
}

impl IndexMut<Direction> for SourceState {
    #[inline]
    fn index_mut(&mut self, direction: Direction) -> &mut DirectionState {
        &mut self.directions[direction as usize]
    }
}

impl SourceState {
    pub(crate) fn new(descriptor: Option<Descriptor>) -> Self {
        Self {
            descriptor,
            ..Self::default()
        }
    }

    pub(crate) fn has_waiters(&self) -> bool {
        self.directions.iter().any(DirectionState::has_waiters)
    }

    /// Gives `direction` a macrotask, and says whether a new one has to be queued.
    ///
    /// It shares the other direction's, unless `look` has found it ready and that one is from
    /// before the look: it could be ahead of macrotasks that were queued before the data came.
    #[inline]
    pub(crate) fn schedule(&mut self, direction: Direction, look: Option<u64>) -> bool {
        let number = |state: &DirectionState| Some(state.queued?.number);
        let shared = number(&self[direction]).or_else(|| match look {
            Some(_) => (self.queued_by == look).then_some(self.queued),
            None => self.directions.iter().find_map(number),
        });
        if shared.is_none() {
            self.queued += 1;
            self.queued_by = look;
        }
        self[direction].queued = Some(Queued {
            number: shared.unwrap_or(self.queued),
            is_next_batch: false,
        });
        shared.is_none()
    }

    /// Takes in a report from the poller, and says whether a macrotask has to be queued.
    // Out of line, this and the closure that calls it cost each event about 40 more instructions.
    #[inline(always)]
    pub(super) fn record(&mut self, is_ready: [bool; 2], look: u64) -> bool {
        let Some(old) = self.registration else {
            return false;
        };
        #[cfg(windows)]
        let is_ready = self.bring_up_to_date(old, is_ready);
        let (mut new, mut needs_macrotask, mut is_paused) = (old, false, false);
        for direction in Direction::BOTH {
            if is_ready[direction as usize] && old.interest[direction as usize] {
                let state = &mut self[direction];
                state.count_report();
                // Interest outlasts its waiters, which saves a busy source two system calls a
                // request, until an event finds nobody.
                if !state.has_waiters() || state.is_reported_too_often() {
                    new.interest[direction as usize] = false;
                    is_paused |= state.has_waiters();
                }
                if state.is_awaited() {
                    needs_macrotask |= self.schedule(direction, Some(look));
                }
            }
        }
        if new.interest == [false; 2] && !is_paused {
            self.unwatch();
        } else if new != old {
            // If this fails the old interest stays, and the next report tries again.
            _ = self.register(new);
        }
        needs_macrotask
    }

    /// Windows reports what was true when the first direction became ready, however long ago.
    #[cfg(windows)]
    fn bring_up_to_date(&self, registration: Registration, reported: [bool; 2]) -> [bool; 2] {
        let may_be_stale = registration.interest == [true; 2] && reported != [true; 2];
        let asked = self.descriptor.filter(|_| may_be_stale);
        let now = asked.and_then(Descriptor::readiness).unwrap_or_default();
        [reported[0] || now[0], reported[1] || now[1]]
    }

    /// Runs the source's oldest macrotask. Returns how many to wake in each direction, and whether
    /// another macrotask has to be queued for those who are left over.
    #[inline]
    pub(crate) fn fire(&mut self) -> ([usize; 2], bool) {
        self.fired += 1;
        let (mut counts, mut is_flowing) = ([0; 2], [false; 2]);
        for (side, state) in self.directions.iter_mut().enumerate() {
            if state
                .queued
                .is_some_and(|queued| queued.number == self.fired)
            {
                (counts[side], is_flowing[side]) = (state.waiters.queue.len(), state.fire());
            }
        }
        if counts.iter().all(|&count| count <= BATCH) {
            return (counts, false);
        }
        let needs_macrotask = self.serve_leftovers(counts, is_flowing);
        (counts.map(|count| count.min(BATCH)), needs_macrotask)
    }

    /// Sees to the waiters beyond a batch, and says whether a macrotask has to be queued.
    #[cold]
    fn serve_leftovers(&mut self, counts: [usize; 2], is_flowing: [bool; 2]) -> bool {
        let mut needs_macrotask = false;
        for direction in Direction::BOTH
            .into_iter()
            .filter(|&it| counts[it as usize] > BATCH)
        {
            if is_flowing[direction as usize] {
                needs_macrotask |= self.schedule(direction, None);
                if let Some(queued) = &mut self[direction].queued {
                    queued.is_next_batch = true;
                }
            } else {
                // A full batch is watched already, so this at most re-arms an edge, which cannot fail.
                _ = self.watch(direction);
            }
        }
        needs_macrotask
    }

    /// Whether the poller is sure to report `direction` when it is ready.
    #[inline]
    pub(crate) fn is_watched(&self, direction: Direction) -> bool {
        let is_level_triggered =
            |it: Registration| it.interest[direction as usize] && !it.is_edge_triggered;
        self.registration.is_some_and(is_level_triggered) && !self[direction].is_falsely_ready()
    }

    /// Has the poller report `direction` when it is ready.
    #[cold]
    pub(crate) fn watch(&mut self, direction: Direction) -> io::Result<()> {
        let index = self.key.expect("it has joined a loop").0.index();
        let mut interest = self.registration.map_or([false; 2], |old| old.interest);
        interest[direction as usize] = true;
        let needs_edges = self.directions.iter().any(DirectionState::is_falsely_ready);
        let new = Registration {
            index,
            interest,
            is_edge_triggered: needs_edges
                && self.poller.as_deref().is_some_and(Poller::supports_edge),
        };
        // An edge is sure to come only after `WouldBlock`. Registering again looks at the level.
        let state = &self[direction];
        let may_miss_edge =
            new.is_edge_triggered && !(state.is_falsely_ready() && state.would_block());
        if self.registration != Some(new) || may_miss_edge {
            self.register(new)?;
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn is_edge_triggered(&self) -> bool {
        self.registration.is_some_and(|old| old.is_edge_triggered)
    }

    #[cold]
    fn register(&mut self, new: Registration) -> io::Result<()> {
        // kqueue keeps the trigger with which a descriptor was added. On Windows, interest that is
        // added to a registration counts only from the look after next, too late for rule 5.
        let must_add_again = |old: Registration| {
            old.is_edge_triggered != new.is_edge_triggered
                || cfg!(windows) && (0..2).any(|side| new.interest[side] && !old.interest[side])
        };
        if self.registration.is_some_and(must_add_again) {
            self.unwatch();
        }
        if let (Some(descriptor), Some(poller)) = (self.descriptor, &self.poller) {
            poller.set(descriptor, new, self.registration.is_some())?;
            if self.registration.replace(new).is_none() {
                super::watched(|watched| watched.count.update(|count| count + 1));
            }
        }
        Ok(())
    }

    /// Has `poller` watch what the last one did.
    pub(super) fn move_to(&mut self, poller: &Arc<Poller>) -> io::Result<()> {
        let registration = self.registration;
        self.unwatch();
        self.poller = self.descriptor.map(|_| poller.clone());
        registration.map_or(Ok(()), |registration| self.register(registration))
    }

    pub(crate) fn unwatch(&mut self) {
        if let (Some(descriptor), Some(poller)) = (self.descriptor, &self.poller)
            && self.registration.take().is_some()
        {
            // This fails only if unsafe code has closed the descriptor, which deleted it already.
            _ = poller.delete(descriptor);
            super::watched(|watched| watched.count.update(|count| count - 1));
        }
    }
}
