//! Rules 1 and 2: the microtask queues, and the checkpoint that empties them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem;
use std::panic::Location;

use super::waker::wake_slowly;
use super::{Callback, Event, Loop, Origin};
use crate::task::{CALLBACK, TaskKey};

/// Something that a checkpoint runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Microtask {
    /// A poll of the task with this index, unless it has ended since it was queued.
    Task(u32),
    Callback(&'static Location<'static>),
    NextTick(&'static Location<'static>),
}

pub(super) struct Microtasks {
    /// How many more may run before the checkpoint pauses for its rare duties. It is the one thing
    /// that the inner loop tests.
    countdown: Cell<u32>,
    /// One for each `CALLBACK` in the queue of `Tasks`.
    callbacks: RefCell<VecDeque<Callback>>,
    next_ticks: RefCell<VecDeque<Callback>>,
    /// Run once a checkpoint has nothing else left.
    at_end: RefCell<VecDeque<Callback>>,
}

impl Microtasks {
    pub(super) const fn new() -> Self {
        Self {
            countdown: Cell::new(0),
            callbacks: RefCell::new(VecDeque::new()),
            next_ticks: RefCell::new(VecDeque::new()),
            at_end: RefCell::new(VecDeque::new()),
        }
    }

    /// How many more microtasks run before the next pause.
    #[inline]
    pub(super) fn countdown(&self) -> u32 {
        self.countdown.get()
    }

    pub(super) fn pause_before_next(&self) {
        self.countdown.set(0);
    }

    pub(super) fn capacity(&self) -> usize {
        self.callbacks.borrow().capacity() + self.next_ticks.borrow().capacity()
    }

    pub(super) fn shrink_to_fit(&self) {
        for queue in [&self.next_ticks, &self.callbacks, &self.at_end] {
            queue.borrow_mut().shrink_to_fit();
        }
    }

    #[cfg(all(feature = "sim", not(loom)))]
    pub(super) fn queue(&self, which: super::CallbackQueue) -> &RefCell<VecDeque<Callback>> {
        match which {
            super::CallbackQueue::NextTicks => &self.next_ticks,
            _ => &self.callbacks,
        }
    }

    pub(super) fn take_callbacks(&self) -> impl Iterator<Item = Callback> + use<> {
        let queues = [&self.next_ticks, &self.callbacks, &self.at_end];
        queues.map(RefCell::take).into_iter().flatten()
    }
}

impl Loop {
    /// Call it at the start of a turn, whose macrotask may run the first microtask.
    #[inline(always)]
    pub(super) fn prepare_checkpoint(&self) {
        self.stopwatch.begin_checkpoint();
        (self.microtasks.countdown).set(u32::from(!self.is_watched()));
    }

    #[inline(always)]
    pub(super) fn checkpoint(&self) {
        if self.has_microtasks() || self.has_remote_wakes() {
            self.run_microtasks();
        }
        self.announce(|| Event::TurnFinished);
        self.time_turn();
    }

    /// The whole of a macrotask that wakes `task`. That is nearly always the first microtask, and
    /// then need not go through the queue.
    #[inline(always)]
    pub(super) fn resume(&self, task: TaskKey) {
        let is_plain = task.loop_id() == self.probes.fast_path_id() && !self.has_next_ticks();
        match is_plain.then(|| self.tasks().claim_if_next(task)).flatten() {
            Some(claim) => {
                self.microtasks.countdown.set(0);
                self.poll_task(claim, task.index(), task);
                // Rule 1: what it has queued goes ahead of its `next_tick` callbacks.
                if self.tasks().has_queued() {
                    self.drain_after_resume();
                }
            }
            None => wake_slowly(task),
        }
    }

    #[inline(never)]
    fn drain_after_resume(&self) {
        while self.run_until_pause() && self.pause_and_resume() {}
    }

    /// Runs them until none is left, or a panic has to unwind out of the loop.
    #[inline(never)]
    fn run_microtasks(&self) {
        let mut has_joined_remote_wakes = false;
        while !self.is_halted() {
            if self.has_next_ticks() {
                self.run_next_ticks();
            }
            while self.run_until_pause() && self.pause_and_resume() {}
            let has_more = self.has_next_ticks()
                || (!mem::replace(&mut has_joined_remote_wakes, true) && self.join_remote_wakes())
                || self.run_one_at_end();
            if !has_more {
                break;
            }
        }
    }

    pub(super) fn checkpoint_without_macrotask(&self) {
        self.refresh_probes();
        self.prepare_checkpoint();
        self.checkpoint();
    }

    /// Runs what was queued or woken while nobody ran the loop.
    pub(crate) fn run_pending_microtasks(&self) {
        if self.has_microtasks() || self.has_remote_wakes() {
            self.checkpoint_without_macrotask();
        }
    }

