//! A stock tokio runtime for each life of each machine.
//!
//! Its tasks run in [passes](runtime), each of which is a turn. microtick's tasks and callbacks run with
//! their machine's handle entered.

mod jobs;
pub(super) mod panics;
pub(super) mod poller;
mod runtime;

use std::cell::{Cell, RefCell};
use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::task::Waker;

pub(super) use jobs::admit_thread;
use runtime::Runtime;
use tokio::runtime::{EnterGuard, Handle};

use crate::explore::run::Life;
use crate::scheduler::{self, Guest, Loop, TaskPoll, waker_of};
use crate::task::{Latest, TaskKey};
use crate::work::guest::{self, GuestRuntime, JobWrapper, Waits};

/// How often a task may wake itself in one turn before that counts as a yield, as with a real guest.
const WAKES_IN_A_TURN: u32 = 128;

thread_local! {
    /// A run has its process to itself, so nothing here is ever freed.
    static RUNTIMES: &'static Runtimes = Box::leak(Box::new(Runtimes::new()));
    /// The life whose runtime is being built.
    static BUILDING: Cell<Option<Life>> = const { Cell::new(None) };
}

/// What a wake of a task of microtick's means at the moment.
#[derive(Clone, Copy)]
enum Wakes {
    Plain,
    /// This task is being polled.
    Counted(u32, Life),
    /// They come from tokio outside a pass, and wait for the next one of this life.
    Deferred(Life),
}

/// A runtime is dropped when its life is over, but its handle stays.
type Slot = (&'static Handle, Option<Rc<Runtime>>);

struct Runtimes {
    /// By life.
    all: RefCell<Vec<Slot>>,
    /// It has no driver and no task. Its `block_on` gives each poll tokio's budget, and takes its yield.
    wrapper: tokio::runtime::Runtime,
    /// The handle of the latest callback's machine.
    entered: Cell<Option<EnterGuard<'static>>>,
    wakes: Cell<Wakes>,
    /// A turn, and how often tasks have woken themselves in it.
    own_wakes: Cell<(u64, u32)>,
    turn_of_latest_pass: Cell<u64>,
}

fn runtimes() -> &'static Runtimes {
    RUNTIMES.with(|it| *it)
}

pub(super) fn building() -> Option<Life> {
    BUILDING.get()
}

/// Gives the life that has just begun, and whose context is entered, its runtime.
pub(super) fn start_runtime(location: &'static Location<'static>) {
    let (runtimes, life) = (runtimes(), Life::current());
    BUILDING.set(Some(life));
    let runtime = Runtime::start(location);
    BUILDING.set(None);
    let runtime =
        runtime.unwrap_or_else(|error| panic!("a machine could not have a tokio runtime: {error}"));
    runtimes
        .all
        .borrow_mut()
        .push((runtime.handle, Some(runtime)));
    if life == Life::default() {
        scheduler::with(|state| {
            state.seams().guest.replace(Some(Rc::new(runtimes)));
            guest::install(state, Rc::new(runtimes));
        });
        enter(life);
    }
}

/// Makes the handle of `life` the current one, for a callback that is about to run.
pub(super) fn enter(life: Life) {
    let runtimes = runtimes();
    runtimes.entered.take();
    runtimes
        .entered
        .set(Some(runtimes.lend_handle(life).enter()));
}

/// A job is about to run, and may set timers through any handle.
pub(super) fn note_job() {
    let all = runtimes().all.borrow();
    all.iter()
        .flat_map(|it| &it.1)
        .for_each(|it| it.may_have_new_timer.set(true));
}

/// Queues a pass for each runtime that has something to run, and says whether there was one.
pub(super) fn queue_passes(state: &Loop) -> bool {
    // A job may have panicked.
    let (runtimes, mut has_queued) = (runtimes(), panics::halt_if_any(state));
    // tokio's tasks run ahead of a task that has yielded, but a pass must not follow a pass for ever.
    let goes_first = runtimes.turn_of_latest_pass.get() != state.status().turns;
    for (_, runtime) in &*runtimes.all.borrow() {
        if let Some(runtime) = runtime.as_ref().filter(|it| it.needs_pass()) {
            has_queued |= runtime.queue_pass(state, goes_first);
        }
    }
    has_queued
}

/// Calls `drop_others` and drops the runtimes of lives that are over, until neither has anything left.
pub(super) fn drop_remains(drop_others: &mut dyn FnMut() -> bool) {
    let runtimes = runtimes();
    // What a destructor spawns on a dead machine's handle never runs.
    let is_dead = |it: &Option<Rc<Runtime>>| it.as_ref().is_none_or(|it| it.is_dead());
    let dead = runtimes
        .all
        .borrow()
        .iter()
        .rfind(|it| is_dead(&it.1))
        .map(|it| it.0);
    let _entered = dead.map(Handle::enter);
    while drop_others() || runtimes.drop_where(Runtime::is_dead) {}
}

