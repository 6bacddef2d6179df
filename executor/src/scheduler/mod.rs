//! The loop itself. Start at [`turn`].
//!
//! Its state is a thread-local, so a wake reaches it with no pointer to follow, and `EventLoop` is
//! only the token that owns it. No borrow of that state is held while a closure, future, waker or
//! destructor of the user's runs.
//!
//! The layers that build on it call the `pub(crate)` methods. The scheduler calls them back only through
//! three traits: a [`Probe`] watches, a [`Chooser`] chooses, and a [`Driver`] waits.

mod callback;
mod checkpoint;
mod chooser;
mod deferred;
mod diagnostic;
mod entry;
mod frame;
mod gather;
mod idle;
mod inbox;
mod keepalive;
mod lifetime;
mod macrotask;
mod memory;
mod panics;
mod probe;
mod refused;
mod root;
mod starvation;
mod stopwatch;
#[cfg(all(feature = "sim", not(loom)))]
mod takeover;
mod tasks;
mod turn;
mod via;
mod wait;
mod waker;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::task::Waker;

pub(crate) use callback::{Callback, CallbackKey, CallbackQueue, Job, When};
pub(crate) use checkpoint::Microtask;
pub(crate) use chooser::Chooser;
pub(crate) use diagnostic::remedy_for_long_turn;
pub use diagnostic::{Diagnostic, Origin};
pub(crate) use entry::Caller;
pub(crate) use lifetime::{Settings, describe_running_task};
pub(crate) use macrotask::Macrotask;
pub use macrotask::Priority;
use microtick_common::{Slab, per_thread};
pub use panics::OnPanic;
pub(crate) use panics::original_payload;
pub(crate) use probe::{Event, Probe};
pub(crate) use root::run_root;
pub use starvation::OnStarvation;
#[cfg(all(feature = "sim", not(loom)))]
pub(crate) use takeover::{BlockingJob, JobKeeper};
#[cfg_attr(loom, expect(unused_imports))]
pub(crate) use via::macrotasks_via;
pub(crate) use via::{Via, waker_via, with_waker_via};
pub(crate) use wait::{Driver, Look};
pub(crate) use waker::{key_of, waker_of};

use crate::platform::{HOW_TO_GET_A_LOOP, show_panics};
use crate::task::{LoopId, Tasks};

per_thread! {
    // No destructor, so it still works while the thread's other locals are destroyed.
    static LOOP: ManuallyDrop<Loop> = ManuallyDrop::new(Loop::new());
}

pub(crate) struct Loop {
    /// `LoopId::NONE` while the thread has no loop.
    id: Cell<LoopId>,
    settings: Cell<Settings>,
    entries: entry::Entries,
    turns: Cell<u64>,
    polls: Cell<u64>,

    tasks: RefCell<Tasks>,
    /// Other libraries' wakers that wait on join handles.
    joiners: RefCell<slab::Slab<Waker>>,
    keepalive: keepalive::KeepAlive,
    microtasks: checkpoint::Microtasks,
    macrotasks: macrotask::Macrotasks,
    callbacks: RefCell<Slab<Job>>,
    deferred: RefCell<deferred::Deferred>,
    refused: refused::Refused,
    frames: RefCell<frame::Frames>,
    idle: RefCell<idle::IdleQueue>,
    inbox: inbox::Inbox,
    looks: wait::Looks,
    last_shrink: memory::LastShrink,

    panics: panics::Panics,
    stopwatch: stopwatch::Stopwatch,
    starvation: starvation::Starvation,

    probes: probe::Probes,
    chooser: RefCell<Option<Rc<dyn Chooser>>>,
    driver: RefCell<Option<Rc<dyn Driver>>>,
}

impl Loop {
    const fn new() -> Self {
        Self {
            id: Cell::new(LoopId::NONE),
            settings: Cell::new(Settings::DEFAULT),
            entries: entry::Entries::new(),
            turns: Cell::new(0),
            polls: Cell::new(0),
            tasks: RefCell::new(Tasks::new()),
            joiners: RefCell::new(slab::Slab::new()),
            keepalive: keepalive::KeepAlive::new(),
            microtasks: checkpoint::Microtasks::new(),
            macrotasks: macrotask::Macrotasks::new(),
            callbacks: RefCell::new(Slab::new()),
            deferred: RefCell::new(deferred::Deferred::new()),
            refused: refused::Refused::new(),
            frames: RefCell::new(frame::Frames::new()),
            idle: RefCell::new(idle::IdleQueue::new()),
            inbox: inbox::Inbox::new(),
            looks: wait::Looks::new(),
            last_shrink: Cell::new(None),
            panics: panics::Panics::new(),
            stopwatch: stopwatch::Stopwatch::new(),
            starvation: starvation::Starvation::new(),
            probes: probe::Probes::new(),
            chooser: RefCell::new(None),
            driver: RefCell::new(None),
        }
    }

    #[inline]
    pub(crate) fn exists(&self) -> bool {
        self.id.get() != LoopId::NONE
    }

    #[allow(dead_code, reason = "only some drivers need it")]
    pub(crate) fn id(&self) -> LoopId {
        self.id.get()
    }

    #[inline]
    pub(crate) fn is_virtual(&self) -> bool {
        self.settings.get().is_virtual
    }

    /// How many macrotasks have started.
    #[inline]
    pub(crate) fn turns(&self) -> u64 {
        self.turns.get()
    }

    /// How many polls of tasks have started.
    pub(crate) fn polls(&self) -> u64 {
        self.polls.get()
    }
}

/// Lends this thread's loop state, which is empty if it has no loop.
#[inline]
pub(crate) fn with<R>(f: impl FnOnce(&Loop) -> R) -> R {
    LOOP.with(|state| f(state))
}

/// Panics at the caller's line unless this thread has a loop.
#[inline]
#[track_caller]
pub(crate) fn require_loop(what: &str) {
    if !with(Loop::exists) {
        no_loop(what);
    }
}

#[cold]
#[track_caller]
fn no_loop(what: &str) -> ! {
    show_panics(describe_running_task);
    panic!("{what} needs an event loop, and this thread has none: {HOW_TO_GET_A_LOOP}")
}
