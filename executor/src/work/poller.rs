//! The driver that every loop starts with: it sleeps in the poller, or with nothing to poll, parks.

use std::cell::OnceCell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::platform::Parker;
use crate::platform::io::{self, SharedPoller};
use crate::scheduler::{Driver, Look, Loop};

#[derive(Default)]
pub(super) struct Poller {
    // What other threads wake to end each kind of sleep. Each is made when it is first needed.
    notifier: OnceCell<Waker>,
    unparker: OnceCell<Waker>,
}

impl Driver for Poller {
    fn look(&self, state: &Loop, _: Look) {
        state.poll_reactor(Some(Duration::ZERO));
    }

    fn park(&self, state: &Loop, timeout: Option<Duration>) {
        // Parking is the cheapest wait, but the poller's timer is the more punctual.
        let wants_poller = io::any_watched() || timeout.is_some();
        if let Some(notifier) = wants_poller.then(|| self.notifier()).flatten() {
            (state.inbox()).park(notifier.clone(), || state.poll_reactor(timeout));
        } else {
            let unparker = self.unparker.get_or_init(Parker::unparker);
            (state.inbox()).park(unparker.clone(), || Parker::park(timeout));
        }
    }
}

impl Poller {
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
