//! Running the loop inside another program's loop, such as a GUI toolkit's or a game's.
//!
//! The host calls [`pump`] to run what is ready, wraps its event handlers in [`dispatch`], and
//! calls [`frame`] before it paints. With [`Builder::host`](crate::Builder::host) or, on Unix,
//! `descriptor`, it is told when to pump; without, it pumps on its own schedule. No task's panic
//! unwinds into the host.
//!
//! ```
//! use std::time::Duration;
//! use microtick::host;
//!
//! let (wake, woken) = std::sync::mpsc::channel();
//! let _event_loop = microtick::EventLoop::builder()
//!     .host(move || _ = wake.send(()))
//!     .build()?;
//! let task = microtick::spawn(microtick::time::sleep(Duration::from_millis(1)));
//! while !task.is_finished() {
//!     woken.recv().unwrap();
//!     host::pump(Duration::from_millis(4));
//! }
//! # std::io::Result::Ok(())
//! ```

mod close;
#[cfg(all(unix, not(loom)))]
mod descriptor;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod handshake;
#[cfg(not(target_family = "wasm"))]
mod helper;
mod hosted;
mod modal;
mod shutdown;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod wasm;

use std::panic::Location;
use std::time::Duration;

pub use close::CloseGuard;
#[cfg(all(unix, not(loom)))]
pub use descriptor::descriptor;
use microtick_timers::Instant;
use microtick_timers::driver as timers;
pub use modal::{Modal, modal};
pub use shutdown::on_shutdown_signal;

use crate::browser::with_window;
use crate::scheduler::{self, Caller, Look, Loop, Macrotask, Window, WindowEvent};
use crate::work::{guest, require_loop};

/// How a [`pump`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pumped {
    /// Nothing more is ready.
    Idle,
    /// The budget was spent with work left. Let the host have its turn, then pump again.
    More,
    /// It was called from a task or callback, as a modal dialog causes, and ran nothing. The host
    /// is woken again once the outer call has ended. See [`modal`].
    Reentered,
}

/// Runs turns until nothing is ready or `budget` is spent, and at least one if one is ready.
///
/// It never waits for an event, and never makes a virtual clock jump. The budget is checked
/// between turns, on the real clock and on the loop's.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn pump(budget: Duration) -> Pumped {
    require_loop("`host::pump`");
    crate::platform::job_control::start_counting();
    scheduler::with(|state| {
        state.seams().host.with(|host| host.note_pump());
        if state.status().is_busy() {
            return Pumped::Reentered;
        }
        state.enter(Caller::Host, || run_for(state, budget))
    })
}

/// Runs the host's handler `f` as a macrotask, ahead of those that are queued.
///
/// Pending microtasks run before it, and a checkpoint after it. From a task or callback, or with no
/// loop, it only calls `f`, so a signal that is emitted synchronously runs no task under the
/// emitter's borrows. A panic of `f` itself unwinds to the caller.
#[track_caller]
pub fn dispatch<R>(f: impl FnOnce() -> R) -> R {
    dispatch_at(Location::caller(), f)
}

#[inline]
fn dispatch_at<R>(location: &'static Location<'static>, f: impl FnOnce() -> R) -> R {
    scheduler::with(|state| {
        if !scheduler::exists() || state.status().is_busy() {
            return f();
        }
        enter_for_turn(state, || {
            state.run_pending_microtasks();
            let mut result = None;
            state.run_turn(Macrotask::Dispatch(location), || {
                result = Some(f());
                Some(location)
            });
            result.expect("a turn runs its macrotask")
        })
    })
}

/// Runs a frame with the timestamp `at`: the requested callbacks, then the render callback.
///
/// If the last turn was a frame's too, one queued macrotask goes first. From a task or callback it
/// runs nothing, and the frame is requested again once the outer call has ended. Timestamps never
/// go back: one before the latest frame's is raised to that.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn frame(at: Instant) {
    require_loop("`host::frame`");
    with_window(|window, state| offer_frame(window, state, at));
}

fn offer_frame(window: &dyn Window, state: &Loop, at: Instant) {
    if state.status().is_busy() {
        return window.notice(state, WindowEvent::FrameMissed);
    }
    enter_for_turn(state, || {
        state.run_pending_microtasks();
        window.run_host_frame(state, at);
    });
}

#[inline]
fn enter_for_turn<R>(state: &Loop, turn: impl FnOnce() -> R) -> R {
    state.enter(Caller::Host, || guest::run_host_turn(state, turn))
}

fn run_for(state: &Loop, budget: Duration) -> Pumped {
    let (real_end, loop_end) = (timers::real_now() + budget, Instant::now() + budget);
    let guest = guest::current();
    let is_guest_unsettled = || guest.as_ref().is_some_and(|it| it.is_unsettled(state));
    let (mut has_begun, mut pumped) = (false, Pumped::Idle);
    guest::run_steps(state, || {
        let mut has_run = false;
        if !std::mem::replace(&mut has_begun, true) {
            state.run_pending_microtasks();
            state.queue_posts();
            state.look(Look::Required);
        } else if state.reporter().is_halted() {
            return false;
        } else {
            has_run = state.run_next_turn();
            if !has_run && !is_guest_unsettled() {
                return false;
            }
            if Instant::now() >= loop_end
                || (scheduler::is_virtual() && timers::real_now() >= real_end)
            {
                if state.find_ready_work() || is_guest_unsettled() {
                    pumped = Pumped::More;
                }
                return false;
            }
        }
        guest
            .iter()
            .filter(|_| !has_run)
            .for_each(|it| it.request_settling());
        true
    });
    pumped
}
