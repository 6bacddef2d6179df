//! The table of tasks, and the order in which microtasks run.
//!
//! ```text
//!           insert            try_queue
//!  (vacant) ------> Waiting ------------> Queued
//!      ^              |  ^                 |  |
//!      |     remove   |  +------ pop ------+  | remove
//!      +--------------+                       v
//!      +---------------------- pop ------- Leaving
//! ```
//!
//! A task that is being polled is `Waiting`, so a wake during its poll queues it again.

use std::collections::VecDeque;

use slab::Slab;

use super::cell::TaskRef;
use super::{LoopId, TaskInfo, Word};

/// In the queue, stands for the next `queue_microtask` callback.
pub(crate) const CALLBACK: u32 = u32::MAX;

enum Occupant {
    Waiting,
    Queued,
    /// The task has ended, but the queue still names the slot, so it must not be reused yet.
    Leaving,
    /// The waker of a `with_priority` future.
    Relay,
}

struct Slot {
    task: Option<TaskRef>,
    generation: u16,
    occupant: Occupant,
}

pub(crate) struct Tasks {
    slots: Slab<Slot>,
    /// The microtask queue: indices of slots, and [`CALLBACK`].
    pub(crate) queue: VecDeque<u32>,
    live: usize,
    generation: u16,
}

impl Tasks {
    pub(crate) const fn new() -> Self {
        Self {
            slots: Slab::new(),
            queue: VecDeque::new(),
            live: 0,
            generation: 0,
        }
    }

    /// How many tasks have not ended.
    pub(crate) fn live(&self) -> usize {
        self.live
    }

    #[inline]
    pub(super) fn insert(&mut self, loop_id: LoopId, task: TaskRef) -> Word {
        task.set_index(self.slots.vacant_key() as u32);
        self.live += 1;
        self.occupy(loop_id, Some(task), Occupant::Waiting)
    }

    pub(crate) fn insert_relay(&mut self, loop_id: LoopId) -> Word {
        self.occupy(loop_id, None, Occupant::Relay)
    }

    #[inline]
    fn occupy(&mut self, loop_id: LoopId, task: Option<TaskRef>, occupant: Occupant) -> Word {
        assert!(
            self.slots.len() < Word::SLOT_LIMIT,
            "a loop holds at most {} tasks: let some finish before spawning more",
            Word::SLOT_LIMIT
        );
        self.generation = Word::next_generation(self.generation);
        let index = self.slots.insert(Slot {
            task,
            generation: self.generation,
            occupant,
        });
        Word::new(loop_id, self.generation, index as u32)
    }

    /// Queues the task that `word` names. Returns `false` if it names a relay instead.
    #[inline]
    pub(super) fn try_queue(&mut self, word: Word) -> bool {
        let index = word.index();
        if let Some(slot) = self.slots.get_mut(index as usize)
            && slot.generation == word.generation()
        {
            match slot.occupant {
                Occupant::Waiting => {
                    slot.occupant = Occupant::Queued;
                    self.queue.push_back(index);
                }
                Occupant::Queued | Occupant::Leaving => {}
                Occupant::Relay => return false,
            }
        }
        true
    }

    /// Lends the task in a slot that has just left the queue, unless it has ended.
    #[inline]
    pub(super) fn pop(&mut self, loop_id: LoopId, index: u32) -> Option<(TaskRef, Word)> {
        let slot = &mut self.slots[index as usize];
        let Some(task) = &slot.task else {
            self.slots.remove(index as usize);
            return None;
        };
        slot.occupant = Occupant::Waiting;
        Some((task.clone(), Word::new(loop_id, slot.generation, index)))
    }

    /// Empties a slot, and hands over the table's reference to its task.
    #[inline]
    pub(crate) fn remove(&mut self, index: u32) -> Option<TaskRef> {
        let slot = &mut self.slots[index as usize];
        let task = slot.task.take();
        self.live -= usize::from(task.is_some());
        if let Occupant::Queued = slot.occupant {
            slot.occupant = Occupant::Leaving;
        } else {
            self.slots.remove(index as usize);
        }
        task
    }

    pub(super) fn word(&self, loop_id: LoopId, index: u32) -> Word {
        Word::new(loop_id, self.slots[index as usize].generation, index)
    }

    pub(super) fn get(&self, index: u32) -> Option<&TaskRef> {
        self.slots.get(index as usize)?.task.as_ref()
    }

    pub(crate) fn info(&self, index: u32) -> Option<TaskInfo> {
        self.get(index).map(TaskRef::info)
    }

    pub(crate) fn is_running(&self, index: u32) -> bool {
        self.get(index).is_some_and(TaskRef::is_busy)
    }

    pub(crate) fn is_queued(&self, index: u32) -> bool {
        matches!(self.slots[index as usize].occupant, Occupant::Queued)
    }

    /// The index of each live task.
    pub(crate) fn indices(&self) -> impl Iterator<Item = u32> {
        let tasks = self.slots.iter().filter(|(_, slot)| slot.task.is_some());
        tasks.map(|(index, _)| index as u32)
    }
}
