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
use std::io;
use std::rc::Rc;
use std::task::Waker;

use tokio::runtime::{self, Handle, Runtime};

use self::context::Context;
use self::helper::Helper;
use self::poller::NestedPoller;
use self::shutdown::Shutdown;
use crate::platform::io as reactor;
use crate::scheduler::{Driver, Event, Loop, Macrotask, Probe, Via, waker_of};
use crate::support::OnDrop;
use crate::task::TaskKey;
use crate::work::Builder;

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
        // Ahead of "host", whose driver has to be the outer one.
        self.try_install("guest: tokio", Guest::attach)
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

struct Guest {
    inner: Rc<dyn Driver>,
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

impl Guest {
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
        if state.is_virtual() {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "tokio's clock cannot follow a virtual one in this build: turn on microtick's \
                 feature `tokio-virtual-time`",
            ));
        }
        let mut builder = runtime::Builder::new_current_thread();
        builder.enable_all();
        #[cfg(feature = "tokio-virtual-time")]
        let clock = state.is_virtual().then(|| clock::Clock::new(&mut builder));
        let shutdown = Shutdown::new(&mut builder, state.grace_period());
        let runtime = builder.build()?;
        let context = Context::enter(runtime.handle())?;
        #[cfg(feature = "tokio-virtual-time")]
        clock.as_ref().inspect(|clock| clock.start());

        let runner = match NestedPoller::new()? {
            None if !state.is_virtual() => Runner::Helper(Helper::start(state, runtime)?),
            poller => Runner::Loop(poller, runtime),
        };
        reactor::set_always_watched(matches!(runner, Runner::Loop(..)));
        let guest = Rc::new(Self {
            inner: state.driver(),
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
        state.set_driver(guest.clone());
        state.attach_probe(guest);
        Ok(())
    }

    fn keep_clocks_together(&self) {
        #[cfg(feature = "tokio-virtual-time")]
        if let Some(clock) = &self.clock {
            self.context.with_handle(|| clock.synchronize());
        }
    }
}

impl Probe for Guest {
    fn notice(&self, _: &Loop, event: Event<'_>) {
        if let Event::ClockAdvanced = event {
            self.keep_clocks_together();
        }
        if self.phase.get() == Phase::Tokio {
            if let Some(interrupter) = self.interrupter.take() {
                interrupter.wake();
            }
            // A cancellation may have been of the last thing that `run` stayed for.
            if let Event::MicrotaskQueued(_) | Event::CheckpointRequested | Event::Cancelled(_) =
                event
            {
                self.needs_turn.set(true);
            }
        }
    }

    fn is_listening(&self) -> bool {
        #[cfg(feature = "tokio-virtual-time")]
        if self.clock.is_some() {
            return true;
        }
        self.phase.get() == Phase::Tokio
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
            state.look_soon();
        }
    }

    fn divert_wake(&self, state: &Loop, key: TaskKey) -> bool {
        match self.phase.get() {
            Phase::Loop => return false,
            // It is stale, another loop's, or makes a macrotask as it is.
            _ if !state.is_task(key) => return false,
            Phase::Yielding => state.yield_task(key),
            Phase::Tokio => state.queue_found_wake(waker_of(key)),
        }
        true
    }

    fn via_of(&self, state: &Loop, macrotask: Macrotask) -> Option<Via> {
        let is_ours = match macrotask {
            Macrotask::Wake(_) => self.phase.get() == Phase::Tokio,
            Macrotask::Callback(_) => self.phase.get() == Phase::Yielding,
            Macrotask::Post => state.next_post()?.0 == helper::POSTED_AT,
            _ => false,
        };
        is_ours.then_some(Via::Tokio)
    }
}
