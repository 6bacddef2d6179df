//! A tokio runtime as the loop's guest.
//!
//! tokio's driver and its spawned tasks make progress only inside `Runtime::block_on`. The loop calls
//! that [between its turns](driver), or under a host leaves it to [a thread](helper). Either way, each
//! wake that comes out of it is made a macrotask.

#[cfg(feature = "tokio-virtual-time")]
mod clock;
mod context;
mod driver;
mod helper;
mod poller;
mod shutdown;
mod streams;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::Waker;
use std::{io, mem};

use tokio::runtime::{self, Handle, Runtime};

use self::context::Context;
use self::helper::Helper;
use self::poller::NestedPoller;
use self::shutdown::Shutdown;
use crate::observe::macrotasks_via;
use crate::platform::io as reactor;
use crate::report::{Origin, Via};
use crate::scheduler::{
    self, Action, Caller, Event, Guest, Loop, Macrotask, Priority, Work, waker_of,
};
use crate::support::OnDrop;
use crate::task::{Latest, TaskKey};
use crate::work::{Builder, Part, PollerDriver, grace_period, queue_action};

impl Builder {
    /// Gives the loop a current-thread tokio runtime, so that crates written for tokio work unchanged
    /// in any task or callback.
    ///
    /// - Each wake from tokio's sockets, timers and spawned tasks is one macrotask.
    /// - A task's poll has tokio's cooperative budget. Running out of it, and tokio's `yield_now`,
    ///   wait for a macrotask.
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

/// Who runs tokio's driver and spawned tasks.
enum Runner {
    /// Without a poller to nest, which only the virtual clock allows, it has `None`.
    Loop(Option<NestedPoller>, Runtime),
    Helper(Helper),
    /// The loop is being dropped.
    Nobody(Option<Runtime>),
}

/// What the loop's thread is in the middle of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Loop,
    /// A task's poll has returned, and tokio hands back the wakers of whatever yielded in it.
    Yielding,
    /// tokio's driver and spawned tasks.
    Tokio,
}

struct Tokio {
    /// For when the loop does not wait in tokio.
    inner: PollerDriver,
    runner: RefCell<Runner>,
    phase: Cell<Phase>,
    /// Ends the call into tokio that is under way.
    interrupter: Cell<Option<Waker>>,
    /// A spawned task has left the loop something to do that no macrotask stands for.
    needs_turn: Cell<bool>,
    is_pumped: Cell<bool>,
    #[cfg(feature = "tokio-virtual-time")]
    clock: Option<clock::Clock>,
    shutdown: Shutdown,
    /// Last, so that the handle is entered while all else is dropped.
    context: Context,
}

impl Tokio {
    fn attach(state: &Loop) -> io::Result<()> {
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
        builder.enable_all();
        #[cfg(feature = "tokio-virtual-time")]
        let clock = scheduler::is_virtual().then(|| clock::Clock::new(&mut builder));
        let shutdown = Shutdown::new(&mut builder, grace_period());
        let runtime = builder.build()?;
        let context = Context::enter(runtime.handle())?;
        #[cfg(feature = "tokio-virtual-time")]
        clock.as_ref().inspect(|clock| clock.start());

        let runner = match NestedPoller::new()? {
            None if !scheduler::is_virtual() => Runner::Helper(Helper::start(state, runtime)?),
            poller => Runner::Loop(poller, runtime),
        };
        reactor::set_always_watched(matches!(runner, Runner::Loop(..)));
        let guest = Rc::new(Self {
            inner: PollerDriver::default(),
            runner: RefCell::new(runner),
            phase: Cell::new(Phase::Loop),
            interrupter: Cell::new(None),
            needs_turn: Cell::new(false),
            is_pumped: Cell::new(false),
            #[cfg(feature = "tokio-virtual-time")]
            clock,
            shutdown,
            context,
        });
        state.seams().driver.replace(Some(guest.clone()));
        state.seams().guest.replace(Some(guest));
        state.seams().refresh();
        Ok(())
    }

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
        if self.phase.get() == Phase::Tokio {
            self.interrupter.take().into_iter().for_each(Waker::wake);
            // A cancellation may have been of the last thing that `run` stayed for.
            if let Work::Microtask | Work::Cancelled = work {
                self.needs_turn.set(true);
            }
        }
    }

    fn wrap_poll(&self, state: &Loop, poll: &mut dyn FnMut()) {
        let _on_return = OnDrop(|| self.phase.set(Phase::Loop));
        self.context.poll_with_budget(|| {
            poll();
            self.phase.set(Phase::Yielding);
        });
        // The task may have called tokio's `advance`.
        self.keep_clocks_together();
        // The next pump may be a frame away, and a pump is meant to leave nothing that is ready.
        if self.is_pumped.get() && self.context.has_woken_tasks() {
            state.looks().look_soon();
        }
    }

    fn route_wake(&self, state: &Loop, key: TaskKey) -> bool {
        let queue = match self.phase.get() {
            Phase::Loop => return false,
            Phase::Yielding => queue_yield,
            Phase::Tokio => queue_found_wake,
        };
        // Any other key is stale, is another loop's, or makes a macrotask as it is.
        let is_task = state.tasks().borrow().contains(state.status().id, key);
        if is_task {
            macrotasks_via(Via::Tokio, || queue(state, key));
        }
        is_task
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
        let runner = &mut *self.runner.borrow_mut();
        *runner = match mem::replace(runner, Runner::Nobody(None)) {
            Runner::Loop(_, runtime) => {
                reactor::set_always_watched(false);
                Runner::Helper(Helper::start(state, runtime)?)
            }
            other => other,
        };
        Ok(())
    }

    fn enter(&self, caller: Caller) {
        self.context.check();
        self.is_pumped
            .set(caller == Caller::Host && self.runs_tokio());
    }

    fn shut_down(&self) {
        reactor::set_always_watched(false);
        let runtime = match self.runner.replace(Runner::Nobody(None)) {
            Runner::Loop(_, runtime) => Some(runtime),
            Runner::Helper(helper) => helper.stop(),
            Runner::Nobody(runtime) => runtime,
        };
        self.runner.replace(Runner::Nobody(runtime));
    }

    fn drop_tasks(&self, state: &Loop) -> bool {
        let Runner::Nobody(Some(runtime)) = self.runner.replace(Runner::Nobody(None)) else {
            return false;
        };
        state
            .reporter()
            .call(Origin::Foreign, || self.shutdown.run(runtime));
        true
    }
}

/// Wakes a task by a macrotask, as if it had awaited `yield_now`.
///
/// If it has just been polled, that goes for a wake during the poll too. `FuturesUnordered` makes one
/// whenever it has polled all that it holds, which would undo the yield.
fn queue_yield(state: &Loop, key: TaskKey) {
    if state.tasks().borrow().latest == Latest::Task(key.index()) {
        let place = state.tasks().borrow_mut().withdraw(key.index());
        place.inspect(|&place| state.announce(|| Event::MicrotaskWithdrawn(place)));
    }
    queue_action(state, Priority::UserVisible, Action::Wake(waker_of(key)));
}

/// Queues a wake as a look queues a source.
fn queue_found_wake(state: &Loop, key: TaskKey) {
    let wake = Macrotask::Wake(state.macrotasks().insert(Action::Wake(waker_of(key))));
    state.push_macrotask(Priority::UserVisible, wake);
    state.looks().last_found.set(Some(wake));
}
