//! The callbacks that wait for a checkpoint. Polls wait in the table of tasks.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::panic::Location;

use crate::support::{Callback, out_of_line};

/// Something that a checkpoint runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Microtask {
    /// A poll of the task with this index, unless it has ended since it was queued.
    Task(u32),
    Callback(&'static Location<'static>),
    NextTick(&'static Location<'static>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MicrotaskQueue {
    NextTick,
    /// It has one callback for each `CALLBACK` in the queue of the table of tasks.
    Main,
    /// For when a checkpoint has nothing else left.
    CheckpointEnd,
}

pub(crate) struct Microtasks {
    queues: RefCell<[VecDeque<Callback>; 3]>,
    /// Whether each queue has any. Every turn asks, and this spares it the borrow.
    has_any: [Cell<bool>; 3],
}

impl Microtasks {
    pub(super) const fn new() -> Self {
        Self {
            queues: RefCell::new([const { VecDeque::new() }; 3]),
            has_any: [const { Cell::new(false) }; 3],
        }
    }

    pub(super) fn push(&self, queue: MicrotaskQueue, callback: Callback) {
        self.queues.borrow_mut()[queue as usize].push_back(callback);
        self.has_any[queue as usize].set(true);
    }

    pub(super) fn pop(&self, queue: MicrotaskQueue) -> Callback {
        let callbacks = &mut self.queues.borrow_mut()[queue as usize];
        self.has_any[queue as usize].set(callbacks.len() > 1);
        callbacks.pop_front().expect("one is queued")
    }

    pub(super) fn has_any(&self, queue: MicrotaskQueue) -> bool {
        self.has_any[queue as usize].get()
    }

    /// The callbacks of one queue, oldest first.
    pub(crate) fn queued(&self, queue: MicrotaskQueue) -> RefMut<'_, [Callback]> {
        RefMut::map(self.queues.borrow_mut(), |it| {
            it[queue as usize].make_contiguous()
        })
    }

    pub(super) fn capacity(&self) -> usize {
        self.queues.borrow().iter().map(VecDeque::capacity).sum()
    }

    pub(super) fn shrink_to_fit(&self) {
        let mut queues = self.queues.borrow_mut();
        queues
            .iter_mut()
            .for_each(|it| out_of_line(|| it.shrink_to_fit()));
    }

    pub(super) fn take_all(&self) -> impl Iterator<Item = Callback> + use<> {
        self.has_any.iter().for_each(|has_any| has_any.set(false));
        self.queues.take().into_iter().flatten()
    }
}
