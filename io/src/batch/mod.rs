//! Taking a batch of events from the poller.

#[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
mod epoll;

use std::io;
use std::num::NonZeroUsize;
use std::time::Duration;

use polling::{Event, Events, Poller};

/// The events of the latest wait.
pub(crate) struct Batch {
    events: Events,
    #[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
    shortcut: epoll::Shortcut,
}

impl Batch {
    /// A batch with room for every one of `sources` to be ready at once. One that was left for the
    /// next wait would lose to its own timeout.
    pub(crate) fn with_room(old: Option<Self>, sources: usize) -> Self {
        // kqueue reports each direction alone, and the poller has a timer and a notifier.
        let room = 2 * sources + 2;
        old.filter(|old| old.events.capacity().get() >= room)
            .unwrap_or_else(|| {
                let room = NonZeroUsize::new(room.next_power_of_two()).expect("it is 2 or more");
                Self {
                    events: Events::with_capacity(room),
                    #[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
                    shortcut: epoll::Shortcut::new(room.get()),
                }
            })
    }

    /// Waits for events. It may return none before `timeout` has passed.
    pub(crate) fn fill(&mut self, poller: &Poller, timeout: Option<Duration>) -> io::Result<()> {
        self.events.clear();
        let mut wait = |timeout| poller.wait(&mut self.events, timeout);
        #[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
        return self.shortcut.wait(poller, timeout, &mut wait);
        #[cfg(not(all(target_os = "linux", not(polling_test_poll_backend))))]
        return wait(timeout).map(drop);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Event> {
        let events = self.events.iter();
        #[cfg(all(target_os = "linux", not(polling_test_poll_backend)))]
        let events = events.chain(self.shortcut.iter());
        events
    }
}
