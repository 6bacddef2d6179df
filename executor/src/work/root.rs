//! Running the loop to an end: that of a root future, which may borrow, or that of all its work.

use microtick_common::AsyncContext;
use microtick_timers::driver as timers;

use super::guest::{self, Waits};
use crate::platform::hooks;
use crate::scheduler::{self, Caller, Loop};
use crate::support::OnDrop;
use crate::task::Joiner;
use crate::task::cell::{Outcome, OutcomeRef, TaskRef};

/// Runs this thread's loop until `root` has finished.
pub(super) fn run_root<T>(root: &OutcomeRef<T>) -> T {
    // Nothing may cancel the root, whose caller needs its output.
    let context = AsyncContext::current().outside_scope();
    let outcome = scheduler::with(|state| {
        state.enter(Caller::BlockOn, || {
            drive(state, root.task(), context);
            root.take_outcome()
        })
    });
    match outcome {
        Some(Outcome::Returned(output)) => output,
        _ => unreachable!("a root without an output has halted the loop, which unwinds"),
    }
}

fn drive(state: &Loop, root: &TaskRef, context: AsyncContext) {
    let entered = context.enter();
    let index = state.tasks().borrow_mut().insert(root.clone(), false);
    drop(entered);
    root.set_joiner(Joiner::BlockOn);
    let _drop_future = OnDrop(|| {
        root.set_joiner(Joiner::Absent);
        if !root.has_ended() && !hooks::must_leak_root() {
            state.cancel_task(index);
        }
    });
    let start = || {
        // What was queued from outside the loop comes before the first poll, which is a macrotask.
        state.run_pending_microtasks();
        if !state.reporter().is_halted() {
            state.start_root(root);
        }
    };
    run(state, start, || root.has_ended());
}

/// Runs the loop until no task, callback, job, post, requested frame or referenced timer is left.
pub(super) fn run_to_completion(state: &Loop) {
    let has_work = || {
        let (tasks, inbox) = (state.tasks().borrow(), state.inbox());
        let has_posts = || !inbox.posts.borrow().is_empty() || inbox.has_new_posts();
        let has_frame = || state.seams().window.with(|it| it.is_frame_requested(state));
        tasks.live() > tasks.daemons
            || timers::any_referenced()
            || state.macrotasks().has_actions()
            || inbox.has_wanted_jobs()
            || has_posts()
            || has_frame()
    };
    state.enter(Caller::BlockOn, || {
        run(state, || _ = state.run_pending_microtasks(), || !has_work());
    });
}

/// Calls `start`, and then runs turns as [`Loop::run_until`] does.
#[inline]
fn run(state: &Loop, start: impl FnOnce(), is_done: impl Fn() -> bool) {
    let Some(guest) = guest::current() else {
        start();
        return state.run_until(is_done);
    };
    let mut start = Some(start);
    let goes_on = || !state.reporter().is_halted() && !is_done();
    guest.run(state, Waits::WithoutLimit, &mut || {
        if let Some(start) = start.take() {
            start();
        } else if goes_on() && !state.run_next_turn() {
            state.wait(None);
        }
        goes_on()
    });
}
