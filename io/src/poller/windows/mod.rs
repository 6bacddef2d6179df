//! Waiting on Windows, where `polling` keeps one request for each socket on a completion port.

mod alarm;

use std::io;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use polling::Event;

use alarm::Alarm;

/// Room for the events of one wait.
pub(crate) struct Events {
    /// One for each source, and the notifier's.
    needed: NonZeroUsize,
    events: polling::Events,
}

impl Events {
    pub(crate) fn for_sources(sources: usize) -> Self {
        let needed = NonZeroUsize::MIN.saturating_add(sources);
        Self {
            needed,
            events: polling::Events::with_capacity(needed),
        }
    }
}

#[derive(Debug)]
pub(super) struct Poller {
    polling: Arc<polling::Poller>,
    /// Made for the first timeout. It is `None` before Windows 10 1803, which has no such timer.
    alarm: OnceLock<Option<Alarm>>,
    /// Since the last wait. Each leaves a cancelled request on the port, which takes an event's room.
    deletes: AtomicUsize,
}

impl Poller {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            polling: Arc::new(polling::Poller::new()?),
            alarm: OnceLock::new(),
            deletes: AtomicUsize::new(0),
        })
    }

    pub(super) fn polling(&self) -> &polling::Poller {
        &self.polling
    }

    pub(super) fn note_delete(&self) {
        self.deletes.fetch_add(1, Relaxed);
    }

    pub(super) fn notify(&self) -> io::Result<()> {
        self.polling.notify()
    }

    pub(super) fn wait(
        &self,
        Events { needed, events }: &mut Events,
        timeout: Option<Duration>,
        found: impl FnMut(Event),
    ) -> io::Result<()> {
        let room = needed.saturating_add(self.deletes.swap(0, Relaxed));
        if events.capacity() < room {
            *events = polling::Events::with_capacity(room);
        }
        events.clear();
        // The port's own timeout stays, so a failure of the alarm costs only precision.
        let alarm = timeout
            .filter(|timeout| !timeout.is_zero())
            .and_then(|timeout| {
                let alarm = self.alarm.get_or_init(|| Alarm::new(&self.polling).ok());
                Some(alarm.as_ref()?.set(timeout))
            });
        self.polling.wait(events, timeout)?;
        drop(alarm);
        events.iter().for_each(found);
        Ok(())
    }
}