impl Runtimes {
    fn new() -> Self {
        let wrapper = tokio::runtime::Builder::new_current_thread().build();
        Self {
            all: RefCell::default(),
            wrapper: wrapper.expect("without a driver it needs nothing of the system"),
            entered: Cell::new(None),
            wakes: Cell::new(Wakes::Plain),
            own_wakes: Cell::default(),
            turn_of_latest_pass: Cell::default(),
        }
    }

    #[inline]
    fn of(&self, life: Life) -> Option<Rc<Runtime>> {
        self.all.borrow().get(life.0 as usize)?.1.clone()
    }

    /// For code outside a pass, which may then set timers that tokio tells nobody of.
    fn lend_handle(&self, life: Life) -> &'static Handle {
        let (handle, runtime) = &self.all.borrow()[life.0 as usize];
        runtime
            .iter()
            .for_each(|it| it.may_have_new_timer.set(true));
        handle
    }

    fn with_wakes<R>(&self, wakes: Wakes, f: impl FnOnce() -> R) -> R {
        let outer = self.wakes.replace(wakes);
        let _restore = crate::support::OnDrop(|| self.wakes.set(outer));
        f()
    }

    /// Says whether there were any. One whose pass is under way stays until that is over.
    fn drop_where(&self, is_dropped: impl Fn(&Runtime) -> bool) -> bool {
        let take =
            |(_, it): &mut Slot| it.take_if(|it| is_dropped(it) && Rc::strong_count(it) == 1);
        let dropped = Vec::from_iter(self.all.borrow_mut().iter_mut().filter_map(take));
        !dropped.is_empty()
    }
}

impl Guest for &'static Runtimes {
    fn route_wake(&self, state: &Loop, key: TaskKey) -> bool {
        let life = match self.wakes.get() {
            Wakes::Deferred(life) => life,
            Wakes::Counted(index, life) if index == key.index() => {
                let (turn, (counted, count)) = (state.status().turns, self.own_wakes.get());
                let count = if counted == turn { count + 1 } else { 1 };
                self.own_wakes.set((turn, count));
                if count <= WAKES_IN_A_TURN {
                    return false;
                }
                life
            }
            _ => return false,
        };
        self.of(life)
            .map(|it| it.yielded.borrow_mut().push(waker_of(key)))
            .is_some()
    }

    fn wrap_poll(self: Rc<Self>, state: &Loop, poll: TaskPoll) {
        let poll = || poll.run(state);
        let (life, Latest::Task(index)) = (Life::current(), state.tasks().borrow().latest) else {
            return poll();
        };
        if self.of(life).is_some_and(|it| it.is_driven_by(index)) {
            return poll();
        }
        // tokio wakes what has yielded as `block_on` returns.
        self.with_wakes(Wakes::Deferred(life), || {
            self.wrapper.block_on(async {
                let _entered = self.lend_handle(life).enter();
                self.with_wakes(Wakes::Counted(index, life), poll);
            });
        });
        // A task of a `LocalSet` may have panicked.
        panics::halt_if_any(state);
    }

    fn drop_tasks(&self, _: &Loop) -> bool {
        self.drop_where(|_| true)
    }
}

/// A simulation has no host, and its loop runs its own steps.
impl GuestRuntime for &'static Runtimes {
    fn run(&self, _: &Loop, _: Waits, step: &mut dyn FnMut() -> bool) {
        while step() {}
    }

    fn request_settling(&self) {}

    fn is_unsettled(&self, _: &Loop) -> bool {
        false
    }

    fn live_tasks(&self) -> usize {
        self.all
            .borrow()
            .iter()
            .map(|it| it.0.metrics().num_alive_tasks())
            .sum()
    }

    fn wake_as_microtask(&self, waker: &Waker) {
        self.with_wakes(Wakes::Plain, || waker.wake_by_ref());
    }

    fn wrapper_for_job(&self) -> JobWrapper {
        let handle = self.lend_handle(Life::current());
        Box::new(|job| {
            let _entered = handle.enter();
            job();
        })
    }

    fn allow_dialog(&self) -> Rc<()> {
        Rc::default()
    }

    fn make_way_for_host(&self, _: &Loop) -> io::Result<()> {
        crate::work::forbid_simulation("a host")
    }
}
