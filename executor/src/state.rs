//! The state of this thread's loop.
//!
//! It lives in a thread-local, so a wake reaches it with no pointer to follow, and `EventLoop` is
//! only the token that owns it. Each module keeps its own part and adds its methods to [`Loop`].
//! No borrow of any part is held while a closure, future, waker or destructor of the user's runs.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::task::Waker;

use slab::Slab;

use crate::callback::Callbacks;
use crate::diagnostic::Reporter;
use crate::disposal::Disposal;
use crate::entry::Entries;
use crate::explore::Choices;
use crate::frame::Frames;
use crate::host::Host;
use crate::idle::IdleQueue;
use crate::macrotask::Macrotasks;
use crate::microtask::Microtasks;
use crate::panics::Panics;
use crate::priority::Relays;
use crate::probe::Probes;
use crate::remote::Remote;
use crate::starvation::Starvation;
use crate::sys;
use crate::task::{LoopId, Tasks};
use crate::wait::Looks;

sys::per_thread! {
    // No destructor, so it still works while the thread's other locals are destroyed.
    static LOOP: ManuallyDrop<Loop> = ManuallyDrop::new(Loop::new());
}

pub(crate) struct Loop {
    /// `LoopId::NONE` while the thread has no loop.
    pub(crate) id: Cell<LoopId>,
    /// `id` while a wake or a spawn has nothing to do but queue its task, and otherwise none.
    pub(crate) fast_path_id: Cell<LoopId>,
    /// Tells this loop from the thread's earlier ones. Unlike `id`, it is never reused.
    pub(crate) serial: Cell<u64>,
    pub(crate) is_virtual: Cell<bool>,
    pub(crate) turns: Cell<u64>,
    pub(crate) polls: Cell<u64>,
    pub(crate) entries: Entries,
    pub(crate) tasks: RefCell<Tasks>,
    /// Other libraries' wakers that wait on join handles.
    pub(crate) joiners: RefCell<Slab<Waker>>,
    pub(crate) microtasks: Microtasks,
    pub(crate) macrotasks: Macrotasks,
    pub(crate) callbacks: RefCell<Callbacks>,
    pub(crate) relays: RefCell<Relays>,
    pub(crate) frames: Frames,
    pub(crate) idle: RefCell<IdleQueue>,
    pub(crate) disposal: Disposal,
    /// How many tickets this thread's rosters have issued.
    pub(crate) tickets: Cell<u64>,
    pub(crate) looks: Looks,
    pub(crate) remote: Remote,
    pub(crate) host: Host,
    pub(crate) panics: Panics,
    pub(crate) reporter: Reporter,
    pub(crate) starvation: Starvation,
    pub(crate) choices: RefCell<Option<Choices>>,
    pub(crate) probes: Probes,
}

impl Loop {
    const fn new() -> Self {
        Self {
            id: Cell::new(LoopId::NONE),
            fast_path_id: Cell::new(LoopId::NONE),
            serial: Cell::new(0),
            is_virtual: Cell::new(false),
            turns: Cell::new(0),
            polls: Cell::new(0),
            entries: Entries::new(),
            tasks: RefCell::new(Tasks::new()),
            joiners: RefCell::new(Slab::new()),
            microtasks: Microtasks::new(),
            macrotasks: Macrotasks::new(),
            callbacks: RefCell::new(Callbacks::new()),
            relays: RefCell::new(Relays::new()),
            frames: Frames::new(),
            idle: RefCell::new(IdleQueue::new()),
            disposal: Disposal::new(),
            tickets: Cell::new(0),
            looks: Looks::new(),
            remote: Remote::new(),
            host: Host::new(),
            panics: Panics::new(),
            reporter: Reporter::new(),
            starvation: Starvation::new(),
            choices: RefCell::new(None),
            probes: Probes::new(),
        }
    }

    #[inline]
    pub(crate) fn exists(&self) -> bool {
        self.id.get() != LoopId::NONE
    }

    /// Call it when the host or the probe has come or gone.
    pub(crate) fn update_fast_path(&self) {
        let is_plain = !self.host.is_away() && !self.probes.is_attached();
        let id = if is_plain {
            self.id.get()
        } else {
            LoopId::NONE
        };
        self.fast_path_id.set(id);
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
    panic!(
        "{what} needs an event loop, and this thread has none: do it inside `microtick::block_on` \
         or a GUI app's event handler, create an `EventLoop` first, or from another thread use \
         `Handle::post`"
    )
}
