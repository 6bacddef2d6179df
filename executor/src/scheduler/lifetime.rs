//! Starting a loop, and dropping all that it holds: once, on its thread and without recursion.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use microtick_common::{Serial, budget};
use microtick_timers::driver as timers;

use super::frame::Frames;
use super::idle::IdleQueue;
use super::{Callback, Driver, Job, Loop, Macrotask, OnPanic, OnStarvation, Origin, Priority};
use crate::platform::{self, CAN_SLEEP, IN_MODEL};
use crate::task::{LoopId, Tasks};

/// What a `Builder` sets. Its methods say what each is for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) is_virtual: bool,
    pub(crate) starvation_limit: Duration,
    pub(crate) on_starvation: OnStarvation,
    pub(crate) on_panic: OnPanic,
    pub(crate) post_limit: usize,
    pub(crate) grace_period: Option<Duration>,
    /// `Duration::MAX` when a probe times the turns instead.
    pub(crate) long_turn: Duration,
}

impl Settings {
    pub(crate) const GRACE_OF_A_TEST: Duration = Duration::from_secs(5);

    pub(crate) const DEFAULT: Self = Self {
        is_virtual: IN_MODEL,
        starvation_limit: Duration::from_secs(1),
        on_starvation: OnStarvation::Report,
        on_panic: match IN_MODEL {
            true => OnPanic::Propagate,
            false => OnPanic::Report,
        },
        // Enough for any burst, and at about 100 bytes a post, little enough to notice a flood in time.
        post_limit: 1 << 20,
        // A page must not hang, and a model is a test.
        grace_period: match CAN_SLEEP && !IN_MODEL {
            true => None,
            false => Some(Self::GRACE_OF_A_TEST),
        },
        long_turn: Duration::from_secs(1),
    };
}

/// For a report from a place where the loop may be in any state.
pub(crate) fn describe_running_task() -> Option<String> {
    super::with(|state| {
        // The panic may be the table's own, when it is full.
        drop(state.tasks.try_borrow().ok()?);
        Some(state.running_task()?.info().to_string())
    })
}

impl Loop {
    /// `look_up` resolves a name for a socket.
    pub(crate) fn start(
        &self,
        settings: Settings,
        driver: Rc<dyn Driver>,
        look_up: fn(platform::io::Lookup) -> platform::io::PendingLookup,
    ) -> io::Result<()> {
        platform::show_panics(describe_running_task);
        if self.exists() {
            return Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                "this thread has an event loop already: use that one, drop it first, or build the \
                 new one on another thread",
            ));
        }
        self.set_id(self.inbox.open(settings.post_limit)?);
        self.settings.set(settings);
        self.stopwatch.set_limit(settings.starvation_limit);
        self.set_driver(driver);
        timers::start(settings.is_virtual);
        self.frames.borrow_mut().start_grid(timers::virtual_now());
        platform::io::start(platform::io::Hooks {
            queue: |source| {
                super::with(|s| s.queue_macrotask(Priority::UserVisible, Macrotask::Source(source)))
            },
            before_first_watch: || super::with(Loop::queue_posts_and_due_timers),
            look_up,
            has_ended: super::waker::has_ended,
            on_wait: None,
            on_close: None,
        });
        Ok(())
    }

    fn set_id(&self, id: LoopId) {
        self.id.set(id);
        self.update_is_watched();
    }

    pub(super) fn tear_down(&self) {
        let _ending = platform::Ending::of_this_loop();
        self.finish_keepalive_tasks();
        self.close_inbox();
        self.driver().shut_down(self);
        self.detach_all_probes();
        // Destructors may spawn, queue and set timers, so go round until a round finds nothing.
        while self.release_work() || self.driver().release_work(self) || self.release_hook() {}

        timers::stop();
        platform::io::stop();
        self.tasks.replace(Tasks::new());
        self.joiners.take();
        self.keepalive.reset();
        self.macrotasks.reset();
        self.frames.replace(Frames::new());
        self.idle.replace(IdleQueue::new());
        self.looks.reset();
        self.last_shrink.take();
        self.inbox.reset();
        self.stopwatch.reset();
        self.starvation.reset();
        self.chooser.take();
        self.driver.take();
        self.settings.set(Settings::DEFAULT);
        self.refused.clear();
        budget::begin_turn();
        self.turns.set(0);
        self.polls.set(0);
        self.set_id(LoopId::NONE);
    }

    /// Drops futures and callbacks. Waiters are woken instead, because one that outlives the loop
    /// has to be polled again to register with the next. Says whether there was anything.
    fn release_work(&self) -> bool {
        self.report_keepalive_tasks();
        let had_tasks = self.cancel_tasks();

        let callbacks = (self.microtasks.take_callbacks()).chain(self.inbox.take_queued_posts());
        let mut jobs: Vec<Job> = callbacks.map(Job::Call).collect();
        jobs.extend(self.callbacks.take().into_values());
        jobs.extend(platform::io::drain().into_iter().map(Job::Wake));
        let timers = timers::drain();
        self.deferred.take();
        Serial::end_loop();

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
    fn release_hook(&self) -> bool {
        let hook = (self.frames.borrow_mut().take_hook()).or_else(|| self.panics.take_handler());
        (hook.map(|hook| self.call(Origin::Foreign, || drop(hook)))).is_some()
    }
}
