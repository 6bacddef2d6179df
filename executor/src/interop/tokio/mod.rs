//! A tokio runtime as the loop's guest.
//!
//! tokio's driver and its spawned tasks make progress only inside `Runtime::block_on`. The loop
//! [runs its turns inside that too](driver), or under a host leaves it to [a thread](helper). Either
//! way, each wake that comes out of tokio is [made a macrotask](wakes).
//!
//! `tests/ecosystem/tests/guest/assumptions.rs` has all that this relies on and tokio does not promise.

mod batches;
mod bell;
mod budget;
#[cfg(feature = "tokio-virtual-time")]
mod clock;
mod context;
mod driver;
mod entered;
mod helper;
mod inline;
mod poller;
mod shutdown;
mod stdin;
mod streams;
mod wakes;

use std::cell::{Cell, RefCell};
use std::io;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use microtick_common::per_thread;
use tokio::runtime::{self, Handle, Runtime};

use self::batches::Batches;
#[cfg(feature = "tokio-virtual-time")]
use self::clock::Clock;
use self::context::Context;
use self::driver::Passes;
use self::helper::Helper;
use self::poller::NestedPoller;
use self::shutdown::Shutdown;
use self::wakes::Wakes;
use crate::platform::io as reactor;
use crate::report::Origin;
use crate::scheduler::{self, Guest, Loop, TaskPoll, Work};
use crate::support::{OnDrop, RcCell, out_of_line};
use crate::task::TaskKey;
use crate::work::guest::{self, GuestRuntime, Waits};
use crate::work::{Builder, Part, PollerDriver, grace_period};

/// Without its feature, there is never one.
#[cfg(not(feature = "tokio-virtual-time"))]
type Clock = std::convert::Infallible;

/// Rule 5 needs one look to find all that is ready, and by default tokio's finds 1,024. This is
/// Linux's own limit on a process's descriptors. The buffer takes memory only as far as it is filled.
#[cfg(unix)]
const EVENTS_IN_A_LOOK: usize = if usize::BITS < 64 { 1 << 16 } else { 1 << 20 };

per_thread! {
    // The guest that this thread runs, for tokio's hooks, which have to be `Send`.
    static RUNNING: ManuallyDrop<RcCell<Tokio>> = ManuallyDrop::new(RcCell::new());
}

impl Builder {
    /// Gives the loop a current-thread tokio runtime, so that crates written for tokio work unchanged
    /// in any task or callback.
    ///
    /// - Each wake from tokio's sockets, timers and spawned tasks is one macrotask.
    /// - A task's poll has tokio's cooperative budget. Running out of it, and tokio's `yield_now`,
    ///   wait for a macrotask.
    /// - A task that polls have woken 128 times in one checkpoint waits for a macrotask too.
    /// - Tasks given to `tokio::spawn` run between turns, in tokio's order.
    ///
    /// No thread is started, except under a [host](crate::host) and on Windows. There one thread runs
    /// tokio's driver and spawned tasks. The manual's `docs/tokio.md` has the rest.
    ///
    /// ```
    /// let event_loop = microtick::EventLoop::builder().tokio().build()?;
    /// event_loop.block_on(async {
    ///     tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    ///     assert_eq!(tokio::spawn(async { 6 * 7 }).await.unwrap(), 42);
    /// });
    /// # std::io::Result::Ok(())
    /// ```
    ///
    /// [`build`](Self::build) then fails inside another tokio runtime. With
    /// [`virtual_time`](Self::virtual_time) it needs the feature `tokio-virtual-time`, and no host.
    pub fn tokio(self) -> Self {
        self.install(Part::Guest, || scheduler::with(Tokio::attach))
    }
}

/// What the loop's thread is in the middle of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Loop,
    /// The poll of one of the loop's tasks.
    Polling,
    /// Such a poll has returned outside the guest's runtime, and tokio hands back the wakers of
    /// whatever yielded in it.
    Yielding,
    /// tokio's driver and spawned tasks.
    Tokio,
}

