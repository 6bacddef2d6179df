//! Reporting a turn that has not ended, from another thread.

use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::observe::{LoopObserver, View, change_observers};
use crate::platform::{IN_MODEL, print_error};
use crate::report::{Origin, remedy_for_long_turn};
use crate::scheduler::Event;
use crate::work::{Builder, Part};

impl Builder {
    /// Starts a thread that reports a turn once it has run for `limit`, in real time, without
    /// waiting for it to end. The report names the task or callback that is running.
    ///
    /// It goes to standard error, since the loop cannot call a
    /// [handler](Self::on_diagnostic) while it is stuck. The thread sleeps while the loop does.
    /// It costs a lock for each task and callback that runs. Under loom it does nothing.
    pub fn watchdog(self, limit: Duration) -> Self {
        self.install(Part::Watchdog, move || {
            if !IN_MODEL {
                let state = Arc::<Mutex<State>>::default();
                let builder = thread::Builder::new().name("microtick-watchdog".into());
                let watched = state.clone();
                let spawned = builder.spawn(move || watch(&watched, limit))?;
                let thread = spawned.thread().clone();
                change_observers(|all| all.push(Rc::new(Watchdog { state, thread })));
            }
            Ok(())
        })
    }
}

/// The loop's side. Dropping it ends the thread.
struct Watchdog {
    state: Arc<Mutex<State>>,
    thread: Thread,
}

#[derive(Default)]
struct State {
    /// When the turn under way began.
    started: Option<Instant>,
    running: Option<Origin>,
    has_reported: bool,
    /// The thread has no deadline, so the next turn has to wake it.
    is_resting: bool,
    is_closed: bool,
}

/// The thread waits out its limit in this many steps, and counts at most one between two looks.
/// So a process that is stopped, as by Ctrl-Z, loses at most one step of the limit.
const STEPS: u32 = 8;

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("no user code runs under the lock")
}

fn watch(shared: &Mutex<State>, limit: Duration) {
    let step = (limit / STEPS).max(Duration::from_nanos(1));
    // The turn that was last seen, how long it is taken to have run, and up to when.
    let (mut turn, mut elapsed, mut counted_to) = (None, Duration::ZERO, Instant::now());
    while let mut state = lock(shared)
        && !state.is_closed
    {
        let Some(started) = state.started.filter(|_| !state.has_reported) else {
            state.is_resting = true;
            drop(state);
            thread::park();
            continue;
        };
        if turn.replace(started) != Some(started) {
            (elapsed, counted_to) = (Duration::ZERO, started);
        }
        let now = Instant::now();
        elapsed += (now - std::mem::replace(&mut counted_to, now)).min(step);
        if elapsed < limit {
            drop(state);
            thread::park_timeout(step.min(limit - elapsed));
        } else {
            state.has_reported = true;
            let running = state.running.clone().unwrap_or(Origin::Foreign);
            drop(state);
            let remedy = remedy_for_long_turn(&running);
            print_error(format_args!(
                "watchdog: a turn has run for {elapsed:.1?} and has not ended. It is in {running}. \
                 {remedy}"
            ));
        }
    }
}

impl LoopObserver for Watchdog {
    fn notice(&self, view: View<'_>, event: Event<'_>) {
        let running = match event {
            Event::MacrotaskStarted(macrotask) => view.origin_of_macrotask(macrotask),
            Event::MicrotaskStarted(microtask) => view.origin_of_microtask(microtask),
            Event::TurnFinished | Event::Leaving => {
                let mut state = lock(&self.state);
                (state.started, state.has_reported) = (None, false);
                return;
            }
            _ => return,
        };
        let mut state = lock(&self.state);
        state.running = running;
        state.started.get_or_insert_with(Instant::now);
        if !state.has_reported && std::mem::take(&mut state.is_resting) {
            self.thread.unpark();
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        lock(&self.state).is_closed = true;
        self.thread.unpark();
    }
}
