//! A host that does the loop's waiting itself, since a browser has no thread to spare for it.
//!
//! Not a public API: `microtick-web` pins this crate's exact version.

use std::cell::Cell;
use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Wake, Waker};

use microtick_timers::Instant;

use super::hosted::{Notify, attach};
use crate::scheduler::{self, Caller, Loop, Work};
use crate::work::{Builder, Part, describe_running_task};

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
    let host = InBrowser {
        browser,
        on_post: Arc::new(OnPost).into(),
        is_notified: Cell::new(false),
    };
    builder.install(Part::Host, || attach(|| Ok(host)))
}

/// Makes a loop that is never dropped, so that the module needs no code to end one.
pub fn build_forever(builder: Builder) -> io::Result<()> {
    builder.build_owned_by(|| ())
}

/// As [`frame`](super::frame), for one that the loop has asked for. It links no code for frames.
pub fn requested_frame(at: Instant) {
    scheduler::with(|state| {
        state
            .seams()
            .window
            .with(|it| super::offer_frame(it, state, at))
    });
}

/// Runs the microtasks that were queued from outside the loop, and then turns while `goes_on`.
pub fn pump_while(mut goes_on: impl FnMut() -> bool) {
    scheduler::with(|state| {
        if scheduler::exists() && !state.status().is_busy() {
            state.enter(Caller::Host, || {
                state.run_pending_microtasks();
                while !state.reporter().is_halted() && goes_on() && state.run_next_turn() {}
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
    scheduler::with(|state| state.status().depth > 0)
}

/// The task that is being polled, or was until an exception went through it.
pub fn running_task() -> Option<String> {
    describe_running_task()
}

/// Whether this thread's loop is on the virtual clock.
pub fn is_virtual() -> bool {
    scheduler::is_virtual()
}

struct InBrowser {
    browser: Rc<dyn Browser>,
    on_post: Waker,
    is_notified: Cell<bool>,
}

impl Notify for InBrowser {
    fn leave_with_work(&self) {
        self.browser.request_pump();
    }

    fn leave_idle(&self, deadline: Option<Instant>, set_unparker: impl FnOnce(Waker) -> bool) {
        if set_unparker(self.on_post.clone()) {
            self.browser.set_alarm(deadline);
        } else {
            self.browser.request_pump();
        }
    }

    /// Whatever the work is, leaving the loop after the checkpoint asks for what it needs.
    fn notify(&self) {
        if !self.is_notified.replace(true) {
            self.browser.request_checkpoint();
        }
    }

    /// An alarm that is not needed any more would keep Node running.
    fn move_deadline(&self, _: &Loop, _: bool) {
        self.notify();
    }

    fn enter(&self, _: Caller) {
        self.is_notified.set(false);
    }
}

/// A post only goes to the inbox, since natively it comes from another thread.
struct OnPost;

impl Wake for OnPost {
    fn wake(self: Arc<Self>) {
        scheduler::with(|state| state.add_work(Work::Macrotask, || None));
    }
}
