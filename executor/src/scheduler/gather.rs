//! Rule 5: the order in which callbacks, posts, sources and timers join the macrotask queues.

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Action, ActionKey, Event, Look, Loop, Macrotask, Priority, WindowEvent, Work};
use crate::platform::io;
use crate::support::out_of_line;

impl Loop {
    /// Between turns: queues what has become ready.
    #[inline(always)]
    pub(super) fn gather(&self) {
        let bound = timers::virtual_now().unwrap_or_else(|| self.clock.latest_bound());
        if timers::may_be_due(bound) || self.is_look_due(bound) {
            self.queue_sources_and_due_timers();
        } else {
            self.queue_posts();
        }
    }

    #[inline(never)]
    fn queue_sources_and_due_timers(&self) {
        // The clock is read first, so that no timer due by then overtakes a post made before it.
        let now = self.now();
        self.queue_posts();
        if self.is_look_due(now) {
            self.look(Look::Routine);
        }
        self.queue_timers_due_by(now);
    }

    #[inline(always)]
    fn is_look_due(&self, now: Instant) -> bool {
        // While what the last look found is queued, another would only find it again.
        let is_queued = || self.looks.last_found.get().is_some_and(io::is_live);
        io::any_watched() && self.looks.is_due(self.status().turns, now) && !out_of_line(is_queued)
    }

    /// Queues a macrotask that becomes ready now, behind the posts and timers that already are.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub(crate) fn queue_macrotask(&self, priority: Priority, macrotask: Macrotask) {
        let bound = || timers::virtual_now().unwrap_or_else(|| self.clock.upper_bound());
        if self.inbox.has_new_posts() || timers::any_armed() && timers::may_be_due(bound()) {
            out_of_line(move || {
                let now = self.now();
                self.queue_posts();
                self.queue_timers_due_by(now);
            });
        }
        self.push_macrotask(priority, macrotask);
    }

    /// Queues a macrotask right behind those that are queued.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub(super) fn push_macrotask(&self, priority: Priority, macrotask: Macrotask) {
        self.macrotasks.push(priority, macrotask);
        self.add_work(Work::Macrotask, move || {
            Some(Event::MacrotaskQueued(priority, macrotask))
        });
    }

    /// Takes an action out, unless it has started.
    pub(crate) fn cancel(&self, key: ActionKey) -> Option<Action> {
        let action = self.macrotasks.remove(key)?;
        self.add_work(Work::Cancelled, || {
            Some(Event::Cancelled(Macrotask::Callback(key)))
        });
        Some(action)
    }

    fn queue_timers_due_by(&self, moment: Instant) {
        while let Some((timer, ready_at)) = timers::pop_due(moment) {
            // Data that came before a timeout was due beats it, whoever notices the timer.
            if io::any_watched() && !self.looks.has_looked_since(ready_at) {
                self.look(Look::Required);
            }
            self.push_macrotask(Priority::UserVisible, Macrotask::Timer(timer));
            self.notify_window(WindowEvent::TimerQueued);
        }
    }

    /// Queues the posts in the inbox, each behind the timers that were due when it was made.
    #[inline]
    pub(crate) fn queue_posts(&self) {
        if self.inbox.has_new_posts() {
            out_of_line(|| {
                self.inbox.take_posts(|posted_at| {
                    self.queue_timers_due_by(timers::virtual_now().unwrap_or(posted_at));
                    self.push_macrotask(Priority::UserVisible, Macrotask::Post);
                });
            });
        }
    }

    /// The time on the loop's clock.
    pub(super) fn now(&self) -> Instant {
        timers::virtual_now().unwrap_or_else(|| self.clock.read())
    }
}
