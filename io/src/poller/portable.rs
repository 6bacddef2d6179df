//! Waiting through `polling` alone.

use std::io;
use std::num::NonZeroUsize;
use std::time::Duration;

use polling::Event;

/// macOS's `kevent` refuses a timeout of more than 2³¹ − 1 seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(i32::MAX as u64 / 2);
/// Of the timer, whose event only ends a wait.
const ALARM_KEY: usize = crate::poller::system::FIRST_KEY + 1;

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
        let of_sources = events.iter().filter(|event| event.key != ALARM_KEY);
        of_sources.for_each(found);
        Ok(())
    }
}

#[cfg(all(
    any(target_vendor = "apple", target_os = "freebsd"),
    not(polling_test_poll_backend)
))]
impl Poller {
    pub(super) fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        std::os::fd::AsFd::as_fd(&self.0).try_clone_to_owned()
    }

    pub(super) fn set_alarm(&self, timeout: Option<Duration>) -> io::Result<()> {
        use polling::os::kqueue::{PollerKqueueExt, Timer};

        let timer = |timeout| Timer { id: 0, timeout };
        // It fails if there is none. Deleting one also takes back its event.
        _ = self.0.delete_filter(timer(Duration::ZERO));
        timeout.map_or(Ok(()), |timeout| {
            let timer = timer(timeout.clamp(Duration::from_nanos(1), LONGEST_WAIT));
            (self.0).add_filter(timer, ALARM_KEY, polling::PollMode::Oneshot)
        })
    }
}

#[cfg(any(
    not(any(target_vendor = "apple", target_os = "freebsd")),
    polling_test_poll_backend
))]
impl Poller {
    pub(super) fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "this system's poller cannot be lent as a descriptor: use `Builder::host`",
        ))
    }

    pub(super) fn set_alarm(&self, _: Option<Duration>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