struct Tokio {
    /// For when the loop does not wait in tokio.
    inner: PollerDriver,
    /// Only the virtual clock lets the loop's thread run tokio without one.
    poller: Option<NestedPoller>,
    helper: Cell<Option<Helper>>,
    /// Until its tasks have been dropped.
    runtime: RefCell<Option<Arc<Runtime>>>,
    /// Not if the helper runs tokio, or the loop is being dropped.
    is_on_this_thread: Cell<bool>,
    /// Whether this thread is in the runtime's `block_on`.
    is_inside: Cell<bool>,
    phase: Cell<Phase>,
    /// The poll under way has asked to go on in the same checkpoint.
    wants_microtask: Cell<bool>,
    /// Each dialog that is queued or open has a clone.
    dialogs: Rc<()>,
    passes: Passes,
    batches: Batches,
    wakes: Rc<Wakes>,
    clock: Option<Clock>,
    shutdown: Shutdown,
    /// Last, so that the handle is entered while all else is dropped.
    context: Context,
}

impl Tokio {
    fn attach(state: &Loop) -> io::Result<()> {
        entered::leave_former_runtime();
        if Handle::try_current().is_ok() {
            return Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                "this thread is inside a tokio runtime already, so its loop cannot have one of its \
                 own: remove the outer one, such as `#[tokio::main]`, or build the loop on a thread \
                 from `std::thread::spawn`",
            ));
        }
        #[cfg(not(feature = "tokio-virtual-time"))]
        if scheduler::is_virtual() {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "tokio's clock cannot follow a virtual one in this build: turn on microtick's \
                 feature `tokio-virtual-time`",
            ));
        }
        let mut builder = runtime::Builder::new_current_thread();
        builder
            .enable_all()
            .event_interval(context::BATCH)
            .on_thread_park(|| Self::with_current(Self::before_park))
            .on_thread_unpark(|| Self::with_current(Self::after_park));
        #[cfg(unix)]
        builder.max_io_events_per_tick(EVENTS_IN_A_LOOK);
        #[cfg(feature = "tokio-virtual-time")]
        builder.start_paused(scheduler::is_virtual());
        let (runtime, shutdown) = Shutdown::build(builder, grace_period())?;
        let context = Context::enter(runtime.handle())?;
        let poller = NestedPoller::new()?;
        let needs_helper = poller.is_none() && !scheduler::is_virtual();

        let guest = Rc::new(Self {
            inner: PollerDriver::default(),
            poller,
            helper: Cell::new(None),
            runtime: RefCell::new(Some(Arc::new(runtime))),
            is_on_this_thread: Cell::new(true),
            is_inside: Cell::new(false),
            phase: Cell::new(Phase::Loop),
            wants_microtask: Cell::new(false),
            dialogs: Rc::new(()),
            passes: Passes::default(),
            batches: Batches::default(),
            wakes: state.seams().extension(Wakes::default),
            #[cfg(feature = "tokio-virtual-time")]
            clock: scheduler::is_virtual().then(Clock::start),
            #[cfg(not(feature = "tokio-virtual-time"))]
            clock: None,
            shutdown,
            context,
        });
        RUNNING.with(|it| it.replace(Some(guest.clone())));
        reactor::set_always_watched(true);
        guest::install(state, guest.clone());
        state.seams().driver.replace(Some(guest.clone()));
        state.seams().guest.replace(Some(guest.clone()));
        state.seams().refresh();
        guest.set_phase(state, Phase::Loop);
        if needs_helper {
            guest.make_way_for_host(state)?;
        }
        Ok(())
    }

    /// On the helper thread it does nothing.
    #[inline(always)]
    fn with_current(f: impl FnOnce(&Self, &Loop)) {
        if let Some(guest) = RUNNING.with(|it| it.get()) {
            scheduler::with(|state| f(&guest, state));
        }
    }

    /// The loop's own code is none of the guest's business, unless it can move the clock.
    #[inline(always)]
    fn set_phase(&self, state: &Loop, phase: Phase) {
        self.phase.set(phase);
        let listens = phase != Phase::Loop || self.clock.is_some();
        state.seams().set_guest_listens(listens);
    }

    #[inline]
    fn runs_tokio(&self) -> bool {
        self.is_on_this_thread.get() && self.context.is_usable()
    }

    fn stop_running_tokio(&self) {
        reactor::set_always_watched(false);
        RUNNING.with(|it| it.replace(None));
        self.poller.iter().for_each(NestedPoller::deregister);
        self.is_on_this_thread.set(false);
    }

    #[inline]
    fn keep_clocks_together(&self) {
        #[cfg(feature = "tokio-virtual-time")]
        if let Some(clock) = &self.clock {
            self.context.with_handle(|| clock.synchronize());
        }
    }
}

