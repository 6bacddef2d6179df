//! The loop as one descriptor, for a host that can wait for that itself.

use std::cell::Cell;
use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use crate::platform::io::SharedPoller;
use crate::scheduler::{self, Caller, Driver, Event, Look, Loop, Macrotask, Probe};
use crate::work::{Builder, Notifier};

/// A descriptor that is readable whenever a [`pump`](super::pump) has work.
///
/// It is for a host that can wait on descriptors, and takes the place of
/// [`Builder::host`](crate::Builder::host) and its helper thread. It tells of sockets, timers, frames,
/// other threads' wakes and posts, and work made outside a pump. Watch it level-triggered, as `poll`
/// does, and never read it: a pump that leaves no work is what clears it.
///
/// A pump may find nothing to run, as after data that no task awaits. One that returns
/// [`Reentered`](super::Pumped::Reentered) clears nothing, so stop watching until the outer call has
/// ended: a microtask queued then runs at that point. Once the loop has gone, the descriptor is
/// never readable.
///
/// ```
/// # #[cfg(target_os = "linux")] {
/// use std::time::Duration;
/// use microtick::host;
/// use rustix::event::{PollFd, PollFlags, poll};
///
/// let _event_loop = microtick::EventLoop::new()?;
/// let descriptor = host::descriptor()?;
/// let task = microtick::spawn(microtick::time::sleep(Duration::from_millis(1)));
/// while !task.is_finished() {
///     poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], None)?;
///     host::pump(Duration::from_millis(4));
/// }
/// # }
/// # std::io::Result::Ok(())
/// ```
///
/// # Errors
///
/// If the loop has a host already, or is running. `Unsupported` unless the system is Linux, one of
/// Apple's or FreeBSD.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn descriptor() -> io::Result<OwnedFd> {
    scheduler::require_loop("`host::descriptor`");
    scheduler::with(|state| {
        if state.is_running() {
            return Err(io::Error::other(
                "a running loop cannot be given a host: call `host::descriptor` right after \
                 building the loop, outside any task or callback",
            ));
        }
        let poller = SharedPoller::current()?;
        let descriptor = poller.descriptor()?;
        state.driver().make_way_for_host(state)?;
        let host = Rc::new(Host {
            inner: state.driver(),
            notifier: Arc::new(Notifier(poller.clone())).into(),
            poller,
            has_control: Cell::new(false),
            is_notified: Cell::new(false),
            alarm: Cell::new(None),
        });
        state.set_driver(host.clone());
        state.attach_probe(host.clone());
        host.leave(state);
        Ok(descriptor)
    })
}

impl Builder {
    /// Undoes [`Builder::host`], for an adapter that takes the app's builder and uses [`descriptor`].
    #[doc(hidden)]
    pub fn without_host(self) -> Self {
        self.install("host", |_| {})
    }
}

/// Keeps the poller readable for just as long as there is work, while the host has control.
struct Host {
    inner: Rc<dyn Driver>,
    poller: SharedPoller,
    notifier: Waker,
    has_control: Cell<bool>,
    is_notified: Cell<bool>,
    /// What the poller's alarm is set to, unless that is unknown.
    alarm: Cell<Option<Option<Instant>>>,
}

impl Host {
    fn set_has_control(&self, state: &Loop, has_control: bool) {
        self.has_control.set(has_control);
        state.refresh_probes();
    }

    fn notify(&self) {
        if !self.is_notified.replace(true) {
            self.poller.notify();
        }
    }

    fn set_alarm(&self, state: &Loop) {
        let deadline = state.next_deadline();
        if state.is_virtual() {
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                self.notify();
            }
            return;
        }
        let now = timers::real_now();
        // One that has gone off may have been taken by a look.
        let is_past = deadline.is_some_and(|deadline| deadline <= now);
        if self.alarm.replace(Some(deadline)) != Some(deadline) || is_past {
            (self.poller).set_alarm(deadline.map(|deadline| deadline - now));
        }
    }
}

impl Driver for Host {
    fn look(&self, state: &Loop, look: Look) {
        self.inner.look(state, look);
        if self.has_control.get() {
            // It has taken whatever made the descriptor readable.
            self.is_notified.set(false);
            self.notify();
        }
    }

    fn park(&self, state: &Loop, timeout: Option<Duration>) {
        self.alarm.take();
        self.inner.park(state, timeout);
    }

    fn jump(&self, state: &Loop, deadline: Instant) {
        self.inner.jump(state, deadline);
    }

    fn make_way_for_host(&self, _: &Loop) -> io::Result<()> {
        Err(super::already_hosted())
    }

    fn enter(&self, state: &Loop, caller: Caller) {
        self.inner.enter(state, caller);
        self.set_has_control(state, false);
    }

    fn leave(&self, state: &Loop) {
        self.inner.leave(state);
        // Even with no source to look for, this takes the notices that have been answered.
        state.queue_posts();
        state.poll_reactor(Some(Duration::ZERO));
        self.is_notified.set(false);
        if state.has_ready_work() || !state.inbox().set_unparker(self.notifier.clone()) {
            self.notify();
        }
        self.set_alarm(state);
        self.set_has_control(state, true);
    }

    fn shut_down(&self, state: &Loop) {
        self.set_has_control(state, false);
        // A kqueue would keep these for as long as the host keeps the descriptor.
        self.poller.set_alarm(None);
        _ = self.poller.wait_for_any(Some(Duration::ZERO));
        self.inner.shut_down(state);
    }

    fn release_work(&self, state: &Loop) -> bool {
        self.inner.release_work(state)
    }
}

impl Probe for Host {
    fn is_enabled(&self) -> bool {
        self.has_control.get()
    }

    fn notice(&self, state: &Loop, event: Event<'_>) {
        match event {
            _ if !self.has_control.get() => {}
            // The poller has the sources already, and a host that makes frames is asked for one.
            Event::Requested(Macrotask::Source(_) | Macrotask::Frame(_)) | Event::Marked(_) => {}
            Event::TimerArmed(..)
            | Event::ClockAdvanced
            | Event::FrameScheduled
            | Event::Cancelled(_) => self.set_alarm(state),
            _ => self.notify(),
        }
    }
}
