//! The traits through which the scheduler calls the layers above, with nothing borrowed.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use microtick_timers::Instant;

use super::{Caller, Event, Loop, Macrotask, Microtask, Priority, TaskPoll, Work};
use crate::platform::HAS_THREADS;
use crate::report::Via;
use crate::support::RcCell;
use crate::task::{LoopId, TaskKey};

/// All the observers of a loop. Only `observe/` implements it, and lends each a read-only view.
pub(crate) trait Observers: Any {
    fn notice(&self, state: &Loop, event: Event<'_>);

    fn is_any_enabled(&self) -> bool;
}

/// Waits for I/O, and moves the virtual clock. A loop has exactly one.
pub(crate) trait Driver {
    /// Queues the sources that are ready, without waiting.
    fn look(&self, state: &Loop, look: Look);

    /// Sleeps until a source is ready, the inbox has something or `timeout` has passed. It may end
    /// sooner. A guest's returns at once, and sleeps before the next turn.
    fn park(&self, state: &Loop, timeout: Option<Duration>);

    /// Moves the virtual clock to `deadline`, or as far as some earlier event.
    fn jump(&self, _state: &Loop, deadline: Instant) {
        microtick_timers::driver::jump_to(deadline);
    }

    /// Comes ahead of `park` and `jump`. Says how long the loop may wait at most, which is zero if
    /// this has made something ready itself.
    fn before_wait(&self, _state: &Loop) -> Option<Duration> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    /// It comes between turns, and may be left to a thread that is watching the poller already.
    Routine,
    /// It cannot be left out: data that has come goes ahead of a due timer, or of a pump's end.
    Required,
}

/// Another program's loop, which runs this one.
pub(crate) trait Host {
    /// Hears of all work that comes between `leave` and `enter`.
    fn notice_work(&self, state: &Loop, work: Work);

    /// `caller` starts to run the loop, or goes on after a dialog.
    fn enter(&self, caller: Caller);

    /// The loop stops running, or opens a dialog.
    fn leave(&self, state: &Loop);

    /// The host has called `pump`, whether or not that can run anything.
    fn note_pump(&self);

    /// Makes sure that no other thread is in the poller, and calls `driver_look`. It may skip a routine
    /// look. With `has_control` the loop is not running, and no `leave` will follow.
    fn look(&self, look: Look, has_control: bool, driver_look: &dyn Fn());

    /// The loop is about to drop all that it holds.
    fn shut_down(&self);
}

/// Another runtime on the loop's thread.
pub(crate) trait Guest: Any {
    /// Gets each wake on this thread, whatever its loop, while it [listens](Seams::set_guest_listens).
    /// `true` means that it has seen to it.
    fn route_wake(&self, state: &Loop, key: TaskKey) -> bool;

    /// Must run `poll`. It owns `self`, so that its caller's frame need not stay on the stack.
    fn wrap_poll(self: Rc<Self>, state: &Loop, poll: TaskPoll) {
        poll.run(state);
    }

    fn notice_work(&self, _work: Work) {}

    /// The loop is about to drop all that it holds.
    fn shut_down(&self) {}

    /// Drops the guest's own tasks, after the loop's. Says whether this call did so.
    fn drop_tasks(&self, _state: &Loop) -> bool {
        false
    }
}

/// Makes the choices that the rules leave to chance, for a search.
pub(crate) trait Chooser {
    /// A macrotask of `priority` is about to get its turn. This may put another in front of it.
    fn before_turn(&self, state: &Loop, priority: Priority);

    fn before_macrotask(&self, state: &Loop, macrotask: Macrotask);

    fn before_microtask(&self, state: &Loop, microtask: Microtask);

    /// Hears of each new task, of timers and cancellations, of the clock and of the loop's end.
    fn notice(&self, state: &Loop, event: Event<'_>);

    /// A macrotask's own code, or a microtask, has returned. This may drop work or halt the loop.
    fn after_code(&self, state: &Loop);

    /// How late a timer is that is armed now for `deadline`, which may be past.
    fn lateness(&self, deadline: Instant) -> Duration;

    /// What runs depends on whether `point` has passed. It is a tick, a frame or an idle period's end.
    fn note_point(&self, point: Instant);

    /// Takes a blocking job, to start it at a moment that it chooses. Only a simulation is given any.
    #[cfg(all(feature = "sim", not(loom)))]
    fn hold_job(&self, job: crate::platform::HeldJob);
}

/// Frames and idle callbacks, which have their own rules for when they run. The HTML standard gives
/// them to a window's loop only, and this loop too has none until one is asked for.
pub(crate) trait Window: Any {
    /// Runs a frame's turns, or returns `false` if none is next.
    fn run_due_frame(&self, state: &Loop) -> bool;

    /// Runs a frame that the host has made.
    fn run_host_frame(&self, state: &Loop, timestamp: Instant);

    /// Runs an idle callback's turn, or returns `false` if none may run.
    fn run_idle_callback(&self, state: &Loop) -> bool;

    fn has_ready_work(&self, state: &Loop) -> bool;

    fn is_frame_requested(&self, state: &Loop) -> bool;

    /// When it next has something to run.
    fn next_deadline(&self, state: &Loop) -> Option<Instant>;

