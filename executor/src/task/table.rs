//! The table of tasks, and the order in which microtasks run.
//!
//! ```text
//!           insert            try_queue
//!   Vacant -------> Waiting ------------> Queued
//!      ^              |  ^                 |  |
//!      |     remove   |  +----- claim -----+  | remove
//!      +--------------+                       v
//!      +--------------------- claim ------ Leaving
//! ```
//!
//! A task that is being polled is `Waiting`, so a wake during its poll queues it again.

use super::cell::{Claim, TaskRef};
use super::{LoopId, TaskInfo, TaskKey};
use crate::support::Queue;

/// In the queue, stands for the next `queue_microtask` callback.
pub(crate) const CALLBACK: u32 = u32::MAX;
/// Ends the list of vacant slots.
const END: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    Queued,
    /// The task has ended, but the queue still names the slot, so it must not be reused yet.
    Leaving,
    Vacant,
    /// Holds no task, only a key whose wakes become macrotasks.
    Deferred,
}

/// Not a `Slab`'s entry, whose serial would not fit in a waker, and would take an idle task from 80
/// bytes to 88.
struct Slot {
    task: Option<TaskRef>,
    next_vacant: u32,
    generation: u16,
    state: State,
}

pub(crate) struct Tasks {
    slots: Vec<Slot>,
    first_vacant: u32,
    /// The microtask queue: indices of slots, and [`CALLBACK`].
    queue: Queue<u32>,
    live: usize,
}

impl Tasks {
    pub(crate) const fn new() -> Self {
        Self {
            slots: Vec::new(),
            first_vacant: END,
            queue: Queue::new(),
            live: 0,
        }
    }

    /// How many tasks have not ended.
    pub(crate) fn live(&self) -> usize {
        self.live
    }

    pub(crate) fn capacity(&self) -> usize {
        self.slots.capacity()
    }

    /// Drops the vacant slots at the end, and has the lowest of the others taken first.
    pub(crate) fn shrink_to_fit(&mut self) {
        while (self.slots.pop_if(|slot| slot.state == State::Vacant)).is_some() {}
        self.slots.shrink_to_fit();
        self.queue.shrink_to_fit();
        self.first_vacant = END;
        for index in (0..self.slots.len() as u32).rev() {
            if self.slots[index as usize].state == State::Vacant {
                self.vacate(index);
            }
        }
    }

    /// The microtask queue, oldest first.
    #[inline]
    pub(crate) fn queued(&self) -> &[u32] {
        self.queue.as_slice()
    }

