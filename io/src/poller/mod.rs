//! What tells the reactor which descriptors are ready.

#![cfg_attr(loom, allow(dead_code))]

#[cfg(all(not(loom), target_os = "linux", not(polling_test_poll_backend)))]
#[path = "epoll.rs"]
mod backend;
#[cfg(all(not(loom), any(not(target_os = "linux"), polling_test_poll_backend)))]
#[path = "portable.rs"]
mod backend;
#[cfg(loom)]
#[path = "absent.rs"]
mod backend;
mod descriptor;
#[cfg(all(windows, not(loom)))]
mod windows_alarm;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backend::Backend;
pub(crate) use backend::Events;
#[cfg(loom)]
pub(crate) use backend::unsupported;
pub(crate) use descriptor::{AsDescriptor, Descriptor, Owned, impl_descriptor};

/// macOS's `kevent` refuses more than 2³¹ − 1 seconds, and a 32-bit kernel cannot count more.
const LONGEST_WAIT: Duration = Duration::from_secs(i32::MAX as u64 / 2);
/// The key of events that only end a wait. `polling` reserves the one above.
const WAKE_KEY: usize = usize::MAX - 1;

/// What the poller is asked about one descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Registration {
    /// The source's index, which its reports carry.
    pub(crate) index: u32,
    /// By [`Direction`](crate::direction::Direction).
    pub(crate) interest: [bool; 2],
    /// Otherwise it is level-triggered, so that an operation that stops short of `WouldBlock`
    /// loses no event.
    pub(crate) is_edge_triggered: bool,
}

impl Registration {
    /// What the backend's events carry: twice the index, and one more if edge-triggered.
    fn key(self) -> usize {
        2 * self.index as usize + usize::from(self.is_edge_triggered)
    }
}

/// What the poller found of the source with `index`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Report {
    pub(crate) index: u32,
    pub(crate) is_ready: [bool; 2],
}

/// The system's poller, or if it was made during a simulation, the simulated network's.
///
/// Only the loop's thread registers descriptors, and one thread at a time waits.
#[derive(Debug)]
pub(crate) struct Poller {
    /// `None` in a simulation.
    backend: Option<Backend>,
    /// The edges that [`Self::wait_for_any`] took, which the system will not report again.
    taken_edges: Mutex<Vec<Report>>,
    /// Spares each wait the lock.
    has_taken_edges: AtomicBool,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            #[cfg(feature = "sim")]
            backend: (!crate::sim::is_on()).then(Backend::new).transpose()?,
            #[cfg(not(feature = "sim"))]
            backend: Some(Backend::new()?),
            taken_edges: Mutex::default(),
            has_taken_edges: AtomicBool::new(false),
        })
    }

    #[inline]
    pub(crate) fn backend(&self) -> io::Result<&Backend> {
        self.backend.as_ref().ok_or_else(|| {
            let message = "the system's poller cannot be simulated: test this without `simulate`";
            io::Error::new(io::ErrorKind::Unsupported, message)
        })
    }

    pub(crate) fn supports_edge(&self) -> bool {
        self.backend.as_ref().is_some_and(Backend::supports_edge)
    }

    /// Adds a descriptor, or if it `is_added` already, changes its interest but not its trigger. One
    /// that is ready is reported again.
    pub(crate) fn set(
        &self,
        what: Descriptor,
        new: Registration,
        is_added: bool,
    ) -> io::Result<()> {
        match what {
            Descriptor::Real(what) if is_added => self.backend()?.modify(what.borrow(), new),
            Descriptor::Real(what) => self.backend()?.add(what.borrow(), new),
            #[cfg(feature = "sim")]
            Descriptor::Simulated(what) => what.watch(Some(new)),
        }
    }

    pub(crate) fn delete(&self, what: Descriptor) -> io::Result<()> {
        match what {
            Descriptor::Real(what) => self.backend()?.delete(what.borrow()),
            #[cfg(feature = "sim")]
            Descriptor::Simulated(what) => what.watch(None),
        }
    }

    /// Waits, and reports what is ready. It may return with nothing before `timeout` has passed.
    ///
    /// It makes room for all the `sources` that it has. One that was left for the next wait would lose
    /// to its own timeout.
    #[inline]
    pub(crate) fn wait(
        &self,
        events: &mut Events,
        sources: usize,
        mut timeout: Option<Duration>,
        mut report: impl FnMut(Report),
    ) -> io::Result<()> {
        #[cfg(feature = "sim")]
        if self.backend.is_none() {
            crate::sim::poller::look(report);
            return Ok(());
        }
        if self.has_taken_edges.load(Relaxed) {
            self.report_taken_edges(&mut report);
            timeout = Some(Duration::ZERO);
        }
        for (key, is_ready) in self.backend()?.select(events, sources, timeout)? {
            let index = (key / 2) as u32;
            report(Report { index, is_ready });
        }
        Ok(())
    }

    #[cold]
    fn report_taken_edges(&self, report: &mut dyn FnMut(Report)) {
        self.has_taken_edges.store(false, Relaxed);
        lock(&self.taken_edges).drain(..).for_each(report);
    }

    /// Waits until a source is ready, and says whether one is. It stays ready for [`Self::wait`].
    pub(crate) fn wait_for_any(&self, timeout: Option<Duration>) -> io::Result<bool> {
        let mut is_any_ready = self.has_taken_edges.load(Relaxed);
        if !is_any_ready {
            for (key, is_ready) in self.backend()?.select(&mut Events::default(), 1, timeout)? {
                is_any_ready = true;
                if key % 2 == 1 {
                    let index = (key / 2) as u32;
                    lock(&self.taken_edges).push(Report { index, is_ready });
                    self.has_taken_edges.store(true, Relaxed);
                }
            }
        }
        Ok(is_any_ready)
    }
}

/// No user code runs under the poller's locks, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
