//! What the loop does to a task: start it, queue it, poll it and end it.

use std::mem::{self, ManuallyDrop};
use std::task::Poll;

use microtick_common::budget;

use super::{Event, Loop, Macrotask, Microtask, Work, waker_of};
use crate::platform::hooks;
use crate::report::Origin;
use crate::task::cell::{Claim, TaskRef, Uncollected};
use crate::task::{Joiner, Latest, TaskKey, Woken};

/// One poll of a task. A closure would add a frame, and after a system call each return is mispredicted.
pub(crate) struct TaskPoll(Claim, TaskKey);

impl TaskPoll {
    #[inline(always)]
    pub(crate) fn run(self, state: &Loop) {
        state.poll_task(self.0, self.1);
    }
}

impl Loop {
    /// Puts a new task at the back of the microtask queue.
    #[inline(always)]
    pub(crate) fn start_task(&self, task: TaskRef) {
        let index = self.tasks.borrow_mut().insert(task, true);
        self.add_work(Work::Microtask, move || Some(Event::Spawned(index)));
    }

    /// Runs the turn that polls `block_on`'s task for the first time.
    pub(crate) fn start_root(&self, root: &TaskRef) {
        let index = root.index();
        self.run_turn(Macrotask::Root(index), || {
            let key = self.tasks.borrow().key(self.status().id, index);
            let (claim, _entered) = (root.claim_future()?, self.tasks.borrow().enter(index));
            self.tasks.borrow_mut().latest = Latest::Task(index);
            self.poll_within_guest(claim, key);
            self.monitor
                .after_macrotask(&self.clock, &Origin::Task(root.info()));
            None
        });
    }

    /// Carries out a wake for this loop, and tells the seams.
    pub(crate) fn queue_task(&self, key: TaskKey) {
        let woken = self.tasks.borrow_mut().wake(key);
        if woken == Woken::Queued {
            let task = Microtask::Task(key.index());
            self.add_work(Work::Microtask, || Some(Event::MicrotaskQueued(task)));
        } else if let Some((priority, action)) = self.macrotasks.take_deferred(key) {
            self.queue_macrotask(priority, Macrotask::Wake(action));
        }
    }

    #[inline(always)]
    pub(super) fn poll_task(&self, claim: Claim, key: TaskKey) {
        hooks::interleave();
        self.update(|status| status.polls += 1);
        let poll = claim.poll(ManuallyDrop::new(waker_of(key)));
        budget::set_refused(false);
        if let Poll::Ready(panic) = poll {
            self.retire_task(key.index(), panic);
        }
    }

    /// As [`Self::poll_task`], in the task's context and with the seams told.
    #[inline(never)]
    pub(super) fn poll_within_seams(&self, claim: Claim, key: TaskKey) {
        let _entered = self.tasks.borrow().enter(key.index());
        let poll = || self.poll_within_guest(claim, key);
        self.announce_microtask(Microtask::Task(key.index()), poll);
    }

    #[inline(never)]
    pub(super) fn poll_within_guest(&self, claim: Claim, key: TaskKey) {
        match self.seams.guest.get() {
            Some(guest) => guest.wrap_poll(self, TaskPoll(claim, key)),
            None => self.poll_task(claim, key),
        }
    }

    /// Ends the task at `index` now, unless it is running or has ended. Its destructor's panic is
    /// reported, since its handle says "cancelled".
    pub(crate) fn cancel_task(&self, index: u32) {
        let task = self.tasks.borrow().get(index).cloned();
        if let Some((claim, task)) = task.and_then(|it| Some((it.claim_future()?, it))) {
            self.announce(|| Event::Dropping(index));
            let _entered = self.tasks.borrow().context(index).enter();
            let outer = mem::replace(&mut self.tasks.borrow_mut().latest, Latest::Task(index));
            claim.cancel();
            self.retire_task(index, task.take_panic());
            self.tasks.borrow_mut().latest = outer;
        }
    }

    /// Takes a task that has just ended out of the table, and tells whoever wants its outcome.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    fn retire_task(&self, index: u32, stray_panic: Uncollected) {
        let task = self.tasks.borrow_mut().remove(index);
        let task = task.expect("a task keeps its slot until it ends");
        task.report(&self.reporter, stray_panic);
        match task.joiner() {
            Joiner::Absent if task.has_failed() => task.report_held_panic(&self.reporter),
            Joiner::Absent => {}
            Joiner::Detached => task.report(&self.reporter, task.drop_outcome()),
            Joiner::Task(key) => self.wake(key),
            Joiner::Foreign(key) => {
                task.set_joiner(Joiner::Absent);
                let waker = self.tasks.borrow_mut().joiners.remove(key);
                self.wake_foreign(waker);
            }
            Joiner::BlockOn => {
                self.update(|status| status.has_root_ended = true);
                if let Some(payload) = task.take_panic() {
                    self.reporter
                        .unwind_from_root(Origin::Task(task.info()), *payload);
                }
            }
        }
        self.tasks.borrow_mut().last_ended = Some(task);
    }
}
