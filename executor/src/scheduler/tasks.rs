//! What the loop does to a task: start it, wake it, poll it and end it.

use std::cell::Ref;
use std::mem::ManuallyDrop;
use std::task::{Context, Poll, Waker};

use microtick_common::budget;

use super::waker::{key_of, waker_of};
use super::{Event, Job, Loop, Microtask, Origin, Priority, When};
use crate::platform::hooks;
use crate::task::cell::{Claim, Joiner, TaskRef, Uncollected};
use crate::task::{TaskKey, Tasks};

impl Loop {
    /// The table, to read. No user code may run while it is held.
    #[inline]
    pub(crate) fn tasks(&self) -> Ref<'_, Tasks> {
        self.tasks.borrow()
    }

    /// The task that is being polled or dropped.
    pub(crate) fn running_task(&self) -> Option<TaskRef> {
        let tasks = self.tasks();
        (tasks
            .get(self.stopwatch.latest())
            .filter(|task| task.is_busy()))
        .cloned()
    }

    /// Puts a new task at the back of the microtask queue.
    #[inline]
    pub(crate) fn start_task(&self, task: TaskRef) {
        if self.is_watched() {
            self.start_watched_task(task);
        } else {
            self.tasks.borrow_mut().insert_queued(task);
        }
    }

    #[cold]
    fn start_watched_task(&self, task: TaskRef) {
        let key = self.tasks.borrow_mut().insert(self.id.get(), task);
        self.announce(|| Event::Spawning);
        self.wake(key);
    }

    /// A wake on the loop's thread, with everything that the waker's fast path leaves out.
    pub(super) fn wake(&self, key: TaskKey) {
        let mut tasks = self.tasks.borrow_mut();
        let queued_before = tasks.queued().len();
        let is_task = tasks.try_queue(key);
        let is_newly_queued = tasks.queued().len() > queued_before;
        drop(tasks);
        if is_newly_queued {
            self.announce(|| Event::MicrotaskQueued(Microtask::Task(key.index())));
        } else if !is_task {
            self.wake_deferred(key);
        }
    }

    /// Whether `key` names a task of this loop that has not ended.
    pub(crate) fn is_task(&self, key: TaskKey) -> bool {
        let tasks = self.tasks();
        tasks.get(key.index()).is_some() && tasks.key(self.id.get(), key.index()) == key
    }

    /// Wakes a task by a macrotask, as if it had awaited `yield_now`.
    ///
    /// If it has just been polled, that goes for a wake during the poll too. `FuturesUnordered` makes
    /// one whenever it has polled all that it holds, which would undo the yield.
    #[allow(dead_code, reason = "only some probes need it")]
    pub(crate) fn yield_task(&self, key: TaskKey) {
        if self.stopwatch.latest() == key.index() {
            let place = self.tasks.borrow_mut().withdraw(key.index());
            place.inspect(|&place| self.announce(|| Event::MicrotaskWithdrawn(place)));
        }
        self.schedule(
            Job::Wake(waker_of(key)),
            When::Queued(Priority::UserVisible),
        );
    }

    pub(crate) fn abort_task(&self, task: &TaskRef) {
        if !task.has_ended() {
            task.mark_aborted();
            let key = self.tasks().key(self.id.get(), task.index());
            self.wake(key);
        }
    }

    #[inline(always)]
    pub(super) fn poll_task(&self, claim: Claim, index: u32, key: TaskKey) {
        hooks::interleave();
        self.polls.update(|polls| polls + 1);
        self.stopwatch.note_task(index);
        let waker = ManuallyDrop::new(waker_of(key));
        let poll = claim.poll(&mut Context::from_waker(&waker));
        budget::set_refused(false);
        if let Poll::Ready(panic) = poll {
            self.retire_task(index, panic);
        }
    }

    /// Takes a task that has just ended out of the table, and tells whoever wants its outcome.
    #[inline(always)]
    fn retire_task(&self, index: u32, panic: Uncollected) {
        let task = self.tasks.borrow_mut().remove(index);
        let task = task.expect("a task keeps its slot until it ends");
        self.report_uncollected(&task, panic);
        match task.joiner() {
            Joiner::Absent if task.has_panicked() => self.report_held_panic(&task),
            Joiner::Absent => {}
            Joiner::Detached => self.report_uncollected(&task, task.drop_outcome()),
            Joiner::Task(key) => self.wake_any(key),
            Joiner::Foreign(key) => self.wake_foreign_joiner(&task, key),
            Joiner::BlockOn => self.retire_root(&task),
        }
        self.stopwatch.note_ended(task);
    }

    #[inline]
    pub(crate) fn report_uncollected(&self, task: &TaskRef, panic: Uncollected) {
        #[cold]
        #[inline(never)]
        fn report(state: &Loop, task: &TaskRef, panic: Uncollected) {
            if let Some(payload) = panic {
                state.handle_panic(Origin::Task(task.info()), *payload);
            }
        }
        if panic.is_some() {
            report(self, task, panic);
        }
    }

    /// Has the end of `task` wake `waker`, or with `None`, detaches it.
    #[inline]
    pub(crate) fn set_joiner(&self, task: &TaskRef, waker: Option<&Waker>) {
        let joiner = match waker {
            Some(waker) => key_of(waker).map_or_else(|| self.keep_joiner(waker), Joiner::Task),
            None => Joiner::Detached,
        };
        let replaced = task.joiner();
        task.set_joiner(joiner);
        if let Joiner::Foreign(key) = replaced {
            self.take_foreign_joiner(key);
        }
    }

    /// A task's cell has no room for another library's waker.
    fn keep_joiner(&self, waker: &Waker) -> Joiner {
        let waker = waker.clone();
        Joiner::Foreign(self.joiners.borrow_mut().insert(waker))
    }

    #[inline(never)]
    fn take_foreign_joiner(&self, key: usize) -> Option<Waker> {
        self.joiners.borrow_mut().try_remove(key)
    }

    fn wake_foreign_joiner(&self, task: &TaskRef, key: usize) {
        task.set_joiner(Joiner::Absent);
        if let Some(waker) = self.take_foreign_joiner(key) {
            self.wake_foreign(waker);
        }
    }

    /// Drops every task's future, for the loop's end. Says whether there were any.
    pub(super) fn cancel_tasks(&self) -> bool {
        let indices: Vec<u32> = self.tasks().indices().collect();
        for &index in &indices {
            let task = self.tasks().get(index).cloned();
            task.inspect(|task| self.cancel_task(task));
        }
        !indices.is_empty()
    }

    /// Ends a task now. Its destructor's panic is reported, since its handle says "cancelled".
    pub(crate) fn cancel_task(&self, task: &TaskRef) {
        if let Some(claim) = task.claim_future() {
            self.announce(|| Event::Dropping(task.index()));
            let caller = self.running_task();
            self.stopwatch.note_task(task.index());
            claim.cancel();
            self.retire_task(task.index(), task.take_panic());
            // One task can end another, as by a simulated crash, and then goes on.
            if let Some(caller) = caller {
                self.stopwatch.note_task(caller.index());
            }
        }
    }
}
