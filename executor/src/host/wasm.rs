//! A host that does the loop's waiting itself, since a browser has no thread to spare for it.
//!
//! Not a public API: `microtick-web` pins this crate's exact version.

use std::cell::Cell;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use microtick_timers::Instant;

use crate::scheduler::{self, Caller, Driver, Event, Look, Loop, Probe};
use crate::work::Builder;

/// What the loop needs of the browser. No call may run the loop.
pub trait Browser {
    /// Asks for a checkpoint in a microtask of the browser's.
    fn request_checkpoint(&self);

    /// Asks for a pump in a task of the browser's.
    fn request_pump(&self);

    /// Asks for a pump at `deadline`, in place of the one that was last asked for here.
    fn set_alarm(&self, deadline: Option<Instant>);
}

/// Has `browser` run the loop, which keeps it until it is dropped.
pub fn hosted_by(builder: Builder, browser: Rc<dyn Browser>) -> Builder {
    builder.install("host", |state| {
        let host = Rc::new(Host {
            inner: state.driver(),
            browser,
            on_post: Arc::new(OnPost).into(),
            is_listening: Cell::new(false),
        });
        state.set_driver(host.clone());
        state.attach_probe(host.clone());
        host.leave(state);
    })
}

/// Runs the microtasks that were queued from outside the loop, and then turns while `goes_on`.
pub fn pump_while(mut goes_on: impl FnMut() -> bool) {
    scheduler::with(|state| {
        if state.exists() && !state.is_busy() {
            state.enter(Caller::Host, || {
                state.run_pending_microtasks();
                while !state.is_halted() && goes_on() && state.run_next_turn() {}
            });
        }
    });
}

/// As [`dispatch`](super::dispatch), for a handler that was made at `location`.
pub fn dispatch_at<R>(location: &'static Location<'static>, f: impl FnOnce() -> R) -> R {
    super::dispatch_at(location, f)
}

/// The real time, whichever clock the loop has.
pub fn real_now() -> Instant {
    microtick_timers::driver::real_now()
}

/// Whether code of the loop's is on the stack, or was until an exception went through it.
pub fn is_running() -> bool {
    scheduler::with(Loop::is_running)
}

/// The task that is being polled, or was until an exception went through it.
pub fn running_task() -> Option<String> {
    scheduler::describe_running_task()
}

/// Whether this thread's loop is on the virtual clock.
pub fn is_virtual() -> bool {
    scheduler::with(Loop::is_virtual)
}

/// The driver. Between its calls it is also a probe, and so hears of work that is made meanwhile.
struct Host {
    inner: Rc<dyn Driver>,
    browser: Rc<dyn Browser>,
    on_post: Waker,
    /// Only until the first event, so that the rest of a burst of spawns takes the fast path.
    is_listening: Cell<bool>,
}

impl Host {
    fn listen(&self, state: &Loop, is_listening: bool) {
        self.is_listening.set(is_listening);
        state.refresh_probes();
    }
}

impl Driver for Host {
    fn look(&self, _: &Loop, _: Look) {}

    fn park(&self, state: &Loop, timeout: Option<Duration>) {
        self.inner.park(state, timeout);
    }

    fn enter(&self, state: &Loop, _: Caller) {
        self.listen(state, false);
    }

    fn leave(&self, state: &Loop) {
        if state.has_ready_work() || !state.inbox().set_unparker(self.on_post.clone()) {
            self.browser.request_pump();
        } else {
            let deadline = state.next_deadline().filter(|_| !state.is_virtual());
            self.browser.set_alarm(deadline);
        }
        self.listen(state, true);
    }
}

impl Probe for Host {
    fn is_enabled(&self) -> bool {
        self.is_listening.get()
    }

    /// Whatever the work is, leaving the loop after the checkpoint asks for what it needs.
    fn notice(&self, state: &Loop, _: Event<'_>) {
        if self.is_listening.get() {
            self.listen(state, false);
            self.browser.request_checkpoint();
        }
    }
}

/// A post sends no event, since natively it comes from another thread.
struct OnPost;

impl Wake for OnPost {
    fn wake(self: Arc<Self>) {
        scheduler::with(|state| state.announce(|| Event::CheckpointRequested));
    }
}
