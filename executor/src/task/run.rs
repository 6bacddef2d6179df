//! What the loop does to a task: start it, wake it, poll it and end it.

use std::mem::ManuallyDrop;
use std::task::{Context, Poll};

use super::Word;
use super::cell::{Claim, Joiner, Stray, TaskRef};
use crate::diagnostic::Origin;
use crate::microtask::Microtask;
use crate::probe::Event;
use crate::state::Loop;
use crate::sys::hooks;

impl Loop {
    /// Puts a new task at the back of the microtask queue.
    #[inline]
    pub(super) fn start_task(&self, task: TaskRef) {
        if self.fast_path_id.get() == self.id.get() {
            self.tasks.borrow_mut().insert_queued(task);
        } else {
            self.start_task_slowly(task);
        }
    }

    #[cold]
    fn start_task_slowly(&self, task: TaskRef) {
        let word = self.tasks.borrow_mut().insert(self.id.get(), task);
        self.probe(|| Event::Spawning);
        self.wake(word);
    }

    /// A wake on the loop's thread, with everything that the waker's fast path leaves out.
    pub(crate) fn wake(&self, word: Word) {
        let mut tasks = self.tasks.borrow_mut();
        let queued_before = tasks.queue.as_slice().len();
        let is_task = tasks.try_queue(word);
        let is_newly_queued = tasks.queue.as_slice().len() > queued_before;
        drop(tasks);
        if is_newly_queued {
            self.probe(|| Event::MicrotaskQueued(Microtask::Task(word.index())));
            self.host.notice_work();
        } else if !is_task {
            self.wake_relay(word);
        }
    }

    pub(super) fn abort_task(&self, task: &TaskRef) {
        if !task.has_ended() {
            task.mark_aborted();
            let word = self.tasks.borrow().word(self.id.get(), task.index());
            self.wake(word);
        }
    }

    /// Runs microtasks until the countdown or the queue runs out, and says whether any is left.
    #[inline(always)]
    pub(crate) fn run_microtasks_until_countdown(&self) -> bool {
        let countdown = &self.microtasks.countdown;
        loop {
            let mut tasks = self.tasks.borrow_mut();
            if countdown.get() == 0 {
                return !tasks.queue.is_empty();
            }
            let Some(index) = tasks.queue.pop() else {
                return false;
            };
            countdown.update(|left| left - 1);
            if index == super::CALLBACK {
                drop(tasks);
                self.run_microtask_callback();
            } else if let Some((claim, word)) = tasks.claim(self.id.get(), index) {
                drop(tasks);
                self.poll_task(claim, word);
            }
        }
    }

    #[inline(always)]
    pub(super) fn poll_task(&self, claim: Claim, word: Word) {
        hooks::interleave();
        self.polls.update(|polls| polls + 1);
        let waker = ManuallyDrop::new(word.waker());
        if let Poll::Ready(stray) = claim.poll(&mut Context::from_waker(&waker)) {
            self.retire_task(word.index(), stray);
        }
    }

    /// Takes a task that has just ended out of the table, and tells whoever wants its outcome.
    #[inline]
    fn retire_task(&self, index: u32, stray: Stray) {
        let task = self.tasks.borrow_mut().remove(index);
        let task = task.expect("a task keeps its slot until it ends");
        self.report_stray(&task, stray);
        match task.joiner() {
            Joiner::Absent => {}
            Joiner::Detached => self.report_stray(&task, task.drop_outcome()),
            Joiner::Task(word) => word.wake(),
            Joiner::Foreign(key) => self.wake_foreign_joiner(&task, key),
            Joiner::BlockOn => self.retire_root(&task),
        }
    }

    #[inline]
    pub(super) fn report_stray(&self, task: &TaskRef, stray: Stray) {
        if let Some(payload) = stray {
            self.handle_panic(Origin::Task(task.info()), *payload);
        }
    }

    /// Drops every task's future, for the loop's end. Says whether there were any.
    pub(crate) fn cancel_tasks(&self) -> bool {
        let indices: Vec<u32> = self.tasks.borrow().indices().collect();
        for &index in &indices {
            let task = self.tasks.borrow().get(index).cloned();
            task.inspect(|task| self.cancel_task(task));
        }
        !indices.is_empty()
    }

    /// Ends a task now. Its destructor's panic is reported, since its handle says "cancelled".
    pub(super) fn cancel_task(&self, task: &TaskRef) {
        if let Some(claim) = task.claim_future() {
            claim.cancel();
            self.retire_task(task.index(), task.take_panic());
        }
    }
}
