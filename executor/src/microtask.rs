//! Callbacks that run in a checkpoint.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::Location;

use crate::diagnostic::Origin;
use crate::probe::Event;
use crate::state::{self, Loop};
use crate::task::CALLBACK;

/// Calls `f` from the back of the microtask queue: before any timer, I/O or other macrotask.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn queue_microtask(f: impl FnOnce() + 'static) {
    state::require_loop("`queue_microtask`");
    let callback = Callback::new(Location::caller(), f);
    state::with(|state| state.queue_microtask(callback));
}

/// Calls `f` ahead of the microtasks, as Node's `process.nextTick` does.
///
/// From a macrotask, that is before any microtask. From a microtask, which is where a task's code
/// runs, it is once the microtask queue has run dry.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn next_tick(f: impl FnOnce() + 'static) {
    state::require_loop("`next_tick`");
    let callback = Callback::new(Location::caller(), f);
    state::with(|state| {
        state.probe(|| Event::MicrotaskQueued(Microtask::NextTick(callback.location)));
        state.microtasks.next_ticks.borrow_mut().push_back(callback);
        state.host.notice_work();
    });
}

/// A closure of the user's, and where it was handed over.
pub(crate) struct Callback {
    pub(crate) location: &'static Location<'static>,
    pub(crate) closure: Box<dyn FnOnce()>,
}

impl Callback {
    pub(crate) fn new(location: &'static Location<'static>, f: impl FnOnce() + 'static) -> Self {
        Self {
            location,
            closure: Box::new(f),
        }
    }
}

/// Something that a checkpoint runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Microtask {
    /// A poll of the task with this index, unless it has ended since it was queued.
    Task(u32),
    Callback(&'static Location<'static>),
    NextTick(&'static Location<'static>),
}

pub(crate) struct Microtasks {
    /// How many more may run before the checkpoint looks up from its queue.
    pub(crate) countdown: Cell<u32>,
    /// One for each `CALLBACK` in the queue of `Tasks`.
    pub(crate) callbacks: RefCell<VecDeque<Callback>>,
    pub(crate) next_ticks: RefCell<VecDeque<Callback>>,
    /// Run once a checkpoint has nothing else left.
    pub(crate) at_end: RefCell<VecDeque<Callback>>,
}

impl Microtasks {
    pub(crate) const fn new() -> Self {
        Self {
            countdown: Cell::new(0),
            callbacks: RefCell::new(VecDeque::new()),
            next_ticks: RefCell::new(VecDeque::new()),
            at_end: RefCell::new(VecDeque::new()),
        }
    }
}

impl Loop {
    pub(crate) fn queue_microtask(&self, callback: Callback) {
        self.probe(|| Event::MicrotaskQueued(Microtask::Callback(callback.location)));
        self.microtasks.callbacks.borrow_mut().push_back(callback);
        self.tasks.borrow_mut().queue.push(CALLBACK);
        self.host.notice_work();
    }

    /// Calls `callback` when the current checkpoint, or else the next one, has run dry.
    pub(crate) fn at_checkpoint_end(&self, callback: Callback) {
        self.microtasks.at_end.borrow_mut().push_back(callback);
        self.host.notice_work();
    }

    #[inline(never)]
    pub(crate) fn run_microtask_callback(&self) {
        let callback = self.microtasks.callbacks.borrow_mut().pop_front();
        self.run_callback(callback.expect("one is queued for each marker"));
    }

    pub(crate) fn run_callback(&self, callback: Callback) {
        self.call(Origin::Callback(callback.location), callback.closure);
    }

    /// The front of the microtask queue.
    pub(crate) fn next_microtask(&self) -> Option<Microtask> {
        Some(match *self.tasks.borrow().queue.as_slice().first()? {
            CALLBACK => Microtask::Callback(self.microtasks.callbacks.borrow().front()?.location),
            index => Microtask::Task(index),
        })
    }

    /// Whether a checkpoint would have work from this thread.
    pub(crate) fn has_microtasks(&self) -> bool {
        !self.tasks.borrow().queue.is_empty()
            || !self.microtasks.next_ticks.borrow().is_empty()
            || !self.microtasks.at_end.borrow().is_empty()
    }

    pub(crate) fn origin_of(&self, microtask: Microtask) -> Option<Origin> {
        match microtask {
            Microtask::Task(index) => self.tasks.borrow().info(index).map(Origin::Task),
            Microtask::Callback(location) | Microtask::NextTick(location) => {
                Some(Origin::Callback(location))
            }
        }
    }
}
