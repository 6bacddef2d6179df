//! The handshake between a hosted loop and its helper thread.
//!
//! ```text
//!          hand_over                nudge, an event or the deadline
//! Rest ----------------> Watch ------------------------------------> Signal
//!   ^                      |                                           |
//!   +----- take_back ------+                                           |
//!   +------------- the helper calls `wake`, unless the loop is running +
//! ```
//!
//! The helper never consumes an event: it only finds that there is one. After `Signal` it rests
//! until the loop hands over again, or a level-triggered event would wake the host without end.
//!
//! Its lock comes from `platform`, so that loom's models run this same file.

use crate::platform::{Condvar, Mutex, MutexGuard};

/// What the helper waits on, and whom it tells.
pub(crate) trait Watch {
    type Deadline: Copy + PartialEq;

    /// Waits for an event, the deadline or `interrupt`, and says whether it found an event.
    fn wait(&self, deadline: Self::Deadline) -> bool;
    fn has_passed(&self, deadline: Self::Deadline) -> bool;
    /// Ends the current `wait`, or else the next one.
    fn interrupt(&self);
    fn wake_host(&self);
}

#[derive(Clone, Copy, PartialEq)]
enum Command<D> {
    Rest,
    Watch(D),
    Signal,
    Stop,
}

struct State<D> {
    command: Command<D>,
    helper_is_waiting: bool,
    loop_is_running: bool,
    /// The host was woken, and has not pumped since.
    pump_is_coming: bool,
}

pub(crate) struct Handshake<L: Watch> {
    pub(crate) watch: L,
    state: Mutex<State<L::Deadline>>,
    changed: Condvar,
}

type Guard<'a, L> = MutexGuard<'a, State<<L as Watch>::Deadline>>;
const UNPOISONED: &str = "no user code runs under the lock";

impl<L: Watch> Handshake<L> {
    pub(crate) fn new(watch: L) -> Self {
        Self {
            watch,
            state: Mutex::new(State {
                command: Command::Rest,
                helper_is_waiting: false,
                loop_is_running: false,
                pump_is_coming: false,
            }),
            changed: Condvar::new(),
        }
    }

    fn lock(&self) -> Guard<'_, L> {
        self.state.lock().expect(UNPOISONED)
    }

    fn send(&self, mut state: Guard<'_, L>, command: Command<L::Deadline>) {
        if state.command == command || state.command == Command::Stop {
            return;
        }
        state.command = command;
        let is_waiting = state.helper_is_waiting;
        drop(state);
        if is_waiting {
            self.watch.interrupt();
        } else {
            self.changed.notify_all();
        }
    }

    /// The helper thread's whole life.
    pub(crate) fn serve(&self) {
        let mut state = self.lock();
        loop {
            match state.command {
                Command::Stop => return,
                Command::Rest => state = self.changed.wait(state).expect(UNPOISONED),
                Command::Watch(deadline) => {
                    state.helper_is_waiting = true;
                    drop(state);
                    let found = self.watch.wait(deadline);
                    state = self.lock();
                    state.helper_is_waiting = false;
                    match state.command {
                        Command::Watch(latest) if found || self.watch.has_passed(latest) => {
                            state.command = Command::Signal;
                        }
                        Command::Rest => self.changed.notify_all(),
                        _ => {}
                    }
                }
                Command::Signal => {
                    state.command = Command::Rest;
                    if !state.loop_is_running && !std::mem::replace(&mut state.pump_is_coming, true)
                    {
                        drop(state);
                        self.watch.wake_host();
                        state = self.lock();
                    }
                }
            }
        }
    }

    /// Has the helper wake the host. At `Rest` there is no need: a pump or a hand-over is coming.
    pub(crate) fn nudge(&self) {
        let state = self.lock();
        if let Command::Watch(_) = state.command {
            self.send(state, Command::Signal);
        }
    }

    /// The loop starts to run. The helper may go on watching, but wakes the host no more.
    pub(crate) fn take_over(&self) {
        self.lock().loop_is_running = true;
    }

    /// The host has called `pump`, so it has to be woken anew for the next.
    pub(crate) fn note_pump(&self) {
        self.lock().pump_is_coming = false;
    }

    /// Whether the helper has the poller.
    pub(crate) fn is_watching(&self) -> bool {
        let state = self.lock();
        state.helper_is_waiting || matches!(state.command, Command::Watch(_))
    }

    /// Returns once the helper has let go of the poller.
    pub(crate) fn take_back(&self) {
        self.send(self.lock(), Command::Rest);
        let mut state = self.lock();
        while state.helper_is_waiting {
            state = self.changed.wait(state).expect(UNPOISONED);
        }
    }

    /// The loop stops running with nothing ready. `set_unparker` has later wakes and posts call [`Self::nudge`],
    /// or returns `false` if there is one already.
    pub(crate) fn hand_over(&self, deadline: L::Deadline, set_unparker: impl FnOnce() -> bool) {
        let mut state = self.lock();
        state.loop_is_running = false;
        if !state.pump_is_coming {
            // In this order, or a nudge could find the helper at `Rest` and be lost.
            self.send(state, Command::Watch(deadline));
            if !set_unparker() {
                self.nudge();
            }
        }
    }

    /// The loop stops running with work left.
    pub(crate) fn hand_over_with_work(&self) {
        let mut state = self.lock();
        state.loop_is_running = false;
        let needs_wake = !std::mem::replace(&mut state.pump_is_coming, true);
        self.send(state, Command::Rest);
        if needs_wake {
            self.watch.wake_host();
        }
    }

    pub(crate) fn stop(&self) {
        self.send(self.lock(), Command::Stop);
    }
}
