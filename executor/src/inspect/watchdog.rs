//! Reporting a turn that has not ended, from another thread.

use std::io::{self, Write};
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crate::platform::IN_MODEL;
use crate::scheduler::{Event, Loop, Origin, Probe, remedy_for_long_turn};
use crate::work::Builder;

impl Builder {
    /// Starts a thread that reports a turn once it has run for `limit`, in real time, without
    /// waiting for it to end. The report names the task or callback that is running.
    ///
    /// It goes to standard error, since the loop cannot call a
    /// [handler](Self::on_diagnostic) while it is stuck. The thread sleeps while the loop does.
    /// Watching takes wakes off their fast path. Under loom it does nothing.
    pub fn watchdog(self, limit: Duration) -> Self {
        self.try_install("watchdog", move |state| {
            if !IN_MODEL {
                let shared = Arc::new(Shared::default());
                state.attach_probe(Rc::new(Watchdog(shared.clone())));
                let builder = thread::Builder::new().name("microtick-watchdog".into());
                builder.spawn(move || shared.watch(limit))?;
            }
            Ok(())
        })
    }
}

/// The loop's side. Dropping it ends the thread.
struct Watchdog(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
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

const UNPOISONED: &str = "no user code runs under the lock";

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(UNPOISONED)
    }

    fn watch(&self, limit: Duration) {
        let mut state = self.lock();
        while !state.is_closed {
            let started = state.started.filter(|_| !state.has_reported);
            state.is_resting = started.is_none();
            state = match started.map(|started| started.elapsed()) {
                None => self.changed.wait(state).expect(UNPOISONED),
                Some(elapsed) if elapsed < limit => {
                    let woken = self.changed.wait_timeout(state, limit - elapsed);
                    woken.expect(UNPOISONED).0
                }
                Some(elapsed) => {
                    state.has_reported = true;
                    let running = state.running.clone().unwrap_or(Origin::Foreign);
                    drop(state);
                    report(elapsed, &running);
                    self.lock()
                }
            };
        }
    }
}

fn report(elapsed: Duration, running: &Origin) {
    let line = format!(
        "microtick: watchdog: a turn has run for {elapsed:.1?} and has not ended. It is in \
         {running}. {}\n",
        remedy_for_long_turn(running)
    );
    _ = io::stderr().write_all(line.as_bytes());
}

impl Probe for Watchdog {
    fn notice(&self, state: &Loop, event: Event<'_>) {
        let running = match event {
            Event::MacrotaskStarted(macrotask) => state.origin_of_macrotask(macrotask),
            Event::MicrotaskStarted(microtask) => state.origin_of_microtask(microtask),
            Event::TurnFinished | Event::Leaving => {
                let mut shared = self.0.lock();
                (shared.started, shared.has_reported) = (None, false);
                return;
            }
            _ => return,
        };
        let mut shared = self.0.lock();
        shared.running = running;
        shared.started.get_or_insert_with(Instant::now);
        if !shared.has_reported && std::mem::take(&mut shared.is_resting) {
            self.0.changed.notify_one();
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.changed.notify_one();
    }
}
