//! The helper thread, and the loop's dealings with it.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::handshake::{Handshake, Watch};
use super::hosted::{Notify, attach};
use crate::platform::io::SharedPoller;
use crate::platform::{HelperThread, catch};
use crate::scheduler::{Caller, Look};
use crate::work::{Builder, Part};

impl Builder {
    /// Runs the loop inside another program's: see [`host`](crate::host).
    ///
    /// A helper thread waits for timers, I/O and other threads. When there is work, `wake` is
    /// called, on that thread or the loop's, and not again before the next
    /// [`pump`](crate::host::pump). It must only schedule that pump, and never block: dropping the
    /// loop waits for it.
    pub fn host(self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        self.install(Part::Host, || attach(|| WithHelper::start(Box::new(wake))))
    }
}

type HostWake = Box<dyn Fn() + Send + Sync>;
type Helper = Handshake<PollerWatch>;
type Thread = HelperThread<Arc<Helper>>;

struct PollerWatch {
    poller: SharedPoller,
    wake: HostWake,
}

impl Watch for PollerWatch {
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

impl Wake for Helper {
    fn wake(self: Arc<Self>) {
        self.nudge();
    }
}

/// The loop's side of the handshake.
struct WithHelper {
    helper: Arc<Helper>,
    /// `None` once the loop is being dropped.
    thread: RefCell<Option<Thread>>,
}

impl WithHelper {
    fn start(wake: HostWake) -> io::Result<Self> {
        let poller = SharedPoller::current()?;
        let helper = Arc::new(Handshake::new(PollerWatch { poller, wake }));
        let thread = Thread::spawn("microtick-host", helper.clone(), |helper| helper.serve())?;
        let thread = RefCell::new(Some(thread));
        Ok(Self { helper, thread })
    }

    /// `None` once the process's exit has ended the thread, which then answers nothing.
    fn helper(&self) -> Option<&Arc<Helper>> {
        let is_killed = self.thread.borrow().as_ref()?.is_killed();
        (!is_killed).then_some(&self.helper)
    }
}

impl Notify for WithHelper {
    fn leave_with_work(&self) {
        self.helper().inspect(|it| it.hand_over_with_work());
    }

    fn leave_idle(&self, deadline: Option<Instant>, set_unparker: impl FnOnce(Waker) -> bool) {
        if let Some(helper) = self.helper() {
            helper.hand_over(deadline, || set_unparker(helper.clone().into()));
        }
    }

    fn notify(&self) {
        self.helper().inspect(|helper| helper.nudge());
    }

    fn enter(&self, caller: Caller) {
        let Some(helper) = self.helper() else { return };
        helper.take_over();
        if caller == Caller::BlockOn {
            helper.take_back();
        }
    }

    fn note_pump(&self) {
        self.helper().inspect(|helper| helper.note_pump());
    }

    /// Taking the poller from the helper costs two context switches, so routine looks are left to it.
    fn look(&self, look: Look, has_control: bool, driver_look: &dyn Fn()) {
        let Some(helper) = self.helper().filter(|helper| helper.is_watching()) else {
            return driver_look();
        };
        if look == Look::Required {
            helper.take_back();
            driver_look();
            if has_control {
                // No hand-over is coming, so ask for the pump that ends in one.
                helper.hand_over(None, || false);
            }
        }
    }

    /// Ends the helper thread, so that `wake` is not called once the loop has gone.
    fn shut_down(&self) {
        self.helper().inspect(|helper| helper.stop());
        self.thread.take().map(Thread::finish);
    }
}
