//! The helper thread, and the loop's dealings with it.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;
use std::thread;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::handshake::{Handshake, Lookout};
use crate::diagnostic::Origin;
use crate::entry::Caller;
use crate::panics::catch;
use crate::state::Loop;
use crate::sys::io::SharedPoller;
use crate::sys::{self, Alarm};

pub(crate) type HostWake = Box<dyn Fn() + Send + Sync>;
pub(crate) type Helper = Handshake<PollerLookout>;

pub(crate) struct PollerLookout {
    poller: SharedPoller,
    wake: HostWake,
}

impl Lookout for PollerLookout {
    type Deadline = Option<Instant>;

    fn wait(&self, deadline: Option<Instant>) -> bool {
        let timeout = deadline.map(|deadline| deadline - timers::real_now());
        // The pump meets the same error, where it can be seen.
        self.poller.wait_for_any(timeout).unwrap_or(true)
    }

    fn has_passed(&self, deadline: Option<Instant>) -> bool {
        deadline.is_some_and(|deadline| deadline <= timers::real_now())
    }

    fn interrupt(&self) {
        self.poller.notify();
    }

    fn wake_host(&self) {
        // The panic hook has shown it, and the handshake must go on.
        _ = catch(&self.wake);
    }
}

pub(crate) struct Host {
    helper: RefCell<Option<(Arc<Helper>, thread::JoinHandle<()>)>>,
    /// The host has control, and does not know of work that is made meanwhile.
    is_away: Cell<bool>,
    /// The host offered a frame when none could run.
    pub(super) missed_frame: Cell<bool>,
}

impl Host {
    pub(crate) const fn new() -> Self {
        Self {
            helper: RefCell::new(None),
            is_away: Cell::new(false),
            missed_frame: Cell::new(false),
        }
    }

    pub(super) fn helper(&self) -> Option<Arc<Helper>> {
        Some(self.helper.borrow().as_ref()?.0.clone())
    }

    #[inline]
    pub(crate) fn is_away(&self) -> bool {
        self.is_away.get()
    }

    /// Call it on making work, which outside a pump needs one.
    #[inline]
    pub(crate) fn notice_work(&self) {
        if self.is_away() {
            self.nudge();
        }
    }

    #[cold]
    fn nudge(&self) {
        self.helper().inspect(|helper| helper.nudge());
    }

    /// While the helper has the poller, it is the one to notice I/O.
    pub(crate) fn is_watching(&self) -> bool {
        self.helper().is_some_and(|helper| helper.is_watching())
    }
}

impl Loop {
    pub(crate) fn attach_host(&self, wake: HostWake) -> io::Result<()> {
        let poller = SharedPoller::current()?;
        let helper = Arc::new(Handshake::new(PollerLookout { poller, wake }));
        let served = helper.clone();
        let builder = thread::Builder::new().name("microtick-host".into());
        let thread = builder.spawn(move || served.serve())?;
        self.host.helper.replace(Some((helper, thread)));
        self.follow_timer_changes();
        self.hand_over_to_host();
        Ok(())
    }

    pub(crate) fn take_over_from_host(&self, caller: Caller) {
        let Some(helper) = self.host.helper() else {
            return;
        };
        helper.take_over();
        match caller {
            Caller::Driver => helper.take_back(),
            Caller::Pump => helper.note_pump(),
            Caller::Handler => {}
        }
        self.set_host_away(false);
    }

    pub(crate) fn hand_over_to_host(&self) {
        if self.host.missed_frame.take() {
            self.ask_for_frame_again();
        }
        let Some(helper) = self.host.helper() else {
            return;
        };
        let has_work = self.has_ready_work();
        self.set_host_away(true);
        if has_work {
            helper.hand_over_with_work();
        } else {
            let deadline = self.next_deadline().filter(|_| !self.is_virtual.get());
            let alarm = Alarm::Hosted(helper.clone());
            helper.hand_over(deadline, || self.remote.inbox().set_alarm(alarm));
        }
    }

    /// Looks for I/O if the helper has the poller, where the order must not depend on how soon that
    /// thread is scheduled. Other looks are left to it, because this costs two context switches.
    #[inline]
    pub(crate) fn look_for_io_in_helpers_place(&self) {
        if sys::io::any_watched()
            && let Some(helper) = self.host.helper().filter(|helper| helper.is_watching())
        {
            helper.take_back();
            self.look_for_io();
            if self.host.is_away() {
                // No hand-over is coming, so ask for the pump that ends in one.
                helper.hand_over(None, || false);
            }
        }
    }

    /// Ends the helper thread, so that `wake` is not called once the loop has gone.
    pub(crate) fn dismiss_host(&self) {
        self.host.missed_frame.set(false);
        self.set_host_away(false);
        if let Some((helper, thread)) = self.host.helper.take() {
            helper.stop();
            thread
                .join()
                .expect("the helper contains the host's panics");
            self.call(Origin::Foreign, || drop(helper));
        }
    }

    fn set_host_away(&self, is_away: bool) {
        self.host.is_away.set(is_away);
        self.update_fast_path();
    }
}
