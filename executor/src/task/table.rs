//! The table of tasks, and the order in which microtasks run.
//!
//! ```text
//!           insert              wake
//!   Vacant -------> Waiting ------------> Queued
//!      ^              |  ^                 |  |
//!      |     remove   |  +--- take_next ---+  | remove
//!      +--------------+                       v
//!      +----------------- take_next ------ Leaving
//! ```
//!
//! A task that is being polled is `Waiting`, so a wake during its poll queues it again.

use std::panic::Location;
use std::task::Waker;

use microtick_common::{AsyncContext, Entered, Membership, Work};
use slab::Slab;

use super::cell::{Claim, TaskRef};
use super::{LoopId, TaskKey};
use crate::report::Origin;
use crate::support::{Queue, out_of_line};

/// In the queue, stands for the next `queue_microtask` callback.
pub(crate) const CALLBACK: u32 = u32::MAX;
/// A [`Slot::link`] that leads nowhere.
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

/// Not an entry of a `Slab`, which forgets a vacant slot's generation and would take an idle task
/// past 64 bytes.
struct Slot {
    task: Option<TaskRef>,
    /// The next vacant slot, or for a task the key of its context. An empty context has none.
    link: u32,
    generation: u16,
    state: State,
}

/// What is at the front of the microtask queue.
pub(crate) enum Next {
    Task(Claim, TaskKey),
    TaskWithContext(Claim, TaskKey),
    Callback,
    /// The task with this index has ended since it was queued.
    Ended(u32),
}

/// What a wake has done.
#[derive(PartialEq, Eq)]
pub(crate) enum Woken {
    Queued,
    /// Nothing yet: the slot has no task, and its wakes are to become macrotasks.
    Deferred,
    /// Nothing: the task was queued already, or has ended.
    Ignored,
}

/// The microtask that is running, or ran last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Latest {
    Task(u32),
    Callback(&'static Location<'static>),
}

/// No method drops a value of the user's, so each can be called under a borrow.
pub(crate) struct Tasks {
    slots: Vec<Slot>,
    first_vacant: u32,
    /// The microtask queue: indices of slots, and [`CALLBACK`].
    queue: Queue<u32>,
    live: usize,
    contexts: Slab<(AsyncContext, Option<Membership>)>,
    /// Other libraries' wakers that wait on join handles. A task's cell has no room for one.
    pub(crate) joiners: Slab<Waker>,
    /// How many tasks only wait for a daemon job, and so do not keep `run` going.
    pub(crate) daemons: usize,
    pub(crate) latest: Latest,
    /// Kept until the next ends, so that a report on a long turn can still name it.
    pub(crate) last_ended: Option<TaskRef>,
}

impl Tasks {
    pub(crate) const fn new() -> Self {
        Self {
            slots: Vec::new(),
            first_vacant: END,
            queue: Queue::new(),
            live: 0,
            contexts: Slab::new(),
            joiners: Slab::new(),
            daemons: 0,
            latest: Latest::Task(END),
            last_ended: None,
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
        let last_used = self.slots.iter().rposition(|it| it.state != State::Vacant);
        self.slots.truncate(last_used.map_or(0, |last| last + 1));
        self.slots.shrink_to_fit();
        self.queue.shrink_to_fit();
        self.contexts.shrink_to_fit();
        self.joiners.shrink_to_fit();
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

    /// Gives a task a slot, and the current context.
    #[inline(always)]
    pub(crate) fn insert(&mut self, task: TaskRef, is_queued: bool) -> u32 {
        let (index, slot) = self.occupy(State::Waiting);
        if is_queued {
            slot.state = State::Queued;
        }
        task.set_index(index);
        // The slot was vacant, and this spares a test of that.
        std::mem::forget(slot.task.replace(task));
        self.live += 1;
        if !AsyncContext::is_current_empty() {
            self.inherit_context(index);
        }
        if is_queued {
            self.queue.push(index);
        }
        index
    }

    /// A task of a scope that has ended joins nothing, and [`Self::enter`] aborts it.
    #[cold]
    #[inline(never)]
    fn inherit_context(&mut self, index: u32) {
        let context = AsyncContext::current();
        let joined = (context.scope()).and_then(|it| it.join(Work::Task(index)).ok());
        self.slots[index as usize].link = self.contexts.insert((context, joined)) as u32;
    }

    pub(crate) fn insert_deferred(&mut self, loop_id: LoopId) -> TaskKey {
        let (index, _) = self.occupy(State::Deferred);
        self.key(loop_id, index)
    }

    #[inline]
    fn occupy(&mut self, state: State) -> (u32, &mut Slot) {
        if self.first_vacant == END {
            self.add_slot();
        }
        let index = self.first_vacant;
        let slot = &mut self.slots[index as usize];
        self.first_vacant = std::mem::replace(&mut slot.link, END);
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
            link: END,
            generation: 0,
            state: State::Vacant,
        });
    }