    /// Runs microtasks until the countdown or the queue runs out, and says whether any is left.
    #[inline(always)]
    fn run_until_pause(&self) -> bool {
        let countdown = &self.microtasks.countdown;
        loop {
            let mut tasks = self.tasks.borrow_mut();
            if countdown.get() == 0 {
                return tasks.has_queued();
            }
            let Some(index) = tasks.pop() else {
                return false;
            };
            countdown.update(|left| left - 1);
            if tasks.is_callback(index) {
                drop(tasks);
                self.run_first_of(&self.microtasks.callbacks);
            } else if let Some((claim, key)) = tasks.claim(self.id.get(), index) {
                drop(tasks);
                self.poll_task(claim, index, key);
            }
        }
    }

    /// While a probe watches, there is a pause before every microtask, and this runs it.
    #[cold]
    fn pause_and_resume(&self) -> bool {
        let goes_on = self.pause();
        if goes_on && self.is_watched() {
            self.run_watched_microtask();
        }
        goes_on
    }

    #[inline(never)]
    fn run_watched_microtask(&self) {
        let next = match self.tasks().queued()[0] {
            CALLBACK => Microtask::Callback(self.microtasks.callbacks.borrow()[0].location),
            index => Microtask::Task(index),
        };
        let mut run = || _ = self.run_until_pause();
        self.run_announced(next, || match next {
            Microtask::Task(_) => self.poll_within_probes(&mut run),
            _ => run(),
        });
    }

    /// Winds the countdown up again, unless the checkpoint must stop.
    fn pause(&self) -> bool {
        let stride = self.time_checkpoint();
        let goes_on = !self.is_halted();
        if goes_on {
            self.microtasks.countdown.set(stride);
        }
        goes_on
    }

    fn run_announced(&self, microtask: Microtask, run: impl FnOnce()) {
        self.announce(|| Event::MicrotaskStarted(microtask));
        run();
        self.announce(|| Event::MicrotaskFinished);
    }

    #[inline]
    fn has_next_ticks(&self) -> bool {
        !self.microtasks.next_ticks.borrow().is_empty()
    }

    #[inline(never)]
    fn run_next_ticks(&self) {
        let next_ticks = &self.microtasks.next_ticks;
        while self.has_next_ticks() && (self.microtasks.countdown() > 0 || self.pause()) {
            self.microtasks.countdown.update(|left| left - 1);
            let next = Microtask::NextTick(next_ticks.borrow()[0].location);
            self.run_announced(next, || self.run_first_of(next_ticks));
        }
    }

    #[inline]
    fn run_one_at_end(&self) -> bool {
        let runs = !self.microtasks.at_end.borrow().is_empty() && !self.is_halted();
        if runs {
            self.run_first_of(&self.microtasks.at_end);
        }
        runs
    }

    #[inline(never)]
    fn run_first_of(&self, queue: &RefCell<VecDeque<Callback>>) {
        let callback = queue.borrow_mut().pop_front().expect("one is queued");
        self.stopwatch.note_callback(callback.location);
        self.call(Origin::Callback(callback.location), callback.closure);
    }

    pub(crate) fn queue_microtask(&self, callback: Callback) {
        self.announce(|| Event::MicrotaskQueued(Microtask::Callback(callback.location)));
        self.microtasks.callbacks.borrow_mut().push_back(callback);
        self.tasks.borrow_mut().queue_callback();
    }

    pub(crate) fn queue_next_tick(&self, callback: Callback) {
        self.announce(|| Event::MicrotaskQueued(Microtask::NextTick(callback.location)));
        self.microtasks.next_ticks.borrow_mut().push_back(callback);
    }

    /// Calls `callback` when the current checkpoint, or else the next one, has run dry.
    pub(crate) fn at_checkpoint_end(&self, callback: Callback) {
        self.announce(|| Event::CheckpointRequested);
        self.microtasks.at_end.borrow_mut().push_back(callback);
    }

    /// Whether a checkpoint would have work from this thread.
    #[inline(always)]
    pub(super) fn has_microtasks(&self) -> bool {
        self.tasks().has_queued()
            || self.has_next_ticks()
            || !self.microtasks.at_end.borrow().is_empty()
    }

    /// Every `next_tick` callback and then every microtask, oldest first.
    pub(crate) fn queued_microtasks(&self) -> Vec<Microtask> {
        let next_ticks = self.microtasks.next_ticks.borrow();
        let (tasks, callbacks) = (self.tasks(), self.microtasks.callbacks.borrow());
        let mut callbacks = callbacks.iter();
        let microtasks = tasks.queued().iter().filter_map(|&index| match index {
            CALLBACK => Some(Microtask::Callback(callbacks.next()?.location)),
            index => Some(Microtask::Task(index)),
        });
        let next_ticks = (next_ticks.iter()).map(|callback| Microtask::NextTick(callback.location));
        next_ticks.chain(microtasks).collect()
    }

    /// The code that `microtask` is about to run. A task that has ended has none.
    pub(crate) fn origin_of_microtask(&self, microtask: Microtask) -> Option<Origin> {
        match microtask {
            Microtask::Task(index) => self.tasks().info(index).map(Origin::Task),
            Microtask::Callback(location) | Microtask::NextTick(location) => {
                Some(Origin::Callback(location))
            }
        }
    }
}
