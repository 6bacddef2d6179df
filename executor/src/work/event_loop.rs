//! Owning a loop, and running it to an end.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::{fmt, io, thread};

use super::builder::GRACE_OF_A_TEST;
use super::root::{run_root, run_to_completion};
use super::{Builder, Handle};
use crate::platform::CAN_SLEEP;
use crate::report::{Diagnostic, OnPanic, OnStarvation};
use crate::scheduler::{self, Caller};
use crate::task::cell;

/// Runs `future` to its end on this thread's loop. With none, it makes one and drops it afterwards.
///
/// See [`EventLoop::block_on`].
///
/// # Panics
///
/// If the future does, or if this is called from a task or callback. On wasm, also unless the
/// clock is virtual.
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let own_loop = (!scheduler::exists()).then(EventLoop::new);
    let own_loop = own_loop.map(expect_built);
    check_block_on();
    let output = cell::scoped(future.into_future(), Location::caller(), run_root);
    if let Some(own_loop) = own_loop {
        own_loop.close();
    }
    output
}

/// What `#[microtick::main]` expands to, if it has options for the loop.
#[track_caller]
pub fn run_main<F: IntoFuture>(builder: Builder, future: F) -> F::Output {
    let event_loop = expect_built(builder.build());
    let output = event_loop.block_on(future);
    event_loop.close();
    output
}

/// What `#[microtick::test]` expands to: any uncollected panic, starvation, and work that outlasts
/// the grace period fail the test.
#[track_caller]
pub fn run_test<F: IntoFuture>(builder: Builder, make: impl FnOnce() -> F) -> F::Output {
    let mut grace_period = None;
    let output = run_test_at(Location::caller(), builder, || {
        grace_period = Some(super::keepalive::grace_period());
        make()
    });
    // The process's exit would wait for these jobs too, but could not fail this test.
    #[cfg(not(any(loom, target_family = "wasm")))]
    if let Some(grace_period) = grace_period {
        let cut_off = crate::platform::exit_guard::wait_for_loop(&grace_period);
        assert!(cut_off.is_empty(), "{}", cut_off.join("\n"));
    }
    output
}

#[track_caller]
pub(crate) fn run_test_at<F: IntoFuture>(
    location: &'static Location<'static>,
    mut builder: Builder,
    make: impl FnOnce() -> F,
) -> F::Output {
    builder.grace_period.get_or_insert(GRACE_OF_A_TEST);
    builder.limits.on_starvation = OnStarvation::Panic;
    let strict = builder
        .on_diagnostic(|diagnostic| match diagnostic {
            Diagnostic::GracePeriodExpired { .. } if !thread::panicking() => panic!("{diagnostic}"),
            // Only the printing macros are captured by the test harness.
            _ => eprintln!("microtick: {diagnostic}"),
        })
        .on_panic(OnPanic::Propagate);
    let event_loop = expect_built(strict.build());
    let output = cell::scoped(make().into_future(), location, run_root);
    event_loop.close();
    output
}

#[track_caller]
fn expect_built(built: io::Result<EventLoop>) -> EventLoop {
    match built {
        Ok(event_loop) => event_loop,
        Err(error) => panic!("could not make an event loop: {error}"),
    }
}

#[track_caller]
fn check_block_on() {
    check_may_block("`block_on`", "`.await` the future, or `spawn` it");
}

#[track_caller]
fn check_may_block(what: &str, remedy: &str) {
    assert!(
        scheduler::with(|state| state.status().depth == 0),
        "{what} was called from a task or callback of a running event loop, where it would hold \
         up everything else: {remedy}"
    );
    assert!(
        CAN_SLEEP || scheduler::is_virtual(),
        "{what} cannot sleep in a browser: call `microtick_web::attach`, `spawn` the work and \
         return, or in a test, build the loop with `virtual_time`"
    );
}

/// This thread's event loop.
///
/// A thread has at most one. It is current from when it is made until it is dropped, so that
/// [`spawn`](crate::spawn) and the other free functions work from any code on the thread.
///
/// Dropping it first runs it until its [keep-alive tasks](crate::spawn_keepalive) have ended, and
/// then drops every future and callback that it holds. If it is dropped during a turn, that happens
/// when the outermost call that is running it returns.
///
/// ```
/// use std::time::Duration;
///
/// let event_loop = microtick::EventLoop::new()?;
/// microtick::time::set_timeout(Duration::from_millis(1), || println!("later"));
/// event_loop.run();
/// # std::io::Result::Ok(())
/// ```
#[must_use = "dropping it ends the loop: bind it to a name, such as `_event_loop`"]
pub struct EventLoop {
    not_send: PhantomData<*const ()>,
}

impl EventLoop {
    /// Makes a loop with the default settings. It makes no system call until it needs one.
    ///
    /// # Errors
    ///
    /// If this thread has a loop already.
    pub fn new() -> io::Result<Self> {
        Self::builder().build()
    }

    /// Settings for a loop.
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(super) fn owning_current() -> Self {
        Self {
            not_send: PhantomData,
        }
    }

    /// Runs the loop until the end of the checkpoint in which `future` finishes.
    ///
    /// The future may borrow. It is a task like any other, but its first poll is a macrotask, which
    /// goes ahead of those that are queued. Other work that is left stays for the next call.
    ///
    /// # Panics
    ///
    /// If the future does, or if this is called from a task or callback. On wasm, also unless the
    /// clock is virtual.
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&self, future: F) -> F::Output {
        check_block_on();
        cell::scoped(future.into_future(), Location::caller(), run_root)
    }

    /// Runs the loop until no task, queued callback, blocking job, requested frame or referenced
    /// timer is left.
    ///
    /// # Panics
    ///
    /// If this is called from a task or callback. On wasm, also unless the clock is virtual.
    #[track_caller]
    pub fn run(&self) {
        check_may_block("`run`", "return to the loop, which is running already");
        scheduler::with(run_to_completion);
    }

    /// A handle for other threads to reach this loop with.
    pub fn handle(&self) -> Handle {
        Handle::current()
    }

    /// As dropping it, but `OnPanic::Propagate` applies to destructors too.
    fn close(self) {
        let _closed_below = ManuallyDrop::new(self);
        scheduler::with(|state| state.close(Caller::BlockOn));
    }
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        end_loop();
    }
}

/// Ends this thread's loop, unless the process's exit has done so already.
pub(super) fn end_loop() {
    if scheduler::exists() {
        scheduler::with(|state| state.close(Caller::Host));
    }
}

impl fmt::Debug for EventLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        scheduler::with(|state| {
            f.debug_struct("EventLoop")
                .field("virtual_time", &scheduler::is_virtual())
                .field("turns", &state.status().turns)
                .finish_non_exhaustive()
        })
    }
}