    #[inline]
    fn vacate(&mut self, index: u32) {
        let slot = &mut self.slots[index as usize];
        slot.state = State::Vacant;
        slot.link = std::mem::replace(&mut self.first_vacant, index);
    }

    #[inline]
    pub(crate) fn wake(&mut self, key: TaskKey) -> Woken {
        let slot = self.slots.get_mut(key.index() as usize);
        match slot.filter(|slot| slot.generation == key.generation()) {
            Some(slot) if slot.state == State::Waiting => {
                slot.state = State::Queued;
                self.queue.push(key.index());
                Woken::Queued
            }
            Some(slot) if slot.state == State::Deferred => Woken::Deferred,
            _ => Woken::Ignored,
        }
    }

    /// As [`Self::wake`], or `None` if that might allocate.
    #[inline]
    pub(crate) fn try_wake(&mut self, key: TaskKey) -> Option<Woken> {
        (!self.queue.is_full()).then(|| self.wake(key))
    }

    /// Takes a task out of the queue, and says how many microtasks were ahead of it.
    #[allow(dead_code, reason = "only a guest needs it")]
    pub(crate) fn withdraw(&mut self, index: u32) -> Option<usize> {
        let place = self.is_queued(index).then(|| self.queue.remove(index))??;
        self.slots[index as usize].state = State::Waiting;
        Some(place)
    }

    /// Takes the oldest microtask out of the queue, and claims its future if it is a task's.
    #[inline]
    pub(crate) fn take_next(&mut self, loop_id: LoopId) -> Next {
        let index = self.queue.pop().expect("one is queued");
        // Only `CALLBACK` is out of bounds.
        let Some(slot) = self.slots.get_mut(index as usize) else {
            return Next::Callback;
        };
        let Some(task) = &slot.task else {
            self.vacate(index);
            return Next::Ended(index);
        };
        let claim = task.claim_future().expect("polls never nest");
        (slot.state, self.latest) = (State::Waiting, Latest::Task(index));
        let key = TaskKey::new(loop_id, slot.generation, index);
        match slot.link {
            END => Next::Task(claim, key),
            _ => Next::TaskWithContext(claim, key),
        }
    }

    /// Empties a slot, and hands over the table's reference to its task. The caller must hold the
    /// task's context, or the user's values in that would be dropped while the table is borrowed.
    #[inline(always)]
    pub(crate) fn remove(&mut self, index: u32) -> Option<TaskRef> {
        let slot = &mut self.slots[index as usize];
        let task = slot.task.take();
        self.live -= usize::from(task.is_some());
        if slot.link != END {
            out_of_line(|| drop(self.contexts.remove(slot.link as usize)));
        }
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

    /// Whether `key` names a task of the loop `loop_id` that has not ended.
    pub(crate) fn contains(&self, loop_id: LoopId, key: TaskKey) -> bool {
        self.get(key.index()).is_some() && self.key(loop_id, key.index()) == key
    }

    pub(crate) fn get(&self, index: u32) -> Option<&TaskRef> {
        self.slots.get(index as usize)?.task.as_ref()
    }

    /// The context of a task that has not ended.
    pub(crate) fn context(&self, index: u32) -> AsyncContext {
        let context = self.contexts.get(self.slots[index as usize].link as usize);
        context.map(|it| it.0.clone()).unwrap_or_default()
    }

    /// Makes a task's context the current one. If that has been cancelled, the task is aborted.
    #[inline(never)]
    pub(crate) fn enter(&self, index: u32) -> Entered {
        let context = self.context(index);
        if let Some(task) = self.get(index).filter(|_| !context.is_live()) {
            task.mark_aborted();
        }
        context.enter()
    }

    pub(crate) fn latest_origin(&self) -> Option<Origin> {
        Some(match self.latest {
            Latest::Task(index) => {
                Origin::Task(self.get(index).or(self.last_ended.as_ref())?.info())
            }
            Latest::Callback(location) => Origin::Callback(location),
        })
    }

    /// The task that is being polled or dropped.
    pub(crate) fn running(&self) -> Option<&TaskRef> {
        let Latest::Task(index) = self.latest else {
            return None;
        };
        self.get(index).filter(|task| task.is_busy())
    }

    pub(crate) fn is_queued(&self, index: u32) -> bool {
        self.slots[index as usize].state == State::Queued
    }

    /// The index of each live task.
    pub(crate) fn indices(&self) -> Vec<u32> {
        let indices = 0..self.slots.len() as u32;
        indices.filter(|&it| self.get(it).is_some()).collect()
    }
}
