//! The order in which posts, I/O and timers join the macrotask queue: rule 5.

use std::{hint, iter};

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use crate::macrotask::Macrotask;
use crate::priority::Priority;
use crate::state::Loop;
use crate::sys::io;
use crate::task::Word;

/// Few enough timers that they and their tasks stay in the processor's cache.
const BATCH: usize = 64;
const ALL: usize = usize::MAX;

impl Loop {
    /// Between turns: queues what has become ready.
    ///
    /// Due timers go behind what is queued, and whatever is queued next collects them first, as does
    /// the first source to be watched. So with no I/O to look for, they can stay where they are
    /// until it is their turn.
    #[inline(always)]
    pub(crate) fn gather(&self) {
        if io::any_watched() {
            let now = self.now_with_posts_queued();
            self.look_for_io_if_overdue(now);
            self.queue_timers_due_by(now);
        } else if self.is_queue_inspected() {
            self.queue_posts_and_due_timers();
        } else if timers::any_armed() && !self.has_macrotask_ahead_of_timers() {
            self.take_timers_due_by(self.now_with_posts_queued(), BATCH);
            self.fetch_sleepers();
        } else {
            self.queue_posts();
        }
    }

    /// Reads the clock first, so that no timer due by then overtakes a post made before it.
    #[inline]
    fn now_with_posts_queued(&self) -> Instant {
        let now = Instant::now();
        self.queue_posts();
        now
    }

    /// By a probe, or by `explore`.
    #[inline]
    fn is_queue_inspected(&self) -> bool {
        self.probes.is_attached() || self.is_virtual.get()
    }

    #[inline]
    fn has_macrotask_ahead_of_timers(&self) -> bool {
        (self.peek_macrotask()).is_some_and(|(rank, _)| rank <= Priority::UserVisible.rank())
    }

    #[inline]
    pub(crate) fn queue_posts_and_due_timers(&self) {
        if timers::any_armed() {
            self.queue_timers_due_by(self.now_with_posts_queued());
        } else {
            self.queue_posts();
        }
    }

    #[inline]
    pub(crate) fn queue_timers_due_by(&self, moment: Instant) {
        if timers::may_be_due(moment) {
            self.take_timers_due_by(moment, ALL);
        }
    }

    fn take_timers_due_by(&self, moment: Instant, limit: usize) {
        let mut due = iter::from_fn(|| timers::pop_due(moment)).take(limit);
        let Some(first) = due.next() else {
            return;
        };
        self.end_idle_period();
        // Data that came before a timeout was due beats it, whoever notices the timer.
        let has_sources = io::any_watched();
        if has_sources {
            self.look_for_io_in_helpers_place();
            self.look_for_io_if_overdue(Instant::now());
        }
        for (timer, ready_at) in iter::once(first).chain(due) {
            if has_sources {
                self.look_for_io_unless_done_since(ready_at);
            }
            self.append_macrotask(Macrotask::Timer(timer));
        }
    }

    /// Reads the tasks that a full batch of timers will wake. Among many tasks each read misses
    /// the cache, and here the processor waits for them all together.
    fn fetch_sleepers(&self) {
        let queue = &self.macrotasks.queues.borrow()[Priority::UserVisible.rank()];
        if queue.len() == BATCH {
            let indices: [u32; BATCH] = std::array::from_fn(|place| match queue[place] {
                Macrotask::Timer(key) => timers::read_waker(key, Word::of).map_or(0, Word::index),
                _ => 0,
            });
            let tasks = self.tasks.borrow();
            hint::black_box(indices.map(|index| tasks.is_running(index)));
        }
    }
}
