//! Which turn goes next, what a turn is, and what each kind of macrotask does.

use std::panic::Location;

use microtick_common::budget;
use microtick_timers::driver as timers;

use super::{Action, Event, Loop, Macrotask, Priority};
use crate::platform::{hooks, io};
use crate::report::Origin;
use crate::support::Callback;

impl Loop {
    /// Runs one turn, or returns `false` if nothing is ready.
    #[inline(always)]
    pub(crate) fn run_next_turn(&self) -> bool {
        self.gather(); // Rules 5 and 8
        self.seams.window.with(|it| it.run_due_frame(self)) // Rule 9
            || self.run_queued_macrotask() // Rule 4
            || self.run_pending_microtasks() // Rule 3
            || self.seams.window.with(|it| it.run_idle_callback(self)) // Rule 10
    }

    /// A turn: one macrotask, which `run` carries out, and the checkpoint after it. If that was a
    /// callback, `run` says where it came from.
    #[inline(always)]
    pub(crate) fn run_turn(
        &self,
        macrotask: Macrotask,
        run: impl FnOnce() -> Option<&'static Location<'static>>,
    ) {
        self.update(|status| status.turns += 1);
        budget::begin_turn();
        if self.seams.follows_turns.get() {
            self.announce_macrotask(macrotask);
        }
        if let Some(location) = run() {
            self.monitor
                .after_macrotask(&self.clock, &Origin::Callback(location));
        }
        self.after_code(|| Event::MacrotaskFinished);
        self.checkpoint(); // Rule 1
    }

    #[inline(never)]
    fn announce_macrotask(&self, macrotask: Macrotask) {
        (self.seams.chooser).with(|it| it.before_macrotask(self, macrotask));
        if self.seams.observers.is_set() {
            self.seams.refresh();
            self.announce(|| Event::MacrotaskStarted(macrotask));
        }
    }

    /// Runs turns, and waits between them if need be, until `is_done` or a panic has to unwind.
    pub(crate) fn run_until(&self, is_done: impl Fn() -> bool) {
        while !self.reporter.is_halted() && !is_done() {
            if !self.run_next_turn() {
                self.wait(None);
            }
        }
    }

    /// Queues what has become ready, and says whether there is anything to run.
    pub(crate) fn find_ready_work(&self) -> bool {
        self.gather();
        self.has_microtasks()
            || self.macrotasks.has_queued()
            || self.seams.window.with(|it| it.has_ready_work(self))
    }

    /// Runs the turn of the first queued macrotask, or returns `false` if there is none.
    #[inline(always)]
    pub(crate) fn run_queued_macrotask(&self) -> bool {
        if self.seams.is_active()
            && let Some(chooser) = self.seams.chooser.get()
        {
            let Some(priority) = self.macrotasks.next_priority() else {
                return false;
            };
            chooser.before_turn(self, priority);
        }
        let Some(next) = self.macrotasks.pop() else {
            return false;
        };
        // Rule 3: a wake that was made before a post goes first.
        if matches!(next, Macrotask::Post) && self.inbox.try_put_wakes_first() {
            self.macrotasks.put_post_back();
            return self.run_pending_microtasks();
        }
        self.run_turn(
            next,
            #[inline(always)]
            || self.carry_out(next),
        );
        while let Some(key) = self.macrotasks.continuation.get() {
            self.macrotasks.continuation.set(None);
            if self.reporter.is_halted() {
                // It gets its turn if the loop is run again.
                self.queue_macrotask(Priority::UserVisible, Macrotask::Callback(key));
            } else {
                self.run_macrotask(Macrotask::Callback(key));
            }
        }
        true
    }

    /// Runs the turn of a macrotask that no queue gives.
    pub(crate) fn run_macrotask(&self, macrotask: Macrotask) {
        self.run_turn(macrotask, || self.carry_out(macrotask));
    }

    /// What each kind of macrotask does.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    fn carry_out(&self, macrotask: Macrotask) -> Option<&'static Location<'static>> {
        use Macrotask::*;
        match macrotask {
            Timer(key) => match timers::finish_sleep(key) {
                Some(waker) => {
                    self.wake_foreign(waker);
                    self.prefetch_sleepers();
                }
                None => {
                    let (location, _) = timers::callback(key)?;
                    self.reporter
                        .call(Origin::Callback(location), || timers::run_callback(key));
                    return Some(location);
                }
            },
            Source(key) => {
                self.looks.note_turn_of(key);
                io::fire(key, |waker| self.wake_foreign(waker));
            }
            Callback(key) | Wake(key) | Frame(key) | Idle(key) => {
                match self.macrotasks.remove(key)? {
                    Action::Call(callback) => return Some(self.run_callback(callback)),
                    Action::Wake(waker) => self.wake_foreign(waker),
                }
            }
            Post => {
                hooks::interleave();
                let (post, admitted) = self.inbox.pop_post()?;
                admitted.into_iter().for_each(|it| self.wake_foreign(it));
                return Some(self.run_callback(post));
            }
            Root(_) | Dispatch(_) | Render(_) | Guest(_) => unreachable!("their callers run them"),
        }
        None
    }

    #[inline(never)]
    pub(super) fn run_callback(&self, callback: Callback) -> &'static Location<'static> {
        let location = callback.location;
        self.reporter
            .call(Origin::Callback(location), || callback.run());
        location
    }
}
