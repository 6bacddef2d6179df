//! Rule 5: the order in which callbacks, posts, sources and timers join the macrotask queues.

use std::iter;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Look, Loop, Macrotask, Priority};
use crate::platform::io;

/// Few enough timers that each is still in the processor's cache when its turn comes.
const BATCH: usize = 64;
const ALL: usize = usize::MAX;

impl Loop {
    /// Between turns: queues what has become ready.
    ///
    /// Due timers go behind what is queued, and whatever is queued next collects them first, as does
    /// the first source to be watched. So with no I/O to look for, they can stay where they are
    /// until it is their turn.
    #[inline(always)]
    pub(super) fn gather(&self) {
        let bound = timers::virtual_now().unwrap_or_else(|| self.stopwatch.bound_since_last_turn());
        if io::any_watched() {
            if self.is_look_due(bound) || timers::may_be_due(bound) {
                return self.queue_sources_and_due_timers();
            }
        } else if timers::may_be_due(bound) && !self.has_macrotask_ahead_of_timers() {
            self.queue_timers_due_by(self.now_with_posts_queued(), BATCH);
            return self.prefetch_sleepers::<BATCH>();
        }
        self.queue_posts();
    }

    /// Queues a macrotask that becomes ready now, behind the posts and timers that already are.
    #[inline(always)]
    pub(super) fn queue_macrotask(&self, priority: Priority, macrotask: Macrotask) {
        self.queue_posts_and_due_timers();
        self.push_macrotask(priority, macrotask);
    }

    /// It changes no order, so whoever wants to see every ready macrotask may call it at any time.
    #[inline(always)]
    pub(crate) fn queue_posts_and_due_timers(&self) {
        let bound = || timers::virtual_now().unwrap_or_else(|| self.stopwatch.upper_bound());
        if timers::any_armed() && timers::may_be_due(bound()) {
            self.queue_timers_due_by(self.now_with_posts_queued(), ALL);
        } else {
            self.queue_posts();
        }
    }

    fn queue_sources_and_due_timers(&self) {
        let now = self.now_with_posts_queued();
        if self.is_look_due(now) {
            self.look(Look::Routine);
        }
        self.queue_timers_due_by(now, ALL);
    }

    /// Reads the clock first, so that no timer due by then overtakes a post made before it.
    fn now_with_posts_queued(&self) -> Instant {
        let now = self.now();
        self.queue_posts();
        now
    }

    fn queue_timers_due_by(&self, moment: Instant, limit: usize) {
        let mut due = iter::from_fn(|| timers::pop_due(moment)).take(limit);
        let Some(first) = due.next() else {
            return;
        };
        self.end_idle_period();
        let has_sources = io::any_watched();
        for (timer, ready_at) in iter::once(first).chain(due) {
            // Data that came before a timeout was due beats it, whoever notices the timer.
            if has_sources && !self.has_looked_since(ready_at) {
                self.look(Look::Required);
            }
            self.push_macrotask(Priority::UserVisible, Macrotask::Timer(timer));
        }
    }

    /// Queues the posts in the inbox, each behind the timers that were due when it was made.
    #[inline(always)]
    pub(crate) fn queue_posts(&self) {
        if self.has_new_posts() {
            self.queue_new_posts();
        }
    }

    fn queue_new_posts(&self) {
        self.take_new_posts(|posted_at| {
            self.queue_timers_due_by(timers::virtual_now().unwrap_or(posted_at), ALL);
            self.push_macrotask(Priority::UserVisible, Macrotask::Post);
        });
    }

    /// Call it once there can be posts. One has to take its place before a timer is armed or a
    /// virtual clock moves, because neither need read the real time, which is what the post carries.
    pub(super) fn order_posts_against_timers(&self) {
        timers::change_hooks(|hooks| hooks.before_change = Some(|| super::with(Loop::queue_posts)));
    }
}
