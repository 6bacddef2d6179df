//! Dropping everything that a loop holds, once, on its thread and without recursion.

use microtick_timers::driver as timers;

use crate::callback::Job;
use crate::diagnostic::Origin;
use crate::idle::IdleQueue;
use crate::microtask::Callback;
use crate::state::Loop;
use crate::sys::io;
use crate::task::{LoopId, Tasks};

impl Loop {
    pub(crate) fn tear_down(&self) {
        self.close_inbox();
        self.dismiss_host();
        self.detach_probes();
        // Destructors may spawn, queue and set timers, so go round until a round finds nothing.
        while self.release_work() || self.release_hooks() {}

        timers::stop();
        io::stop();
        self.tasks.replace(Tasks::new());
        self.joiners.take();
        self.macrotasks.queues.take();
        self.idle.replace(IdleQueue::new());
        self.frames.reset();
        self.looks.reset();
        self.starvation.reset();
        self.remote.reset();
        self.choices.take();
        self.is_virtual.set(false);
        self.turns.set(0);
        self.polls.set(0);
        self.serial.update(|serial| serial + 1);
        self.id.set(LoopId::NONE);
        self.update_fast_path();
    }

    /// Drops futures and callbacks. Waiters are woken instead, because one that outlives the loop
    /// has to be polled again to register with the next. Says whether there was anything.
    fn release_work(&self) -> bool {
        let had_tasks = self.cancel_tasks();

        let microtasks = &self.microtasks;
        let queues = [
            &microtasks.next_ticks,
            &microtasks.callbacks,
            &microtasks.at_end,
        ];
        let mut jobs: Vec<Job> = Vec::new();
        jobs.extend(
            queues
                .into_iter()
                .flat_map(|queue| queue.take())
                .map(Job::Call),
        );
        jobs.extend(self.remote.take_queued_posts().map(Job::Call));
        jobs.append(&mut self.callbacks.borrow_mut().drain());
        jobs.extend((self.relays.take().into_values()).filter_map(|r| r.outer.map(Job::Wake)));
        jobs.extend(io::drain().into_iter().map(Job::Wake));
        let timers = timers::drain();
        microtick_common::Serial::end_loop();

        let found = had_tasks || !jobs.is_empty() || !timers.is_empty();
        for job in jobs {
            match job {
                Job::Call(Callback { location, closure }) => {
                    self.call(Origin::Callback(location), || drop(closure));
                }
                Job::Wake(waker) => self.wake_foreign(waker),
            }
        }
        for release in timers {
            self.call(Origin::Foreign, release);
        }
        found
    }

    /// Drops one of the builder's closures, the diagnostic handler last. Says whether there was one.
    fn release_hooks(&self) -> bool {
        self.release(self.frames.render.take())
            || self.release(self.frames.ask_host.take())
            || self.release(self.reporter.handler.take())
    }

    fn release<T>(&self, hook: Option<T>) -> bool {
        (hook.map(|hook| self.call(Origin::Foreign, || drop(hook)))).is_some()
    }
}
