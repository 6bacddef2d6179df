//! The loop's poller as a source of tokio's, so that one sleep serves both.

use std::task::Waker;
use std::thread;
use std::time::Duration;

pub(super) use platform::NestedPoller;

use crate::platform::io as reactor;

/// How long the loop's sources may go unseen while tokio sleeps, if the pollers cannot be nested.
const BLIND_SLEEP: Duration = Duration::from_millis(1);

/// Has a source of the loop's, or the end of `timeout`, wake `waker`. Says whether tokio may sleep.
#[inline]
pub(super) fn watch(
    poller: Option<&NestedPoller>,
    waker: &Waker,
    timeout: Option<Duration>,
) -> bool {
    match poller {
        Some(poller) => poller.watch(waker, timeout),
        None => watch_blindly(waker, timeout),
    }
}

#[cold]
fn watch_blindly(waker: &Waker, timeout: Option<Duration>) -> bool {
    // Only tests come here, with a virtual clock. tokio's timers are then of no use for this.
    if timeout.is_some() || reactor::count() > 0 {
        let waker = waker.clone();
        thread::spawn(move || {
            thread::sleep(BLIND_SLEEP);
            waker.wake();
        });
    }
    true
}

#[cfg(unix)]
mod platform {
    use std::cell::Cell;
    use std::io::{self, ErrorKind};
    use std::os::fd::OwnedFd;
    use std::rc::Rc;
    use std::task::{Context, Waker};
    use std::time::Duration;

    use microtick_timers::Instant;
    use microtick_timers::driver as timers;
    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    use super::super::bell::Bell;
    use crate::platform::io::SharedPoller;
    use crate::scheduler::Loop;
    use crate::support::{RcCell, least};

    pub(crate) struct NestedPoller {
        poller: SharedPoller,
        /// Until the loop's thread stops running tokio.
        descriptor: RcCell<AsyncFd<OwnedFd>>,
        bell: Bell,
        /// On the real clock. tokio's own timers would round it to a millisecond.
        alarm: Cell<Option<Instant>>,
        /// When the loop's sleep has to end.
        deadline: Cell<Option<Instant>>,
    }

    impl NestedPoller {
        /// Registers with the current runtime, unless this system's poller has no descriptor.
        pub(crate) fn new() -> io::Result<Option<Self>> {
            let poller = SharedPoller::current()?;
            let descriptor = match poller.descriptor() {
                Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(None),
                result => result?,
            };
            // SAFETY: an `OwnedFd` stays open and the same until it is dropped, and this one is never
            // lent mutably.
            #[allow(unsafe_code)]
            let descriptor =
                unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE)? };
            let nested = Self {
                poller,
                descriptor: RcCell::new(),
                bell: Bell::default(),
                alarm: Cell::new(None),
                deadline: Cell::new(None),
            };
            nested.descriptor.replace(Some(Rc::new(descriptor)));
            Ok(Some(nested))
        }

        pub(crate) fn deregister(&self) {
            self.descriptor.replace(None);
        }

        #[inline]
        pub(super) fn watch(&self, waker: &Waker, timeout: Option<Duration>) -> bool {
            let register = |waker| {
                let cx = &mut Context::from_waker(&waker);
                self.descriptor
                    .with(|it| it.poll_read_ready(cx).is_pending())
            };
            if !self.bell.arm(waker, register) {
                return false;
            }
            self.deadline.set(timeout.map(|timeout| {
                let now = timers::real_now();
                self.end_sleep_by(now + timeout, now);
                now + timeout
            }));
            true
        }

        pub(crate) fn forget_waker(&self) {
            self.bell.disarm();
        }

        /// Has the sleep end within `pulse`, or with `None`, no sooner than the loop asked.
        pub(crate) fn set_pulse(&self, pulse: Option<Duration>, now: Instant) {
            let deadline = least(self.deadline.get(), pulse.map(|pulse| now + pulse));
            match deadline {
                Some(deadline) if pulse.is_some() => self.end_sleep_by(deadline, now),
                _ if self.alarm.get() != deadline => self.set_alarm(deadline, now),
                _ => {}
            }
        }

        /// An alarm that will go off sooner is left, so a deadline that keeps receding costs little.
        fn end_sleep_by(&self, deadline: Instant, now: Instant) {
            if !(self.alarm.get()).is_some_and(|alarm| now < alarm && alarm <= deadline) {
                self.set_alarm(Some(deadline), now);
            }
        }

        fn set_alarm(&self, deadline: Option<Instant>, now: Instant) {
            self.poller.set_alarm(deadline.map(|it| it - now));
            self.alarm.set(deadline);
        }

        /// Queues the loop's sources if tokio has found that any is ready, and says whether it had.
        #[inline]
        pub(crate) fn collect(&self, state: &Loop) -> bool {
            !self.bell.is_armed() && self.collect_if_ready(state)
        }

        #[inline(never)]
        fn collect_if_ready(&self, state: &Loop) -> bool {
            let Some(descriptor) = self.descriptor.get() else {
                return false;
            };
            let mut was_ready = false;
            _ = descriptor.try_io(Interest::READABLE, |_| {
                was_ready = true;
                state.poll_reactor(Some(Duration::ZERO));
                // tokio hears only of changes, and a source that was found may stay ready.
                match state.macrotasks().has_queued() {
                    true => Ok(()),
                    false => Err(ErrorKind::WouldBlock.into()),
                }
            });
            was_ready
        }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::io;
    use std::task::Waker;
    use std::time::Duration;

    use microtick_timers::Instant;

    use crate::scheduler::Loop;

    /// One completion port cannot wait for another.
    pub(crate) enum NestedPoller {}

    impl NestedPoller {
        pub(crate) fn new() -> io::Result<Option<Self>> {
            Ok(None)
        }

        pub(super) fn watch(&self, _: &Waker, _: Option<Duration>) -> bool {
            match *self {}
        }

        pub(crate) fn deregister(&self) {}

        pub(crate) fn forget_waker(&self) {}

        pub(crate) fn set_pulse(&self, _: Option<Duration>, _: Instant) {}

        pub(crate) fn collect(&self, _: &Loop) -> bool {
            match *self {}
        }
    }
}