impl Guest for Tokio {
    fn notice_work(&self, work: Work) {
        if work == Work::Clock {
            self.keep_clocks_together();
        }
        // Even a cancellation may have been of the last thing that `run` stayed for.
        if self.phase.get() == Phase::Tokio {
            self.passes.interrupt();
            if work == Work::Microtask {
                self.passes.needs_checkpoint.set(true);
            }
        }
    }

    fn wrap_poll(self: Rc<Self>, state: &Loop, poll: TaskPoll) {
        let on_return = OnDrop(|| self.set_phase(state, Phase::Loop));
        self.set_phase(state, Phase::Polling);
        self.wants_microtask.set(false);
        if self.is_inside.get() {
            self.context.budget.lend(
                #[inline(always)]
                || poll.run(state),
            );
        } else {
            out_of_line(|| {
                self.context.poll_outside(|| {
                    poll.run(state);
                    self.phase.set(Phase::Yielding);
                });
            });
        }
        drop(on_return);
        // The task may have called tokio's `advance`.
        self.keep_clocks_together();
        if state.tasks().borrow().has_queued()
            && self.is_inside.get()
            && !self.wants_microtask.get()
        {
            self.yield_if_root_is_alone(state);
        }
    }

    fn route_wake(&self, state: &Loop, key: TaskKey) -> bool {
        self.phase.get() != Phase::Loop && self.divert_wake(state, key)
    }

    fn shut_down(&self) {
        self.context.check();
        self.stop_running_tokio();
        self.helper.take().into_iter().for_each(Helper::stop);
    }

    fn drop_tasks(&self, state: &Loop) -> bool {
        // A helper that was killed never lets go of it.
        let Some(runtime) = self.runtime.take().and_then(Arc::into_inner) else {
            return false;
        };
        state
            .reporter()
            .call(Origin::Foreign, || self.shutdown.run(runtime));
        true
    }
}

impl GuestRuntime for Tokio {
    fn run(&self, state: &Loop, waits: Waits, step: &mut dyn FnMut() -> bool) {
        self.run_steps(state, waits, step);
    }

    fn run_host_turn(&self, state: &Loop, turn: &mut dyn FnMut()) {
        self.context.check();
        if self.runs_tokio() {
            self.inside_tokio(state, async { turn() });
        } else {
            turn();
        }
    }

    fn request_settling(&self) {
        self.passes.request_settling();
    }

    fn is_unsettled(&self, state: &Loop) -> bool {
        self.runs_tokio() && !self.passes.is_settled(state)
    }

    fn live_tasks(&self) -> usize {
        self.context.live_tasks()
    }

    fn wake_as_microtask(&self, waker: &Waker) {
        let phase = self.phase.get();
        let _restore = OnDrop(|| self.phase.set(phase));
        if phase == Phase::Polling {
            self.phase.set(Phase::Loop);
            self.wants_microtask.set(true);
        }
        waker.wake_by_ref();
    }

    fn wrapper_for_job(&self) -> Box<dyn FnOnce(&mut dyn FnMut()) + Send> {
        let handle = self.context.handle.clone();
        Box::new(move |job| {
            let _entered = handle.enter();
            job();
        })
    }

    fn allow_dialog(&self) -> Rc<()> {
        self.dialogs.clone()
    }

    /// tokio does not lend its poller, so a host can hear of its events only from a thread.
    fn make_way_for_host(&self, state: &Loop) -> io::Result<()> {
        if scheduler::is_virtual() {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "under a host tokio runs on another thread, where its clock cannot follow a virtual \
                 one: leave out the host and call `host::pump` yourself, or use the real clock",
            ));
        }
        let runtime = self.runtime.borrow().clone();
        if let Some(runtime) = runtime.filter(|_| self.is_on_this_thread.get()) {
            self.helper.set(Some(Helper::start(state, runtime)?));
            self.stop_running_tokio();
        }
        Ok(())
    }
}
