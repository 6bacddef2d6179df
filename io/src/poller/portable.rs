//! Waiting through `polling` alone.

use std::io;
use std::num::NonZeroUsize;
use std::time::Duration;

use polling::Event;

/// macOS's `kevent` refuses a timeout of more than 2³¹ − 1 seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(i32::MAX as u64 / 2);

/// Room for the events of one wait.
pub(crate) struct Events(polling::Events);

impl Events {
    pub(crate) fn for_sources(sources: usize) -> Self {
        // kqueue reports each direction alone, and the poller has a timer and a notifier.
        let room = NonZeroUsize::MIN.saturating_add(2 * sources + 1);
        Self(polling::Events::with_capacity(room))
    }
}

#[derive(Debug)]
pub(super) struct Poller(polling::Poller);

impl Poller {
    pub(super) fn new() -> io::Result<Self> {
        polling::Poller::new().map(Self)
    }

    pub(super) fn polling(&self) -> &polling::Poller {
        &self.0
    }

    pub(super) fn notify(&self) -> io::Result<()> {
        self.0.notify()
    }

    pub(super) fn wait(
        &self,
        Events(events): &mut Events,
        timeout: Option<Duration>,
        found: impl FnMut(Event),
    ) -> io::Result<()> {
        events.clear();
        (self.0).wait(events, timeout.map(|timeout| timeout.min(LONGEST_WAIT)))?;
        events.iter().for_each(found);
        Ok(())
    }
}
