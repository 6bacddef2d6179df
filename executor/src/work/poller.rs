//! The driver that every loop starts with: it sleeps in the poller, or with nothing to poll, parks.

use std::cell::OnceCell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::platform::io::{self, SharedPoller};
use crate::platform::{CAN_SLEEP, Parker};
use crate::scheduler::{Driver, Look, Loop};

#[derive(Default)]
pub(crate) struct PollerDriver {
    // What other threads wake to end each kind of sleep. Each is made when it is first needed.
    notifier: OnceCell<Waker>,
    unparker: OnceCell<Waker>,
}

impl Driver for PollerDriver {
    fn look(&self, state: &Loop, _: Look) {
        if CAN_SLEEP {
            state.poll_reactor(Some(Duration::ZERO));
        }
    }

    fn park(&self, state: &Loop, timeout: Option<Duration>) {
        // Parking is the cheapest wait, but the poller's timer is the more punctual.
        let wants_poller = CAN_SLEEP && (io::any_watched() || timeout.is_some());
        if let Some(notifier) = wants_poller.then(|| self.notifier()).flatten() {
            state
                .inbox()
                .shared()
                .park(notifier.clone(), || state.poll_reactor(timeout));
        } else {
            self.park_thread(state, timeout);
        }
    }
}

impl PollerDriver {
    /// Sleeps with no regard for sources.
    pub(crate) fn park_thread(&self, state: &Loop, timeout: Option<Duration>) {
        let unparker = self.unparker.get_or_init(Parker::unparker).clone();
        state
            .inbox()
            .shared()
            .park(unparker, || Parker::park(timeout));
    }

    /// A process that is out of descriptors cannot have a poller, and must still be able to sleep.
    fn notifier(&self) -> Option<&Waker> {
        self.notifier.get().or_else(|| {
            let notifier = Arc::new(Notifier(SharedPoller::current().ok()?));
            Some(self.notifier.get_or_init(|| notifier.into()))
        })
    }
}

/// Ends a wait in the poller.
pub(crate) struct Notifier(pub(crate) SharedPoller);

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}
