//! The backend of every system but Linux: `polling`.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use polling::{Event, PollMode};

use super::descriptor::Borrowed;
#[cfg(windows)]
use super::windows_alarm::Alarm;
use super::{LONGEST_WAIT, Registration};

/// `None` until a wait has made room.
pub(crate) type Events = Option<polling::Events>;

#[derive(Debug)]
pub(crate) struct Backend {
    polling: Arc<polling::Poller>,
    /// Since the last wait. On Windows each leaves a cancelled request, which takes an event's room.
    deletions: AtomicUsize,
    /// Made for the first timeout. It is `None` before Windows 10 1803, which has no such timer.
    #[cfg(windows)]
    alarm: std::sync::OnceLock<Option<Alarm>>,
}

impl Backend {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            polling: Arc::new(polling::Poller::new()?),
            deletions: AtomicUsize::new(0),
            #[cfg(windows)]
            alarm: std::sync::OnceLock::new(),
        })
    }

    pub(super) fn supports_edge(&self) -> bool {
        self.polling.supports_edge()
    }

    #[allow(unsafe_code)]
    pub(super) fn add(&self, what: Borrowed<'_>, new: Registration) -> io::Result<()> {
        let (interest, mode) = encode(new);
        // SAFETY: `polling` asks that the descriptor be deleted before it is closed. A `Source`
        // deletes it when dropped, and is a private field ahead of the descriptor's owner, which
        // is never lent mutably, and leaked if the `Source` is.
        unsafe { self.polling.add_with_mode(&what, interest, mode) }
    }

    pub(super) fn modify(&self, what: Borrowed<'_>, new: Registration) -> io::Result<()> {
        let (interest, mode) = encode(new);
        self.polling.modify_with_mode(what, interest, mode)
    }

    pub(super) fn delete(&self, what: Borrowed<'_>) -> io::Result<()> {
        self.deletions.fetch_add(cfg!(windows).into(), Relaxed);
        self.polling.delete(what)
    }

    pub(super) fn notify(&self) -> io::Result<()> {
        self.polling.notify()
    }

    /// Waits, and returns the key and the ready directions of each event.
    pub(super) fn select(
        &self,
        events: &mut Events,
        sources: usize,
        timeout: Option<Duration>,
    ) -> io::Result<impl Iterator<Item = (usize, [bool; 2])>> {
        // kqueue reports each direction alone, and the poller has a timer and a notifier.
        let needed = 2 * sources + 2 + self.deletions.swap(0, Relaxed);
        let room = NonZeroUsize::new(needed.next_power_of_two()).expect("it is at least 2");
        events.take_if(|events| events.capacity() < room);
        let events = events.get_or_insert_with(|| polling::Events::with_capacity(room));
        events.clear();
        let timeout = timeout.map(|timeout| timeout.min(LONGEST_WAIT));
        // The port's own timeout stays, so a failure of the alarm costs only precision.
        #[cfg(windows)]
        let _armed = timeout.filter(|it| !it.is_zero()).and_then(|timeout| {
            let alarm = self.alarm.get_or_init(|| Alarm::new(&self.polling).ok());
            Some(alarm.as_ref()?.set(timeout))
        });
        self.polling.wait(events, timeout)?;
        Ok(events
            .iter()
            .map(|event| (event.key, [event.readable, event.writable])))
    }
}

fn encode(new: Registration) -> (Event, PollMode) {
    let event = Event::new(new.key(), new.interest[0], new.interest[1]);
    if new.is_edge_triggered {
        (event, PollMode::Edge)
    } else {
        (event, PollMode::Level)
    }
}

#[cfg(all(
    any(target_vendor = "apple", target_os = "freebsd"),
    not(polling_test_poll_backend)
))]
impl Backend {
    pub(super) fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        std::os::fd::AsFd::as_fd(&self.polling).try_clone_to_owned()
    }

    pub(super) fn set_alarm(&self, timeout: Option<Duration>) -> io::Result<()> {
        use polling::os::kqueue::{PollerKqueueExt, Timer};

        let timer = |timeout| Timer { id: 0, timeout };
        // This fails if no timer is set. Deleting one also takes back its event.
        _ = self.polling.delete_filter(timer(Duration::ZERO));
        timeout.map_or(Ok(()), |timeout| {
            let timer = timer(super::round_up_for_kqueue(timeout));
            self.polling
                .add_filter(timer, super::TIMER_KEY, PollMode::Oneshot)
        })
    }
}

#[cfg(unix)]
#[cfg(any(
    not(any(target_vendor = "apple", target_os = "freebsd")),
    polling_test_poll_backend
))]
impl Backend {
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
