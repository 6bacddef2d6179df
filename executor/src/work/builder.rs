//! Configuring and starting a loop.

use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use microtick_timers::driver as timers;

use super::poller::PollerDriver;
use super::this_loop::ThisLoop;
use super::{EventLoop, describe_running_task, keepalive};
use crate::platform::{self, CAN_SLEEP, IN_MODEL};
use crate::report::{Diagnostic, Handler, Limits, OnPanic, OnStarvation};
use crate::scheduler;
use crate::support::io_error;

pub(super) const GRACE_OF_A_TEST: Duration = Duration::from_secs(5);

/// What the folders above can add to a new loop, in the order in which it is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(dead_code, reason = "only some platforms and features have each")]
pub(crate) enum Part {
    Frames,
    Render,
    Spans,
    Watchdog,
    Guest,
    /// Last, since it takes control at once, and the guest has to make way for it.
    Host,
}

type AddPart = Box<dyn FnOnce() -> io::Result<()>>;

/// Settings for an [`EventLoop`], from [`EventLoop::builder`].
#[must_use = "a builder does nothing until `build` is called"]
pub struct Builder {
    is_virtual: bool,
    pub(super) limits: Limits,
    on_panic: OnPanic,
    post_limit: usize,
    pub(super) grace_period: Option<Duration>,
    handler: Option<Handler>,
    /// In order, and at most one of each.
    parts: Vec<(Part, AddPart)>,
}

impl Builder {
    pub(super) fn new() -> Self {
        let builder = Self {
            is_virtual: IN_MODEL,
            limits: Limits::DEFAULT,
            on_panic: if IN_MODEL {
                OnPanic::Propagate
            } else {
                OnPanic::Report
            },
            // Enough for any burst, and at about 100 bytes a post, little enough to notice a flood.
            post_limit: 1 << 20,
            // A page must not hang, and a model is a test.
            grace_period: (!CAN_SLEEP || IN_MODEL).then_some(GRACE_OF_A_TEST),
            handler: None,
            parts: Vec::new(),
        };
        #[cfg(feature = "tracing")]
        let builder = builder.with_spans();
        builder
    }

    /// Has `build` call `add` once the loop exists, in place of an earlier one for this `part`.
    pub(crate) fn install(
        self,
        part: Part,
        add: impl FnOnce() -> io::Result<()> + 'static,
    ) -> Self {
        self.install_boxed(part, Box::new(add))
    }

    #[inline(never)]
    fn install_boxed(mut self, part: Part, add: AddPart) -> Self {
        match self.parts.binary_search_by_key(&part, |it| it.0) {
            Ok(place) => self.parts[place].1 = add,
            Err(place) => self.parts.insert(place, (part, add)),
        }
        self
    }

    /// Runs the loop on a virtual clock, so that a test of an hour's timers takes no time.
    ///
    /// The clock moves only by [`time::advance`](crate::time::advance), or when `block_on` or `run`
    /// finds nothing runnable, no blocking job out and no I/O ready, and jumps to the next deadline.
    pub fn virtual_time(mut self) -> Self {
        self.is_virtual = true;
        self
    }

    /// Sets how long, in real time, a checkpoint may hold off other work, and what happens then.
    ///
    /// The default is to report after one second. It is checked between microtasks, and no one of them
    /// counts for more than a quarter of the limit: one long poll is a [`Diagnostic::LongTurn`].
    pub fn starvation(mut self, limit: Duration, action: OnStarvation) -> Self {
        (self.limits.starvation, self.limits.on_starvation) = (limit, action);
        self
    }

    /// Reports each turn that takes longer than `threshold` as a [`Diagnostic::LongTurn`], which
    /// names the task or callback that took the most of it. It replaces the default report, which
    /// is of turns that take over a second of real time while other work waits.
    ///
    /// The time is on the loop's clock, and the report comes when the turn has ended. It costs a
    /// reading of the clock after each task and callback.
    pub fn long_turn(mut self, threshold: Duration) -> Self {
        self.limits.long_turn = Some(threshold);
        self
    }

    /// Sets what happens to a panic that no join handle collects. The default is to report it.
    pub fn on_panic(mut self, action: OnPanic) -> Self {
        self.on_panic = action;
        self
    }

    /// Sends diagnostics to `f` instead of standard error.
    ///
    /// If `f` panics, that unwinds out of `block_on` or `run`.
    pub fn on_diagnostic(mut self, f: impl FnMut(&Diagnostic) + 'static) -> Self {
        self.handler = Some(Box::new(f));
        self
    }

    /// Sets how many posts may wait before [`Handle::post`](crate::Handle::post) refuses more. The
    /// default is 2²⁰.
    pub fn post_limit(mut self, limit: usize) -> Self {
        self.post_limit = limit;
        self
    }

    /// Limits how long the loop's end waits for its [keep-alive tasks](crate::spawn_keepalive) and
    /// the process's exit for its blocking jobs and changes to files, all together.
    ///
    /// What the limit cuts off is named, and the process's exit status is then not 0. By default
    /// there is no limit, but a test, a loom model and a web page have five seconds.
    pub fn grace_period(mut self, period: Duration) -> Self {
        self.grace_period = Some(period);
        self
    }

    /// Makes the loop, which is this thread's current one until it is dropped.
    ///
    /// # Errors
    ///
    /// If this thread has a loop already, or a host's poller or helper thread cannot be made.
    pub fn build(self) -> io::Result<EventLoop> {
        self.build_owned_by(EventLoop::owning_current)
    }

    /// Makes the loop, and then its `owner`, which is dropped if a part cannot be added.
    pub(crate) fn build_owned_by<T>(self, owner: impl FnOnce() -> T) -> io::Result<T> {
        platform::show_panics(describe_running_task);
        if scheduler::exists() {
            return Err(io_error(
                io::ErrorKind::AlreadyExists,
                "this thread has an event loop already: use that one, drop it first, or build the \
                 new one on another thread",
            ));
        }
        scheduler::with(|state| {
            state.start(self.post_limit, self.limits)?;
            state.reporter().configure(self.on_panic, self.handler);
            state
                .seams()
                .driver
                .replace(Some(Rc::new(PollerDriver::default())));
            io::Result::Ok(())
        })?;
        timers::start(self.is_virtual, &ThisLoop);
        platform::io::start(&ThisLoop);
        self.grace_period.map(keepalive::limit_grace_period);
        let owner = owner();
        self.parts.into_iter().try_for_each(|(_, add)| add())?;
        Ok(owner)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("is_virtual", &self.is_virtual)
            .field("limits", &self.limits)
            .field("on_panic", &self.on_panic)
            .field("post_limit", &self.post_limit)
            .field("grace_period", &self.grace_period)
            .field("with", &Vec::from_iter(self.parts.iter().map(|it| it.0)))
            .finish()
    }
}
