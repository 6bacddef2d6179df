//! One source, as the reactor keeps it: its directions, its macrotasks and its registration.

use std::io;
use std::task::Waker;

use crate::direction::{Cause, Direction, DirectionState};
use crate::poller::{Descriptor, Poller, Registration};
use crate::waiters::Wakers;

/// The poller, and a count of the descriptors that it has.
pub(super) struct Registry<'a> {
    pub(super) poller: &'a Poller,
    pub(super) watched: &'a mut usize,
}

pub(super) struct SourceState {
    /// `None` in a source that is only ever made ready from within the program.
    descriptor: Option<Descriptor>,
    /// `None` if the poller does not have the descriptor. It reports a dead one whatever the
    /// interest, so an event that nobody wants takes it away.
    registration: Option<Registration>,
    directions: [DirectionState; 2],
    /// How many of its macrotasks have been queued, and how many have run.
    queued: u64,
    fired: u64,
    /// The look that queued the latest, if one did.
    queued_by: Option<u64>,
}

impl SourceState {
    pub(super) fn new(descriptor: Option<Descriptor>) -> Self {
        Self {
            descriptor,
            registration: None,
            directions: Default::default(),
            queued: 0,
            fired: 0,
            queued_by: None,
        }
    }

    pub(super) fn descriptor(&self) -> Option<Descriptor> {
        self.descriptor
    }

    #[inline]
    pub(super) fn direction(&mut self, direction: Direction) -> &mut DirectionState {
        &mut self.directions[direction as usize]
    }

    pub(super) fn has_waiters(&self) -> bool {
        self.directions.iter().any(DirectionState::has_waiters)
    }

    pub(super) fn into_wakers(self) -> [Wakers; 2] {
        self.directions.map(DirectionState::into_wakers)
    }

    /// Gives `direction` a turn, in a macrotask that the source has queued already if there is one.
    /// Says whether a new one has to be queued.
    pub(super) fn request_turn(&mut self, direction: Direction, cause: Cause) -> bool {
        let own = self.direction(direction).macrotask();
        let shared = own.or_else(|| self.directions.iter().find_map(DirectionState::macrotask));
        self.assign_macrotask(direction, cause, shared, None)
    }

    /// As [`Self::request_turn`], for what `look` found. An earlier macrotask of the other
    /// direction will not do: it could be ahead of some that were queued before this one's data came.
    #[inline(always)]
    fn mark_ready(&mut self, direction: Direction, look: u64) -> bool {
        let of_this_look = (self.queued_by == Some(look)).then_some(self.queued);
        let shared = self.direction(direction).macrotask().or(of_this_look);
        self.assign_macrotask(direction, Cause::Ready, shared, Some(look))
    }

    #[inline(always)]
    fn assign_macrotask(
        &mut self,
        direction: Direction,
        cause: Cause,
        shared: Option<u64>,
        look: Option<u64>,
    ) -> bool {
        if shared.is_none() {
            self.queued += 1;
            self.queued_by = look;
        }
        let number = shared.unwrap_or(self.queued);
        self.direction(direction).set_macrotask(number, cause);
        shared.is_none()
    }

    /// Takes in a report of the poller's, and says whether a macrotask has to be queued.
    #[inline(always)]
    pub(super) fn record(
        &mut self,
        registry: &mut Registry<'_>,
        index: u32,
        is_ready: [bool; 2],
        look: u64,
    ) -> bool {
        let Some(old) = self.registration else {
            return false;
        };
        #[cfg(all(windows, not(loom)))]
        let is_ready = self.bring_up_to_date(old, is_ready);
        // The usual case: a reader waits, and the interest stays as it is.
        let reads = self.direction(Direction::Read);
        if is_ready == [true, false]
            && old.interest[0]
            && reads.has_waiters()
            && reads.macrotask().is_none()
        {
            reads.count_report();
            return self.mark_ready(Direction::Read, look);
        }
        self.record_in_general(registry, index, old, is_ready, look)
    }

    /// Windows reports what was true when the first direction became ready, however long ago.
    #[cfg(all(windows, not(loom)))]
    fn bring_up_to_date(&self, registration: Registration, reported: [bool; 2]) -> [bool; 2] {
        let may_be_stale = registration.interest == [true; 2] && reported != [true; 2];
        let asked = self.descriptor.filter(|_| may_be_stale);
        let now = asked.and_then(Descriptor::readiness).unwrap_or_default();
        [reported[0] || now[0], reported[1] || now[1]]
    }

    fn record_in_general(
        &mut self,
        registry: &mut Registry<'_>,
        index: u32,
        old: Registration,
        is_ready: [bool; 2],
        look: u64,
    ) -> bool {
        let (mut new, mut needs_macrotask, mut is_paused) = (old, false, false);
        for direction in Direction::BOTH {
            if is_ready[direction as usize] && old.interest[direction as usize] {
                let state = self.direction(direction);
                let (has_waiters, is_repetitive) = (state.has_waiters(), state.count_report());
                // Interest outlasts its waiters, which saves a busy source two system calls a
                // request, until an event finds nobody.
                new.interest[direction as usize] = has_waiters && !is_repetitive;
                is_paused |= has_waiters && is_repetitive;
                if state.is_awaited() {
                    needs_macrotask |= self.mark_ready(direction, look);
                }
            }
        }
        if new.interest == [false; 2] && !is_paused {
            self.unwatch(registry);
        } else if new != old {
            // If it fails the old interest stays, and the next report tries again.
            _ = self.register(registry, index, new);
        }
        needs_macrotask
    }

