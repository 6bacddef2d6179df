//! When to pump.
//!
//! GLib runs only its most urgent ready sources. A pump at the default priority would starve
//! painting under a flood of macrotasks, so it is an idle source. Painting that never pauses would
//! starve that in turn, so a timeout at the default priority stands behind it.
//!
//! Each wake has sources of its own, because GLib never re-enters a source: the main loop of a
//! dialog that was opened during one pump must be able to run the next.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use glib::{ControlFlow, MainContext, Priority, Source};

/// How long a pump may keep input and painting waiting: half a frame at 240 Hz.
const BUDGET: Duration = Duration::from_millis(2);

/// How long a wake waits for the context to fall idle: a little over a frame at 60 Hz.
const PATIENCE: Duration = Duration::from_millis(20);

const SOURCE_NAME: Option<&str> = Some("microtick pump");

enum State {
    Idle,
    Scheduled([Source; 2]),
    Detached,
}

pub(crate) struct Pumps {
    context: MainContext,
    state: Mutex<State>,
}

impl Pumps {
    pub(crate) fn new(context: MainContext) -> Self {
        Self {
            context,
            state: Mutex::new(State::Idle),
        }
    }

    /// Called from any thread.
    pub(crate) fn schedule(self: &Arc<Self>) {
        let mut state = self.lock();
        if let State::Idle = *state {
            let pump = || {
                let this = Arc::clone(self);
                move || this.pump()
            };
            let sources = [
                glib::timeout_source_new(PATIENCE, SOURCE_NAME, Priority::DEFAULT, pump()),
                glib::idle_source_new(SOURCE_NAME, Priority::DEFAULT_IDLE, pump()),
            ];
            for source in &sources {
                source.attach(Some(&self.context));
            }
            *state = State::Scheduled(sources);
        }
    }

    pub(crate) fn detach(&self) {
        self.unschedule(State::Detached);
    }

    fn pump(&self) -> ControlFlow {
        self.unschedule(State::Idle);
        microtick::host::pump(BUDGET);
        ControlFlow::Break
    }

    fn unschedule(&self, next: State) {
        let previous = std::mem::replace(&mut *self.lock(), next);
        if let State::Scheduled(sources) = previous {
            sources.iter().for_each(Source::destroy);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