    #[inline]
    pub(crate) fn has_queued(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(crate) fn queue_callback(&mut self) {
        self.queue.push(CALLBACK);
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<u32> {
        self.queue.pop()
    }

    /// For an entry of the queue. Only [`CALLBACK`] has no slot, so this is its bounds check too.
    #[inline]
    pub(crate) fn is_callback(&self, entry: u32) -> bool {
        entry as usize >= self.slots.len()
    }

    /// Gives a task a slot, in which it waits for a wake.
    pub(crate) fn insert(&mut self, loop_id: LoopId, task: TaskRef) -> TaskKey {
        let index = self.occupy_with(task, State::Waiting);
        self.key(loop_id, index)
    }

    /// Gives a task a slot, and queues it.
    #[inline]
    pub(crate) fn insert_queued(&mut self, task: TaskRef) {
        let index = self.occupy_with(task, State::Queued);
        self.queue.push(index);
    }

    pub(crate) fn insert_deferred(&mut self, loop_id: LoopId) -> TaskKey {
        let (index, _) = self.occupy(State::Deferred);
        self.key(loop_id, index)
    }

    #[inline]
    fn occupy_with(&mut self, task: TaskRef, state: State) -> u32 {
        let (index, slot) = self.occupy(state);
        task.set_index(index);
        // It was vacant, and this spares a test of that.
        std::mem::forget(slot.task.replace(task));
        self.live += 1;
        index
    }

    #[inline]
    fn occupy(&mut self, state: State) -> (u32, &mut Slot) {
        if self.first_vacant == END {
            self.add_slot();
        }
        let index = self.first_vacant;
        let slot = &mut self.slots[index as usize];
        self.first_vacant = slot.next_vacant;
        slot.generation = TaskKey::next_generation(slot.generation, index);
        slot.state = state;
        (index, slot)
    }

    #[cold]
    fn add_slot(&mut self) {
        assert!(
            self.slots.len() < TaskKey::SLOT_LIMIT,
            "a loop holds at most {} tasks: let some finish before spawning more",
            TaskKey::SLOT_LIMIT
        );
        self.first_vacant = self.slots.len() as u32;
        self.slots.push(Slot {
            task: None,
            next_vacant: END,
            generation: 0,
            state: State::Vacant,
        });
    }

    #[inline]
    fn vacate(&mut self, index: u32) {
        let slot = &mut self.slots[index as usize];
        slot.state = State::Vacant;
        slot.next_vacant = std::mem::replace(&mut self.first_vacant, index);
    }

    /// Queues the task that `key` names. Returns `false` if it names a deferred slot instead.
    #[inline]
    pub(crate) fn try_queue(&mut self, key: TaskKey) -> bool {
        let index = key.index();
        match self.slots.get_mut(index as usize) {
            Some(slot) if slot.generation != key.generation() => true,
            Some(slot) if slot.state == State::Waiting => {
                slot.state = State::Queued;
                self.queue.push(index);
                true
            }
            slot => slot.is_none_or(|slot| slot.state != State::Deferred),
        }
    }

    /// Undoes [`Self::try_queue`], and says how many microtasks were ahead of the task.
    pub(crate) fn withdraw(&mut self, index: u32) -> Option<usize> {
        let slot = Some(&mut self.slots[index as usize]).filter(|s| s.state == State::Queued)?;
        slot.state = State::Waiting;
        self.queue.remove(index)
    }

    /// Claims the future in a slot that has just left the queue, unless its task has ended.
    #[inline]
    pub(crate) fn claim(&mut self, loop_id: LoopId, index: u32) -> Option<(Claim, TaskKey)> {
        let slot = &mut self.slots[index as usize];
        let Some(task) = &slot.task else {
            self.vacate(index);
            return None;
        };
        slot.state = State::Waiting;
        let key = TaskKey::new(loop_id, slot.generation, index);
        Some((task.claim_future()?, key))
    }

    /// Claims the future that a wake would make the only microtask, without queueing it.
    #[inline]
    pub(crate) fn claim_if_next(&self, key: TaskKey) -> Option<Claim> {
        let slot = self.slots.get(key.index() as usize)?;
        // With nothing queued, a slot that has a task is `Waiting`.
        if self.has_queued() || slot.generation != key.generation() {
            return None;
        }
        slot.task.as_ref()?.claim_future()
    }

    /// Empties a slot, and hands over the table's reference to its task.
    #[inline]
    pub(crate) fn remove(&mut self, index: u32) -> Option<TaskRef> {
        let slot = &mut self.slots[index as usize];
        let task = slot.task.take();
        self.live -= usize::from(task.is_some());
        if slot.state == State::Queued {
            slot.state = State::Leaving;
        } else {
            self.vacate(index);
        }
        task
    }

    pub(crate) fn key(&self, loop_id: LoopId, index: u32) -> TaskKey {
        TaskKey::new(loop_id, self.slots[index as usize].generation, index)
    }

    pub(crate) fn get(&self, index: u32) -> Option<&TaskRef> {
        self.slots.get(index as usize)?.task.as_ref()
    }

    pub(crate) fn info(&self, index: u32) -> Option<TaskInfo> {
        self.get(index).map(TaskRef::info)
    }

    /// Whether a wake of `key` would find neither a task nor a deferred slot.
    pub(crate) fn has_ended(&self, key: TaskKey) -> bool {
        self.slots.get(key.index() as usize).is_none_or(|slot| {
            slot.generation != key.generation()
                || matches!(slot.state, State::Vacant | State::Leaving)
        })
    }

    pub(crate) fn is_running(&self, index: u32) -> bool {
        self.get(index).is_some_and(TaskRef::is_busy)
    }

    pub(crate) fn is_queued(&self, index: u32) -> bool {
        self.slots[index as usize].state == State::Queued
    }

    /// The index of each live task.
    pub(crate) fn indices(&self) -> impl Iterator<Item = u32> {
        let slots = self.slots.iter().zip(0..);
        slots.filter_map(|(slot, index)| slot.task.is_some().then_some(index))
    }
}
