//! What the calls that run a loop, and give it work, ask of its guest. The scheduler's own needs are
//! in [`Guest`](crate::scheduler::Guest).

use std::io;
use std::rc::Rc;
use std::task::Waker;

use crate::scheduler::{self, Extension, Loop};
use crate::support::RcCell;

/// Calls its argument once, with the guest current on that thread.
pub(crate) type JobWrapper = Box<dyn FnOnce(&mut dyn FnMut()) + Send>;

/// Who calls [`Loop::wait`] when nothing is ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waits {
    InSteps,
    /// A step would only wait without a limit, so the guest may do that in its place.
    WithoutLimit,
}

/// Another runtime, which shares the loop's thread.
#[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a page has none"))]
pub(crate) trait GuestRuntime {
    /// Calls `step` until it returns `false`, and runs its own tasks between two calls. A step runs
    /// one turn, or calls [`Loop::wait`], whose wait then comes after the step.
    fn run(&self, state: &Loop, waits: Waits, step: &mut dyn FnMut() -> bool);

    /// Calls `turn`, which runs a host's handler or frame, as it would a step.
    fn run_host_turn(&self, _state: &Loop, turn: &mut dyn FnMut()) {
        turn();
    }

    /// Has it run all its ready tasks after this step, and not sleep.
    fn request_settling(&self);

    /// Whether it may have a task ready on this thread.
    fn is_unsettled(&self, state: &Loop) -> bool;

    /// How many of its own tasks have not ended.
    fn live_tasks(&self) -> usize;

    /// Wakes the running task as a microtask, whatever the guest would make of another such wake.
    fn wake_as_microtask(&self, waker: &Waker);

    fn wrapper_for_job(&self) -> JobWrapper;

    /// Until the result is dropped, a macrotask may run the loop again from inside.
    fn allow_dialog(&self) -> Rc<()>;

    /// A host is about to take over the waiting, and will see only the poller and the inbox.
    fn make_way_for_host(&self, state: &Loop) -> io::Result<()>;
}

struct Slot(RcCell<dyn GuestRuntime>);

impl Extension for Slot {}

fn slot(state: &Loop) -> Rc<Slot> {
    state.seams().extension(|| Slot(RcCell::new()))
}

#[allow(dead_code, reason = "only a guest needs it")]
pub(crate) fn install(state: &Loop, guest: Rc<dyn GuestRuntime>) {
    slot(state).0.replace(Some(guest));
}

/// The guest of this thread's loop.
#[inline]
pub(crate) fn current() -> Option<Rc<dyn GuestRuntime>> {
    if !cfg!(feature = "tokio") {
        return None;
    }
    scheduler::with(|state| {
        let has_guest = state.seams().guest.is_set() && scheduler::exists();
        has_guest.then(|| slot(state).0.get())?
    })
}

/// As [`GuestRuntime::run`], with or without a guest.
#[inline]
pub(crate) fn run_steps(state: &Loop, mut step: impl FnMut() -> bool) {
    match current() {
        Some(guest) => guest.run(state, Waits::InSteps, &mut step),
        None => while step() {},
    }
}

/// As [`GuestRuntime::run_host_turn`], with or without a guest.
#[inline]
pub(crate) fn run_host_turn<R>(state: &Loop, turn: impl FnOnce() -> R) -> R {
    let Some(guest) = current() else {
        return turn();
    };
    let (mut turn, mut result) = (Some(turn), None);
    guest.run_host_turn(state, &mut || result = turn.take().map(|turn| turn()));
    result.expect("a guest calls it once")
}

/// For a future whose documentation promises that its task goes on in the same checkpoint.
#[inline]
pub(crate) fn wake_as_microtask(waker: &Waker) {
    match current() {
        Some(guest) => guest.wake_as_microtask(waker),
        None => waker.wake_by_ref(),
    }
}

/// Lets `job` find the guest from the thread that runs it.
#[cfg(not(target_family = "wasm"))]
pub(super) fn carry_into<T>(
    job: impl FnOnce(&super::Cancelled) -> T + Send,
) -> impl FnOnce(&super::Cancelled) -> T + Send {
    let wrapper = current().map(|guest| guest.wrapper_for_job());
    move |cancelled| {
        let Some(wrapper) = wrapper else {
            return job(cancelled);
        };
        let (mut job, mut result) = (Some(job), None);
        wrapper(&mut || result = job.take().map(|job| job(cancelled)));
        result.expect("a wrapper calls its job once")
    }
}
