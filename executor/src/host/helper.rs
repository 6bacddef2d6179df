//! The helper thread, and the loop's dealings with it.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::handshake::{Handshake, Watch};
use crate::platform::io::SharedPoller;
use crate::platform::{HelperThread, catch};
use crate::scheduler::{Caller, Driver, Event, Look, Loop, Macrotask, Origin, Probe};
use crate::work::Builder;

impl Builder {
    /// Runs the loop inside another program's: see [`host`](crate::host).
    ///
    /// A helper thread waits for timers, I/O and other threads. When there is work, `wake` is
    /// called, on that thread or the loop's, and not again before the next
    /// [`pump`](crate::host::pump). It must only schedule that pump, and never block: dropping the
    /// loop waits for it.
    pub fn host(self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        self.try_install("host", |state| Host::attach(state, Box::new(wake)))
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

/// The driver of a hosted loop. While the host has control it is also a probe, and so hears of all
/// the work that is made meanwhile.
struct Host {
    inner: Rc<dyn Driver>,
    /// `None` once the loop is being dropped.
    helper: RefCell<Option<(Arc<Helper>, Thread)>>,
    has_control: Cell<bool>,
}

impl Host {
    fn attach(state: &Loop, wake: HostWake) -> io::Result<()> {
        state.driver().make_way_for_host(state)?;
        let poller = SharedPoller::current()?;
        let helper = Arc::new(Handshake::new(PollerWatch { poller, wake }));
        let thread = Thread::spawn("microtick-host", helper.clone(), |helper| helper.serve())?;
        let host = Rc::new(Self {
            inner: state.driver(),
            helper: RefCell::new(Some((helper, thread))),
            has_control: Cell::new(false),
        });
        state.set_driver(host.clone());
        state.attach_probe(host.clone());
        host.leave(state);
        Ok(())
    }

    /// `None` also once the process's exit has ended the thread, which then answers nothing.
    fn helper(&self) -> Option<Arc<Helper>> {
        let helper = self.helper.borrow();
        let (helper, thread) = helper.as_ref()?;
        (!thread.is_killed()).then(|| helper.clone())
    }

    fn set_has_control(&self, state: &Loop, has_control: bool) {
        self.has_control.set(has_control);
        state.refresh_probes();
    }
}

impl Driver for Host {
    /// Taking the poller from the helper costs two context switches, so routine looks are left to it.
    fn look(&self, state: &Loop, look: Look) {
        let Some(helper) = self.helper().filter(|helper| helper.is_watching()) else {
            return self.inner.look(state, look);
        };
        if look == Look::Required {
            helper.take_back();
            self.inner.look(state, look);
            if self.has_control.get() {
                // No hand-over is coming, so ask for the pump that ends in one.
                helper.hand_over(None, || false);
            }
        }
    }

    fn park(&self, state: &Loop, timeout: Option<Duration>) {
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
        let Some(helper) = self.helper() else { return };
        helper.take_over();
        if caller == Caller::BlockOn {
            helper.take_back();
        }
        self.set_has_control(state, false);
    }

    fn leave(&self, state: &Loop) {
        self.inner.leave(state);
        let Some(helper) = self.helper() else { return };
        let has_work = state.has_ready_work();
        self.set_has_control(state, true);
        if has_work {
            helper.hand_over_with_work();
        } else {
            let deadline = state.next_deadline().filter(|_| !state.is_virtual());
            helper.hand_over(deadline, || {
                state.inbox().set_unparker(helper.clone().into())
            });
        }
    }

    fn note_pump(&self) {
        self.helper().inspect(|helper| helper.note_pump());
    }

    /// Ends the helper thread, so that `wake` is not called once the loop has gone.
    fn shut_down(&self, state: &Loop) {
        self.set_has_control(state, false);
        if let Some(helper) = self.helper() {
            helper.stop();
        }
        if let Some((helper, thread)) = self.helper.take() {
            thread.finish();
            state.call(Origin::Foreign, || drop(helper));
        }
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

    fn notice(&self, _: &Loop, event: Event<'_>) {
        // The helper is watching the sources already, and a host that makes frames is asked for one.
        let needs_no_pump = matches!(
            event,
            Event::Requested(Macrotask::Source(_) | Macrotask::Frame(_))
                | Event::Cancelled(_)
                | Event::Marked(_)
        );
        if self.has_control.get() && !needs_no_pump {
            self.helper().inspect(|helper| helper.nudge());
        }
    }
}