    fn notice(&self, state: &Loop, event: WindowEvent);
}

#[derive(Clone, Copy)]
pub(crate) enum WindowEvent {
    Entering,
    Leaving,
    TimerQueued,
    /// The host has offered a frame when none can run.
    FrameMissed,
    /// The host has stopped for good, and the loop runs on.
    HostGone,
}

/// What a layer above keeps for each loop.
pub(crate) trait Extension: Any {
    /// The loop is ending, and may still be run.
    fn finish(&self, _state: &Loop) {}

    /// The loop is about to drop its tasks, perhaps not for the first time.
    fn before_dropping_tasks(&self, _state: &Loop) {}

    /// Gives back what memory it can.
    fn shrink(&self) {}
}

/// A new guest, chooser or observer takes effect with [`Self::refresh`], or when the loop is entered.
pub(crate) struct Seams {
    pub(crate) observers: RcCell<dyn Observers>,
    pub(crate) driver: RcCell<dyn Driver>,
    pub(crate) host: RcCell<dyn Host>,
    pub(crate) guest: RcCell<dyn Guest, HAS_THREADS>,
    pub(crate) chooser: RcCell<dyn Chooser, HAS_THREADS>,
    pub(crate) window: RcCell<dyn Window>,
    extensions: RefCell<Vec<Rc<dyn Extension>>>,
    /// For observers: what the running code awaits by way of a source or yield, such as a child's exit.
    pub(crate) awaited: Cell<Option<Via>>,
    pub(super) host_has_control: Cell<bool>,
    is_observed: Cell<bool>,
    /// Whether there is a chooser or an observer, enabled or not.
    pub(super) follows_turns: Cell<bool>,
    /// Whether any seam wants to hear of work or of microtasks, so that one test does for all.
    is_active: Cell<bool>,
    guest_listens: Cell<bool>,
    /// Whether any is active, or there is a guest.
    pub(super) wraps_polls: Cell<bool>,
    pub(super) loop_id: Cell<LoopId>,
    /// The loop's id unless a seam hears of wakes, and then none. So one comparison tells a wake that
    /// its task is this loop's, and that no seam has to hear of it.
    pub(super) direct_id: Cell<LoopId>,
    /// Set by each wake for this loop that fails that comparison, for `Loop::try_wake_through`.
    pub(super) has_routed_wake: Cell<bool>,
}

impl Seams {
    pub(super) const fn new() -> Self {
        Self {
            observers: RcCell::new(),
            driver: RcCell::new(),
            host: RcCell::new(),
            guest: RcCell::new(),
            chooser: RcCell::new(),
            window: RcCell::new(),
            extensions: RefCell::new(Vec::new()),
            awaited: Cell::new(None),
            host_has_control: Cell::new(false),
            is_observed: Cell::new(false),
            follows_turns: Cell::new(false),
            is_active: Cell::new(false),
            guest_listens: Cell::new(true),
            wraps_polls: Cell::new(false),
            loop_id: Cell::new(LoopId::NONE),
            direct_id: Cell::new(LoopId::NONE),
            has_routed_wake: Cell::new(false),
        }
    }

    /// Drops the seams that last until the loop's work has gone.
    pub(super) fn reset(&self) {
        self.extensions.take();
        self.chooser.replace(None);
        self.guest.replace(None);
        self.guest_listens.set(true);
        self.driver.replace(None);
        self.loop_id.set(LoopId::NONE);
        self.refresh();
    }

    /// Takes note of a change of seams, and asks the observers whether they are enabled.
    pub(crate) fn refresh(&self) {
        (self.is_observed).set(self.observers.with(|it| it.is_any_enabled()));
        (self.follows_turns).set(self.chooser.is_set() || self.observers.is_set());
        self.set_guest_listens(self.guest_listens.get());
        (self.wraps_polls).set(self.is_active() || self.guest.is_set());
    }

    /// While a guest does not listen, wakes and new work may pass it by, and cost no more than usual.
    #[inline]
    pub(crate) fn set_guest_listens(&self, listens: bool) {
        let hears_of_wakes =
            listens & self.guest.is_set() | self.is_observed() | self.host_has_control.get();
        let is_active = hears_of_wakes | self.chooser.is_set();
        self.guest_listens.set(listens);
        self.is_active.set(is_active);
        microtick_common::seams::set_any_active(is_active);
        let direct_id = (!hears_of_wakes).then(|| self.loop_id.get());
        self.direct_id.set(direct_id.unwrap_or(LoopId::NONE));
    }

    pub(super) fn set_host_has_control(&self, has_control: bool) {
        self.host_has_control.set(has_control);
        self.refresh();
    }

    pub(crate) fn is_observed(&self) -> bool {
        self.is_observed.get()
    }

    pub(super) fn is_active(&self) -> bool {
        self.is_active.get()
    }

    /// This loop's `T`, which `new` makes on first use.
    pub(crate) fn extension<T: Extension>(&self, new: impl FnOnce() -> T) -> Rc<T> {
        let downcast = |it: &Rc<dyn Extension>| (it.clone() as Rc<dyn Any>).downcast().ok();
        let known = self.extensions.borrow().iter().find_map(downcast);
        known.unwrap_or_else(|| {
            let new = Rc::new(new());
            self.extensions.borrow_mut().push(new.clone());
            new
        })
    }

    pub(super) fn for_each_extension(&self, f: impl Fn(&dyn Extension)) {
        let at = |index: usize| self.extensions.borrow().get(index).cloned();
        (0..).map_while(at).for_each(|extension| f(&*extension));
    }
}