    /// Runs its oldest macrotask if that is for one direction which is not shared, and returns whom
    /// to wake.
    #[inline(always)]
    pub(super) fn fire_alone(&mut self) -> Option<Option<Waker>> {
        let oldest = Some(self.fired + 1);
        let state = match &mut self.directions {
            [state, other] | [other, state]
                if state.macrotask() == oldest && other.macrotask().is_none() =>
            {
                state
            }
            _ => return None,
        };
        (!state.is_shared()).then(|| {
            self.fired += 1;
            state.fire_alone()
        })
    }

    /// Runs its oldest macrotask. Returns whom to wake, and in which directions some are left over.
    pub(super) fn fire(&mut self, turn: u64) -> ([Wakers; 2], Option<Leftovers>) {
        self.fired += 1;
        let (fired, mut leftovers) = (Some(self.fired), None::<Leftovers>);
        let mut fire = |direction: Direction| {
            let state = &mut self.directions[direction as usize];
            if state.macrotask() != fired {
                return Wakers::None;
            }
            let (wakers, is_flowing) = state.fire(turn);
            if state.has_waiters() {
                leftovers.get_or_insert_default().0[direction as usize] = Some(is_flowing);
            }
            wakers
        };
        ([fire(Direction::Read), fire(Direction::Write)], leftovers)
    }

    /// Sees to the waiters that a macrotask left over, and says whether another has to be queued.
    #[cold]
    pub(super) fn serve_leftovers(
        &mut self,
        mut registry: Option<Registry<'_>>,
        index: u32,
        Leftovers(leftovers): Leftovers,
    ) -> bool {
        let mut needs_macrotask = false;
        for direction in Direction::BOTH {
            match (leftovers[direction as usize], &mut registry) {
                (Some(true), _) => {
                    needs_macrotask |= self.request_turn(direction, Cause::NextBatch)
                }
                // A crowd is watched already, so this at most re-arms an edge, which cannot fail.
                (Some(false), Some(registry)) => _ = self.watch(registry, index, direction),
                _ => {}
            }
        }
        needs_macrotask
    }

    /// Whether the poller is sure to report `direction` when it is ready.
    #[inline(always)]
    pub(super) fn is_watched(&self, direction: Direction) -> bool {
        let is_level_triggered = |registration: Registration| {
            registration.interest[direction as usize] && !registration.is_edge_triggered
        };
        self.registration.is_some_and(is_level_triggered)
            && !self.directions[direction as usize].is_falsely_ready()
    }

    /// Has the poller report `direction`.
    pub(super) fn watch(
        &mut self,
        registry: &mut Registry<'_>,
        index: u32,
        direction: Direction,
    ) -> io::Result<()> {
        let mut interest = self.registration.map_or([false; 2], |old| old.interest);
        interest[direction as usize] = true;
        let new = Registration {
            interest,
            is_edge_triggered: self.needs_edges() && registry.poller.supports_edge(),
        };
        // An edge is sure to come only after `WouldBlock`. Registering again looks at the level.
        let state = self.direction(direction);
        let may_miss_edge =
            new.is_edge_triggered && !(state.is_falsely_ready() && state.would_block());
        match self.registration == Some(new) && !may_miss_edge {
            true => Ok(()),
            false => self.register(registry, index, new),
        }
    }

    fn needs_edges(&self) -> bool {
        self.directions.iter().any(DirectionState::is_falsely_ready)
    }

    #[inline]
    pub(super) fn is_edge_triggered(&self) -> bool {
        self.registration.is_some_and(|old| old.is_edge_triggered)
    }

    fn register(
        &mut self,
        registry: &mut Registry<'_>,
        index: u32,
        new: Registration,
    ) -> io::Result<()> {
        let Some(descriptor) = self.descriptor else {
            return Ok(());
        };
        // kqueue keeps the trigger with which a descriptor was added. On Windows, interest that is
        // added to a registration counts only from the look after next, too late for rule 5.
        let gains =
            |old: Registration| (0..2).any(|side| new.interest[side] && !old.interest[side]);
        if self.is_edge_triggered() != new.is_edge_triggered
            || cfg!(windows) && self.registration.is_some_and(gains)
        {
            self.unwatch(registry);
        }
        if self.registration.is_some() {
            registry.poller.modify(descriptor, index, new)?;
        } else {
            registry.poller.add(descriptor, index, new)?;
            *registry.watched += 1;
        }
        self.registration = Some(new);
        Ok(())
    }

    pub(super) fn unwatch(&mut self, registry: &mut Registry<'_>) {
        if let (Some(descriptor), Some(old)) = (self.descriptor, self.registration.take()) {
            registry.poller.delete(descriptor, old);
            *registry.watched -= 1;
        }
    }
}

/// For each direction that still has waiters after its macrotask, whether a next batch is of use.
#[derive(Clone, Copy, Default)]
pub(super) struct Leftovers([Option<bool>; 2]);
