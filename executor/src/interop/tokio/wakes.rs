//! Which wakes are macrotasks: those that come from tokio, and those with which a task would starve
//! the loop though it would not starve tokio.

use std::cell::{Cell, RefCell, RefMut};

use super::{Phase, Tokio};
use crate::observe::macrotasks_via;
use crate::report::Via;
use crate::scheduler::{
    Action, ActionKey, Event, Extension, Loop, Macrotask, MicrotaskQueue, Priority, waker_of,
};
use crate::support::out_of_line;
use crate::task::Joiner;
use crate::task::{Latest, TaskKey};
use crate::work::queue_action;

/// How often polls may put one task back in one checkpoint. It is the size of tokio's budget.
const WAKES_IN_A_CHECKPOINT: u32 = 128;

/// What is known of the wakes of each task, by its index.
#[derive(Default)]
pub(super) struct Wakes {
    entries: RefCell<Vec<Entry>>,
    steps: Cell<u64>,
}

#[derive(Clone, Copy)]
struct Entry {
    key: TaskKey,
    /// The latest macrotask that was queued to wake it.
    action: Option<ActionKey>,
    /// A checkpoint, and how often polls have woken the task in it.
    count: (u64, u32),
}

impl Extension for Wakes {
    fn shrink(&self) {
        self.entries.take();
    }
}

impl Wakes {
    #[inline]
    pub(super) fn begin_step(&self) {
        self.steps.update(|steps| steps + 1);
    }

    #[inline(always)]
    fn entry(&self, key: TaskKey) -> RefMut<'_, Entry> {
        RefMut::map(self.entries.borrow_mut(), |entries| {
            let index = key.index() as usize;
            if entries.get(index).is_none_or(|entry| entry.key != key) {
                out_of_line(|| {
                    let (action, count) = (None, (0, 0));
                    let entry = Entry { key, action, count };
                    // No other slot's task has this key.
                    entries.resize(entries.len().max(index + 1), entry);
                    entries[index] = entry;
                });
            }
            &mut entries[index]
        })
    }

    /// Counts a wake by a poll, and says whether this checkpoint has room for it.
    fn try_count(&self, state: &Loop, key: TaskKey) -> bool {
        // A checkpoint may have no turn of its own, and a host's turn has no step.
        let checkpoint = state.status().turns + self.steps.get();
        let count = &mut self.entry(key).count;
        if count.0 != checkpoint {
            *count = (checkpoint, 0);
        }
        count.1 = count.1.saturating_add(1);
        count.1 <= WAKES_IN_A_CHECKPOINT
    }

    /// Makes the action of a macrotask for the wake, unless the task has one. A second would poll it
    /// once more than tokio does, which ends a `yield_now` before tokio's tasks have run.
    #[inline(always)]
    fn new_macrotask(&self, state: &Loop, key: TaskKey) -> Option<Macrotask> {
        let (queued, macrotasks) = (&mut self.entry(key).action, state.macrotasks());
        if queued.is_some_and(|action| macrotasks.contains(action)) {
            return None;
        }
        let action = macrotasks.insert(Action::Wake(waker_of(key)));
        Some(Macrotask::Wake(*queued.insert(action)))
    }

    /// Ahead of the timers that are due, as a source is. Only observers are told: no host has control.
    #[inline(always)]
    fn queue_as_found(&self, state: &Loop, key: TaskKey) {
        if let Some(macrotask) = self.new_macrotask(state, key) {
            state.macrotasks().push(Priority::UserVisible, macrotask);
            if state.seams().is_observed() {
                let event = move || Event::MacrotaskQueued(Priority::UserVisible, macrotask);
                out_of_line(move || macrotasks_via(Via::Tokio, || state.announce(event)));
            }
        }
    }

    /// Behind them, as `yield_now` is.
    fn queue_as_yield(&self, state: &Loop, key: TaskKey) {
        let queued = self.entry(key).action;
        if !queued.is_some_and(|action| state.macrotasks().contains(action)) {
            let queue = || queue_action(state, Priority::UserVisible, Action::Wake(waker_of(key)));
            let action = macrotasks_via(Via::Tokio, queue);
            self.entry(key).action = Some(action);
        }
    }
}

impl Tokio {
    /// Says whether the wake has been made a macrotask.
    #[inline(always)]
    pub(super) fn divert_wake(&self, state: &Loop, key: TaskKey) -> bool {
        // Any other key is stale, is another loop's, or makes a macrotask as it is.
        if !state.tasks().borrow().contains(state.status().id, key) {
            return false;
        }
        if self.phase.get() != Phase::Tokio {
            return self.divert_wake_by_poll(state, key);
        }
        // Rule 5: data for the loop's own sockets beats a timeout of tokio's.
        self.collect_sources_once(state);
        self.wakes.queue_as_found(state, key);
        self.passes.interrupt();
        true
    }

    #[inline(never)]
    fn divert_wake_by_poll(&self, state: &Loop, key: TaskKey) -> bool {
        let phase = self.phase.get();
        if phase == Phase::Polling {
            if state.tasks().borrow().is_queued(key.index()) || self.wakes.try_count(state, key) {
                return false;
            }
        } else if state.tasks().borrow().latest == Latest::Task(key.index()) {
            // The task has yielded. `FuturesUnordered` wakes it too whenever it has polled all that
            // it holds, which would undo that.
            withdraw(state, key);
        }
        self.wakes.queue_as_yield(state, key);
        true
    }

    /// Call it after a poll. tokio runs its tasks between any two polls of `block_on`'s future, and
    /// so does the loop if that has woken itself, and has nothing else whose order could change.
    #[inline(never)]
    pub(super) fn yield_if_root_is_alone(&self, state: &Loop) {
        let tasks = state.tasks().borrow();
        let &[index] = tasks.queued() else { return };
        let is_root = |index| {
            matches!(
                tasks.get(index).map(|it| it.joiner()),
                Some(Joiner::BlockOn)
            )
        };
        if tasks.latest != Latest::Task(index) || !is_root(index) {
            return;
        }
        let key = tasks.key(state.status().id, index);
        drop(tasks);
        let has_callbacks = |queue| !state.microtasks().queued(queue).is_empty();
        let has_company = has_callbacks(MicrotaskQueue::NextTick)
            || has_callbacks(MicrotaskQueue::CheckpointEnd)
            || state.macrotasks().has_queued()
            || state.inbox().shared().has_any()
            || state.seams().window.with(|it| it.is_frame_requested(state));
        if !has_company {
            withdraw(state, key);
            self.wakes.queue_as_found(state, key);
        }
    }
}

fn withdraw(state: &Loop, key: TaskKey) {
    let place = state.tasks().borrow_mut().withdraw(key.index());
    place.inspect(|&place| state.announce(|| Event::MicrotaskWithdrawn(place)));
}
