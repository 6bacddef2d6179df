//! Configuring and starting a loop.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use super::EventLoop;
#[cfg(not(target_family = "wasm"))]
use super::blocking::look_up;
use super::poller::Poller;
#[cfg(target_family = "wasm")]
use crate::platform::look_up;
use crate::scheduler::{self, Diagnostic, Loop, OnPanic, OnStarvation, Settings};

type Installer = Box<dyn FnOnce(&Loop) -> io::Result<()>>;

/// Settings for an [`EventLoop`], from [`EventLoop::builder`].
#[must_use = "a builder does nothing until `build` is called"]
pub struct Builder {
    settings: Settings,
    /// What to add to the new loop, by the name of the method that asked for it.
    installers: BTreeMap<&'static str, Installer>,
}

impl Builder {
    pub(super) fn new() -> Self {
        let builder = Self {
            settings: Settings::DEFAULT,
            installers: BTreeMap::new(),
        };
        #[cfg(feature = "tracing")]
        let builder = builder.with_spans();
        builder
    }

    /// Has `build` call `f` with the new loop, in place of an earlier one of this `name`.
    pub(crate) fn install(self, name: &'static str, f: impl FnOnce(&Loop) + 'static) -> Self {
        self.try_install(name, |state| {
            f(state);
            Ok(())
        })
    }

    /// As [`Self::install`]. If `f` fails, so does `build`.
    pub(crate) fn try_install(
        mut self,
        name: &'static str,
        f: impl FnOnce(&Loop) -> io::Result<()> + 'static,
    ) -> Self {
        self.installers.insert(name, Box::new(f));
        self
    }

    /// Runs the loop on a virtual clock, so that a test of an hour's timers takes no time.
    ///
    /// The clock moves only by [`time::advance`](crate::time::advance), or when `block_on` or `run`
    /// finds nothing runnable, no blocking job out and no I/O ready, and jumps to the next deadline.
    pub fn virtual_time(mut self) -> Self {
        self.settings.is_virtual = true;
        self
    }

    /// Sets how long, in real time, a checkpoint may hold off other work, and what happens then.
    ///
    /// The default is to report after one second. It is checked between microtasks, and no one of them
    /// counts for more than a quarter of the limit: one long poll is a [`Diagnostic::LongTurn`].
    pub fn starvation(mut self, limit: Duration, action: OnStarvation) -> Self {
        (self.settings.starvation_limit, self.settings.on_starvation) = (limit, action);
        self
    }

    /// Sets what happens to a panic that no join handle collects. The default is to report it.
    pub fn on_panic(mut self, action: OnPanic) -> Self {
        self.settings.on_panic = action;
        self
    }

    /// Sends diagnostics to `f` instead of standard error.
    ///
    /// If `f` panics, that unwinds out of `block_on` or `run`.
    pub fn on_diagnostic(self, f: impl FnMut(&Diagnostic) + 'static) -> Self {
        self.install("on_diagnostic", |state| {
            state.set_diagnostic_handler(Box::new(f))
        })
    }

    /// Sets how many posts may wait before [`Handle::post`](crate::Handle::post) refuses more. The
    /// default is 2²⁰.
    pub fn post_limit(mut self, limit: usize) -> Self {
        self.settings.post_limit = limit;
        self
    }

    /// Limits how long the loop's end waits for its [keep-alive tasks](crate::spawn_keepalive) and
    /// the process's exit for its blocking jobs and changes to files, all together.
    ///
    /// What the limit cuts off is named, and the process's exit status is then not 0. By default
    /// there is no limit, but a test, a loom model and a web page have five seconds.
    pub fn grace_period(mut self, period: Duration) -> Self {
        self.settings.grace_period = Some(period);
        self
    }

    /// A test must not hang, so it has a limit even if none was set.
    pub(super) fn with_grace_of_a_test(self) -> Self {
        let period = self.settings.grace_period;
        self.grace_period(period.unwrap_or(Settings::GRACE_OF_A_TEST))
    }

    /// For a probe that reports long turns in the scheduler's place.
    pub(crate) fn without_long_turn_report(mut self) -> Self {
        self.settings.long_turn = Duration::MAX;
        self
    }

    /// Makes the loop, which is this thread's current one until it is dropped.
    ///
    /// # Errors
    ///
    /// If this thread has a loop already, or a host's poller or helper thread cannot be made.
    pub fn build(self) -> io::Result<EventLoop> {
        scheduler::with(|state| {
            state.start(self.settings, Rc::new(Poller::default()), look_up)?;
            let event_loop = EventLoop::owning_current();
            (self.installers.into_values()).try_for_each(|install| install(state))?;
            Ok(event_loop)
        })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("settings", &self.settings)
            .field("with", &self.installers.keys())
            .finish()
    }
}
