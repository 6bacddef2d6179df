//! Rules 1 to 3: queueing microtasks, and the checkpoint that runs them.

use std::mem;

use super::MicrotaskQueue::{self, CheckpointEnd, Main, NextTick};
use super::{Event, Loop, Microtask, Work};
use crate::support::Callback;
use crate::task::{Latest, LoopId, Next};

impl Loop {
    pub(crate) fn queue_microtask(&self, queue: MicrotaskQueue, callback: Callback) {
        let location = callback.location;
        self.microtasks.push(queue, callback);
        if queue == Main {
            self.tasks.borrow_mut().queue_callback();
        }
        self.add_work(Work::Microtask, || match queue {
            NextTick => Some(Event::MicrotaskQueued(Microtask::NextTick(location))),
            Main => Some(Event::MicrotaskQueued(Microtask::Callback(location))),
            CheckpointEnd => None,
        });
    }

    /// Whether a checkpoint would have anything to run.
    pub(super) fn has_microtasks(&self) -> bool {
        let has_any = |queue| self.microtasks.has_any(queue);
        let has_callbacks = has_any(NextTick) || has_any(CheckpointEnd);
        has_callbacks || self.tasks.borrow().has_queued() || self.inbox.has_wakes()
    }

    /// Runs a checkpoint with no macrotask, for what was queued or woken from outside the loop.
    /// Returns `false` if there is nothing.
    pub(crate) fn run_pending_microtasks(&self) -> bool {
        let has_any = self.has_microtasks();
        if has_any {
            self.seams.refresh();
            self.checkpoint();
        }
        has_any
    }

    /// Runs microtasks until none is left, or a panic has to unwind out of the loop.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub(super) fn checkpoint(&self) {
        self.monitor.begin_checkpoint();
        let (id, mut has_joined_remote_wakes) = (self.status().id, false);
        loop {
            while self.microtasks.has_any(NextTick) && !self.reporter.is_halted() {
                if self.monitor.try_count_microtask() {
                    self.run_callback_from(NextTick);
                } else {
                    self.check_checkpoint();
                }
            }
            while self.run_next_microtask(id) {}
            if self.reporter.is_halted() {
                break;
            } else if self.microtasks.has_any(NextTick) {
                continue;
            }
            // Rule 3: once a checkpoint, so that no thread can keep it open.
            if !mem::replace(&mut has_joined_remote_wakes, true) && self.inbox.has_wakes() {
                self.announce(|| Event::JoiningRemoteWakes);
                self.inbox.take_wakes(|key| self.queue_task(key));
            } else if self.microtasks.has_any(CheckpointEnd) {
                self.run_callback(self.microtasks.pop(CheckpointEnd));
            } else {
                break;
            }
        }
        self.announce(|| Event::TurnFinished);
        // The clock keeps this bound on the time, so that `gather` need not read it for the next turn.
        if self.monitor.needs_end_of_turn(self.clock.update_bound()) {
            self.monitor
                .end_turn(&self.clock, &self.reporter, self.facts());
        }
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn check_checkpoint(&self) {
        self.monitor
            .check_checkpoint(&self.clock, &self.reporter, || self.facts());
    }

    /// Returns `false` if there is none, or the loop has halted.
    #[inline(always)]
    fn run_next_microtask(&self, id: LoopId) -> bool {
        let mut tasks = self.tasks.borrow_mut();
        if !tasks.has_queued() || self.reporter.is_halted() {
            return false;
        }
        if !self.monitor.try_count_microtask() {
            drop(tasks);
            self.check_checkpoint();
            return true;
        }
        let next = tasks.take_next(id);
        drop(tasks);
        match next {
            Next::Task(claim, key) if !self.seams.wraps_polls.get() => self.poll_task(claim, key),
            Next::Task(claim, key) if !self.seams.is_active() => self.poll_within_guest(claim, key),
            Next::Task(claim, key) | Next::TaskWithContext(claim, key) => {
                self.poll_within_seams(claim, key);
            }
            Next::Callback => self.run_callback_from(Main),
            Next::Ended(index) => self.announce_microtask(Microtask::Task(index), || {}),
        }
        true
    }

    #[inline(never)]
    fn run_callback_from(&self, queue: MicrotaskQueue) {
        let callback = self.microtasks.pop(queue);
        self.tasks.borrow_mut().latest = Latest::Callback(callback.location);
        let microtask = match queue {
            NextTick => Microtask::NextTick(callback.location),
            _ => Microtask::Callback(callback.location),
        };
        let _entered = callback.context.clone().enter();
        self.announce_microtask(microtask, || _ = self.run_callback(callback));
    }

    /// Tells the seams of a microtask, which `run` carries out.
    pub(super) fn announce_microtask(&self, microtask: Microtask, run: impl FnOnce()) {
        (self.seams.chooser).with(|it| it.before_microtask(self, microtask));
        self.announce(|| Event::MicrotaskStarted(microtask));
        run();
        self.after_code(|| Event::MicrotaskFinished);
    }
}
