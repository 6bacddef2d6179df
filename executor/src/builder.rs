//! Configuring and starting a loop.

use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use crate::diagnostic::{Diagnostic, Handler};
use crate::frame::RenderCallback;
use crate::host::HostWake;
use crate::inspect::LongTurns;
use crate::macrotask::Macrotask;
use crate::state::{self, Loop};
use crate::{EventLoop, OnPanic, OnStarvation, Priority, remote, starvation, sys};

/// Enough for any burst, and at about 100 bytes a post, little enough to notice a flood in time.
const DEFAULT_POST_LIMIT: usize = 1 << 20;

/// Settings for an [`EventLoop`], from [`EventLoop::builder`].
#[must_use = "a builder does nothing until `build` is called"]
pub struct Builder {
    is_virtual: bool,
    starvation_limit: Duration,
    on_starvation: OnStarvation,
    on_panic: OnPanic,
    post_limit: usize,
    long_turn: Option<Duration>,
    on_diagnostic: Option<Handler>,
    host: Option<HostWake>,
    frames: Option<Rc<dyn Fn()>>,
    on_render: Option<RenderCallback>,
    render_location: Option<&'static Location<'static>>,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            is_virtual: sys::IN_MODEL,
            starvation_limit: starvation::DEFAULT_LIMIT,
            on_starvation: OnStarvation::Report,
            on_panic: if sys::IN_MODEL {
                OnPanic::Propagate
            } else {
                OnPanic::Report
            },
            post_limit: DEFAULT_POST_LIMIT,
            long_turn: None,
            on_diagnostic: None,
            host: None,
            frames: None,
            on_render: None,
            render_location: None,
        }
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
    /// The default is to report after one second. The time counts from the end of the checkpoint's
    /// first microtask, and is checked between microtasks.
    pub fn starvation(mut self, limit: Duration, action: OnStarvation) -> Self {
        (self.starvation_limit, self.on_starvation) = (limit, action);
        self
    }

    /// Reports each turn that takes longer than `threshold` as a [`Diagnostic::LongTurn`], which
    /// names the task or callback that took the most of it. By default turns are not timed.
    ///
    /// The time is on the loop's clock, and the report comes when the turn has ended. Timing takes
    /// wakes off their fast path.
    pub fn long_turn(mut self, threshold: Duration) -> Self {
        self.long_turn = Some(threshold);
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
        self.on_diagnostic = Some(Box::new(f));
        self
    }

    /// Sets how many posts may wait before [`Handle::post`](crate::Handle::post) refuses more. The
    /// default is 2²⁰.
    pub fn post_limit(mut self, limit: usize) -> Self {
        self.post_limit = limit;
        self
    }

    /// Runs the loop inside another program's: see [`host`](crate::host).
    ///
    /// A helper thread waits for timers, I/O and other threads. When there is work, `wake` is
    /// called, on that thread or the loop's, and not again before the next
    /// [`pump`](crate::host::pump). It must only schedule that pump, and never block: dropping the
    /// loop waits for it.
    pub fn host(mut self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        self.host = Some(Box::new(wake));
        self
    }

    /// Lets the host make the frames, in place of the loop's own 60 Hz.
    ///
    /// `request` is called when a frame is wanted, and not again before the next
    /// [`host::frame`](crate::host::frame). It must only schedule that frame.
    pub fn frames(mut self, request: impl Fn() + 'static) -> Self {
        self.frames = Some(Rc::new(request));
        self
    }

    /// Calls `f` at the end of each frame, with the frame's timestamp.
    #[track_caller]
    pub fn on_render(mut self, f: impl FnMut(Instant) + 'static) -> Self {
        self.on_render = Some(Box::new(f));
        self.render_location = Some(Location::caller());
        self
    }

    /// Makes the loop, which is this thread's current one until it is dropped.
    ///
    /// # Errors
    ///
    /// If this thread has a loop already, or a host's poller or helper thread cannot be made.
    pub fn build(mut self) -> io::Result<EventLoop> {
        let host = self.host.take();
        let event_loop = state::with(|state| state.start(self))?;
        if let Some(wake) = host {
            state::with(|state| state.attach_host(wake))?;
        }
        Ok(event_loop)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("virtual_time", &self.is_virtual)
            .field("starvation", &(self.starvation_limit, self.on_starvation))
            .field("long_turn", &self.long_turn)
            .field("on_panic", &self.on_panic)
            .field("post_limit", &self.post_limit)
            .field("is_hosted", &self.host.is_some())
            .finish_non_exhaustive()
    }
}

impl Loop {
    fn start(&self, builder: Builder) -> io::Result<EventLoop> {
        if self.exists() {
            return Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                "this thread has an event loop already: use that one, drop it first, or build the \
                 new one on another thread",
            ));
        }
        self.id.set(self.open_inbox(builder.post_limit)?);
        self.update_fast_path();
        self.is_virtual.set(builder.is_virtual);
        self.starvation.limit.set(builder.starvation_limit);
        self.starvation.action.set(builder.on_starvation);
        self.panics.action.set(builder.on_panic);
        self.reporter.handler.set(builder.on_diagnostic);
        self.frames.render.set(builder.on_render);
        self.frames.render_location.set(builder.render_location);
        self.frames.ask_host.replace(builder.frames);

        timers::start(builder.is_virtual);
        if builder.is_virtual {
            self.frames.origin.set(Some(Instant::now()));
        }
        sys::io::start(sys::io::Hooks {
            queue: |source| {
                state::with(|s| s.queue_macrotask(Priority::UserVisible, Macrotask::Source(source)))
            },
            before_first_watch: || state::with(Loop::queue_posts_and_due_timers),
            look_up: |lookup| Box::pin(remote::look_up(lookup)),
            on_wait: None,
            on_close: None,
        });
        if let Some(threshold) = builder.long_turn {
            self.attach_probe(Rc::new(LongTurns::new(threshold)));
        }
        Ok(EventLoop::owning_current())
    }

    /// Call it once there is a host or there can be posts. A host has to learn of a new deadline.
    /// A post has to take its place before a timer is armed or a virtual clock moves, because
    /// neither need read the real time, which is what the post carries.
    pub(crate) fn follow_timer_changes(&self) {
        timers::change_hooks(|hooks| {
            hooks.before_change = Some(|| {
                state::with(|state| {
                    state.queue_posts();
                    state.host.notice_work();
                });
            });
        });
    }
}
