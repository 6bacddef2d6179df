//! The operating system's poller, through `polling`.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use polling::{Event, PollMode};

use super::descriptor::Descriptor;
use super::{Events, Registration, Report, platform};

/// Keys count down from here, where no descriptor's number, index or address is likely to be. The
/// few above it are reserved, by `polling` and by `platform`.
pub(super) const FIRST_KEY: usize = usize::MAX - 3;

impl Registration {
    fn for_polling(self, index: u32) -> (Event, PollMode) {
        let key = FIRST_KEY - (2 * index as usize + usize::from(self.is_edge_triggered));
        let mode = match self.is_edge_triggered {
            true => PollMode::Edge,
            false => PollMode::Level,
        };
        (Event::new(key, self.interest[0], self.interest[1]), mode)
    }
}

impl Report {
    #[inline]
    fn of(event: Event) -> Self {
        Self {
            index: ((FIRST_KEY - event.key) / 2) as u32,
            is_ready: [event.readable, event.writable],
        }
    }
}

fn is_edge(event: Event) -> bool {
    (FIRST_KEY - event.key) % 2 == 1
}

/// Only the loop's thread registers descriptors, and one thread at a time waits.
#[derive(Debug)]
pub(crate) struct Poller {
    platform: platform::Poller,
    edge_triggered: AtomicUsize,
    /// The edges that [`Self::wait_for_any`] took, which the system will not report again.
    taken_edges: Mutex<Vec<Report>>,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            platform: platform::Poller::new()?,
            edge_triggered: AtomicUsize::new(0),
            taken_edges: Mutex::default(),
        })
    }

    pub(crate) fn supports_edge(&self) -> bool {
        self.platform.polling().supports_edge()
    }

    pub(crate) fn add(&self, what: Descriptor, index: u32, new: Registration) -> io::Result<()> {
        let (interest, mode) = new.for_polling(index);
        what.add(self.platform.polling(), interest, mode)?;
        (self.edge_triggered).fetch_add(new.is_edge_triggered.into(), Relaxed);
        Ok(())
    }

    /// Changes the interest, but not the trigger. A descriptor that is ready is reported again.
    pub(crate) fn modify(&self, what: Descriptor, index: u32, new: Registration) -> io::Result<()> {
        let (interest, mode) = new.for_polling(index);
        what.modify(self.platform.polling(), interest, mode)
    }

    pub(crate) fn delete(&self, what: Descriptor, old: Registration) {
        // It fails only if unsafe code has closed the descriptor, which deleted it already.
        _ = what.delete(self.platform.polling());
        #[cfg(windows)]
        self.platform.note_delete();
        (self.edge_triggered).fetch_sub(old.is_edge_triggered.into(), Relaxed);
    }

    /// Ends the current wait, or else the next one.
    pub(crate) fn notify(&self) -> io::Result<()> {
        self.platform.notify()
    }

    #[cfg(unix)]
    pub(crate) fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        self.platform.descriptor()
    }

    #[cfg(unix)]
    pub(crate) fn set_alarm(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.platform.set_alarm(timeout)
    }

    /// Waits, and reports what is ready. It may return with nothing before `timeout` has passed.
    #[inline]
    pub(crate) fn wait(
        &self,
        events: &mut Events,
        mut timeout: Option<Duration>,
        mut report: impl FnMut(Report),
    ) -> io::Result<()> {
        if self.has_taken_edges() {
            self.report_taken_edges(&mut report);
            timeout = Some(Duration::ZERO);
        }
        (self.platform).wait(
            events,
            timeout,
            #[inline(always)]
            |event| report(Report::of(event)),
        )
    }

    #[cold]
    fn report_taken_edges(&self, report: &mut dyn FnMut(Report)) {
        let edges = std::mem::take(&mut *self.taken_edges());
        edges.into_iter().for_each(report);
    }

    /// Waits until a source is ready, and says whether one is. It stays ready for [`Self::wait`].
    pub(crate) fn wait_for_any(&self, timeout: Option<Duration>) -> io::Result<bool> {
        let mut is_any_ready = self.has_taken_edges();
        if !is_any_ready {
            (self.platform).wait(&mut Events::for_sources(1), timeout, |event| {
                is_any_ready = true;
                if is_edge(event) {
                    self.taken_edges().push(Report::of(event));
                }
            })?;
        }
        Ok(is_any_ready)
    }

    #[inline]
    fn has_taken_edges(&self) -> bool {
        self.edge_triggered.load(Relaxed) > 0 && !self.taken_edges().is_empty()
    }

    fn taken_edges(&self) -> MutexGuard<'_, Vec<Report>> {
        (self.taken_edges.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}
