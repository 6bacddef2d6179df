//! The loop itself: its queues, the turn and the wait. Start at [`turn`].
//!
//! Its state is a thread-local, so a wake reaches it with no pointer to follow, and `EventLoop` is
//! only the token that owns it. Each field is a part with methods of its own, which knows nothing of
//! `Loop`. No borrow of any is held while a closure, future, waker or destructor of the user's runs.
//!
//! The layers above call the `pub(crate)` methods, and are called back only through the [`seams`].

mod checkpoint;
mod entry;
mod events;
mod gather;
mod lifetime;
mod looks;
mod macrotasks;
mod microtasks;
mod prefetch;
mod seams;
mod tasks;
mod turn;
mod wait;
mod waker;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

pub(crate) use entry::{Caller, Status};
pub(crate) use events::{Event, Work};
pub use macrotasks::Priority;
pub(crate) use macrotasks::{Action, ActionKey, Macrotask, Macrotasks};
pub(crate) use microtasks::{Microtask, MicrotaskQueue, Microtasks};
use microtick_common::per_thread;
pub(crate) use seams::*;
pub(crate) use tasks::TaskPoll;
pub(crate) use waker::{key_of, waker_of};

use crate::platform::Clock;
use crate::remote::InboxReceiver;
use crate::report::{Monitor, Reporter};
use crate::support::Shrinker;
use crate::task::Tasks;

per_thread! {
    // No destructor, so it still works while the thread's other locals are destroyed.
    static LOOP: ManuallyDrop<Loop> = ManuallyDrop::new(Loop::new());
}

pub(crate) struct Loop {
    status: Cell<Status>,
    clock: Clock,
    tasks: RefCell<Tasks>,
    microtasks: Microtasks,
    macrotasks: Macrotasks,
    inbox: InboxReceiver,
    looks: looks::Looks,
    seams: Seams,
    monitor: Monitor,
    reporter: Reporter,
    shrinker: Shrinker,
}

impl Loop {
    const fn new() -> Self {
        Self {
            status: Cell::new(Status::NO_LOOP),
            clock: Clock::new(),
            tasks: RefCell::new(Tasks::new()),
            microtasks: Microtasks::new(),
            macrotasks: Macrotasks::new(),
            inbox: InboxReceiver::new(),
            looks: looks::Looks::new(),
            seams: Seams::new(),
            monitor: Monitor::new(),
            reporter: Reporter::new(),
            shrinker: Shrinker::new(),
        }
    }

    pub(crate) fn status(&self) -> Status {
        self.status.get()
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    pub(crate) fn tasks(&self) -> &RefCell<Tasks> {
        &self.tasks
    }

    pub(crate) fn microtasks(&self) -> &Microtasks {
        &self.microtasks
    }

    pub(crate) fn macrotasks(&self) -> &Macrotasks {
        &self.macrotasks
    }

    pub(crate) fn inbox(&self) -> &InboxReceiver {
        &self.inbox
    }

    pub(crate) fn seams(&self) -> &Seams {
        &self.seams
    }

    pub(crate) fn reporter(&self) -> &Reporter {
        &self.reporter
    }
}

/// Lends this thread's loop state, which is empty if it has no loop.
#[inline]
pub(crate) fn with<R>(f: impl FnOnce(&Loop) -> R) -> R {
    LOOP.with(|state| f(state))
}

/// Whether this thread has a loop.
#[inline]
pub(crate) fn exists() -> bool {
    with(|state| state.status().id != crate::task::LoopId::NONE)
}

/// Whether this thread's loop is on the virtual clock.
pub(crate) fn is_virtual() -> bool {
    microtick_timers::driver::virtual_now().is_some()
}
