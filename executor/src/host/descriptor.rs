//! The loop as one descriptor, for a host that can wait for that itself.

use std::cell::Cell;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::hosted::{Notify, attach};
use crate::platform::io::SharedPoller;
use crate::scheduler::{self, Caller, Look, Loop};
use crate::work::{Builder, Notifier, Part, require_loop};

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
/// use rustix::io::retry_on_intr;
///
/// let _event_loop = microtick::EventLoop::new()?;
/// let descriptor = host::descriptor()?;
/// let task = microtick::spawn(microtick::time::sleep(Duration::from_millis(1)));
/// while !task.is_finished() {
///     retry_on_intr(|| poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], None))?;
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
    require_loop("`host::descriptor`");
    if scheduler::with(|state| state.status().depth > 0) {
        return Err(io::Error::other(
            "a running loop cannot be given a host: call `host::descriptor` right after building \
             the loop, outside any task or callback",
        ));
    }
    let poller = SharedPoller::current()?;
    let descriptor = poller.descriptor()?;
    let host = Descriptor {
        notifier: Arc::new(Notifier(poller.clone())).into(),
        poller,
        is_notified: Cell::new(false),
        alarm: Cell::new(None),
    };
    attach(|| Ok(host)).map(|()| descriptor)
}

impl Builder {
    /// Undoes [`Builder::host`], for an adapter that takes the app's builder and uses [`descriptor`].
    #[doc(hidden)]
    pub fn without_host(self) -> Self {
        self.install(Part::Host, || Ok(()))
    }
}

/// Keeps the poller readable for just as long as there is work, while the host has control.
struct Descriptor {
    poller: SharedPoller,
    notifier: Waker,
    is_notified: Cell<bool>,
    /// What the poller's alarm is set to, unless that is unknown.
    alarm: Cell<Option<Option<Instant>>>,
}

impl Descriptor {
    fn set_alarm(&self, deadline: Option<Instant>) {
        let now = timers::real_now();
        // An alarm that has gone off may have been taken by a look.
        let is_past = deadline.is_some_and(|deadline| deadline <= now);
        if self.alarm.replace(Some(deadline)) != Some(deadline) || is_past {
            self.poller
                .set_alarm(deadline.map(|deadline| deadline - now));
        }
    }
}

impl Notify for Descriptor {
    fn leave_with_work(&self) {
        self.notify();
    }

    fn leave_idle(&self, deadline: Option<Instant>, set_unparker: impl FnOnce(Waker) -> bool) {
        self.set_alarm(deadline);
        if !set_unparker(self.notifier.clone()) {
            self.notify();
        }
    }

    fn notify(&self) {
        if !self.is_notified.replace(true) {
            self.poller.notify();
        }
    }

    fn move_deadline(&self, state: &Loop, _: bool) {
        let deadline = state.next_deadline();
        if !scheduler::is_virtual() {
            self.set_alarm(deadline);
        } else if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            self.notify();
        }
    }

    /// Takes the notices that have been answered, even with no source to look for.
    fn before_leaving(&self, state: &Loop) {
        state.queue_posts();
        state.poll_reactor(Some(Duration::ZERO));
        self.is_notified.set(false);
    }

    fn enter(&self, caller: Caller) {
        // A sleep in the poller sets the same alarm.
        self.alarm
            .update(|alarm| alarm.filter(|_| caller == Caller::Host));
    }

    fn look(&self, _: Look, has_control: bool, driver_look: &dyn Fn()) {
        driver_look();
        if has_control {
            // The look has taken whatever made the descriptor readable.
            self.is_notified.set(false);
            self.notify();
        }
    }

    /// A kqueue would keep the alarm and the notices for as long as the host keeps the descriptor.
    fn shut_down(&self) {
        self.poller.set_alarm(None);
        _ = self.poller.wait_for_any(Some(Duration::ZERO));
    }
}
