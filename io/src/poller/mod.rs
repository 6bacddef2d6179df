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
#[cfg(all(test, not(loom), target_os = "linux", not(polling_test_poll_backend)))]
mod tests;
#[cfg(all(windows, not(loom)))]
mod windows_alarm;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

#[cfg(not(all(test, not(loom), target_os = "linux", not(polling_test_poll_backend))))]
use backend::Backend;
pub(crate) use backend::Events;
#[cfg(loom)]
pub(crate) use backend::unsupported;
pub(crate) use descriptor::{AsDescriptor, Descriptor, Owned, impl_descriptor};
#[cfg(all(test, not(loom), target_os = "linux", not(polling_test_poll_backend)))]
use tests::KqueueLike as Backend;

use crate::fork;

/// macOS's `kevent` refuses more than 2³¹ − 1 seconds, and a 32-bit kernel cannot count more.
const LONGEST_WAIT: Duration = Duration::from_secs(i32::MAX as u64 / 2);
/// The key of the timer's event. `polling` reserves the one above, for its notifier.
const TIMER_KEY: usize = usize::MAX - 1;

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
///
/// The child of a `fork` shares its parent's epoll instance, timer and notifier. So there an inherited
/// poller makes no call on them, and the reactor replaces it before the next wait.
#[derive(Debug)]
pub(crate) struct Poller {
    /// `None` in a simulation.
    backend: Option<Backend>,
    /// The [`fork::count`] of the process that made it.
    forks: u32,
    /// What has taken its place in the child of a `fork`.
    successor: OnceLock<Arc<Self>>,
    /// When the alarm is due, until it has gone off in time.
    alarm: Mutex<Option<Instant>>,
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
            forks: fork::start_counting(),
            successor: OnceLock::new(),
            alarm: Mutex::default(),
            taken_edges: Mutex::default(),
            has_taken_edges: AtomicBool::new(false),
        })
    }

    #[inline]
    pub(crate) fn is_inherited(&self) -> bool {
        self.forks != fork::count()
    }

    /// Makes the poller that replaces an inherited one, and gets its notifications from now on.
    pub(crate) fn make_successor(&self) -> io::Result<Arc<Self>> {
        let successor = Arc::new(Self::new()?);
        _ = self.successor.set(successor.clone());
        // A notification may have been dropped before there was a successor.
        _ = successor.notify();
        Ok(successor)
    }

    #[inline]
    fn backend(&self) -> io::Result<&Backend> {
        self.backend.as_ref().ok_or_else(|| {
            let message = "the system's poller cannot be simulated: test this without `simulate`";
            io::Error::new(io::ErrorKind::Unsupported, message)
        })
    }

    pub(crate) fn supports_edge(&self) -> bool {
        self.backend.as_ref().is_some_and(|it| it.supports_edge())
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
            Descriptor::Real(_) if self.is_inherited() => Ok(()),
            Descriptor::Real(what) if is_added => self.backend()?.modify(what.borrow(), new),
            Descriptor::Real(what) => self.add(what.borrow(), new),
            #[cfg(feature = "sim")]
            Descriptor::Simulated(what) => what.watch(Some(new)),
        }
    }

    /// On kqueue, `polling` remembers a descriptor that the system refused, and would then turn away
    /// every later one with that number.
    fn add(&self, what: descriptor::Borrowed<'_>, new: Registration) -> io::Result<()> {
        let backend = self.backend()?;
        backend.add(what, new).inspect_err(|error| {
            if error.kind() != io::ErrorKind::AlreadyExists {
                _ = backend.delete(what);
            }
        })
    }

    pub(crate) fn delete(&self, what: Descriptor) -> io::Result<()> {
        match what {
            Descriptor::Real(_) if self.is_inherited() => Ok(()),
            Descriptor::Real(what) => self.backend()?.delete(what.borrow()),
            #[cfg(feature = "sim")]
            Descriptor::Simulated(what) => what.watch(None),
        }
    }

    /// Ends the current wait, or else the next one.
    pub(crate) fn notify(&self) -> io::Result<()> {
        if self.is_inherited() {
            return self.successor.get().map_or(Ok(()), |it| it.notify());
        }
        self.backend()?.notify()
    }

    #[cfg(unix)]
    pub(crate) fn descriptor(&self) -> io::Result<Owned> {
        self.backend()?.descriptor()
    }

    /// Has the descriptor become readable after `timeout`. If it does so sooner, the wait that takes
    /// that event sets the alarm again.
    #[cfg(unix)]
    pub(crate) fn set_alarm(&self, timeout: Option<Duration>) -> io::Result<()> {
        if self.is_inherited() {
            return Ok(());
        }
        // A timer of zero would never go off.
        let timeout = timeout.map(|timeout| timeout.clamp(Duration::from_nanos(1), LONGEST_WAIT));
        *lock(&self.alarm) = timeout.map(|timeout| Instant::now() + timeout);
        self.backend()?.set_alarm(timeout)
    }

    /// The timer has gone off. Whoever set the alarm counts on it until it is due.
    #[cold]
    fn set_early_alarm_again(&self) -> io::Result<()> {
        let due = lock(&self.alarm).take();
        match due.and_then(|due| due.checked_duration_since(Instant::now())) {
            #[cfg(unix)]
            Some(left) => self.set_alarm(Some(left)),
            _ => Ok(()),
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
        self.select(
            events,
            sources,
            timeout,
            #[inline(always)]
            |found, _| report(found),
        )
    }

    /// Waits, and gives `report` each source's event and whether it is an edge.
    #[inline]
    fn select(
        &self,
        events: &mut Events,
        sources: usize,
        timeout: Option<Duration>,
        mut report: impl FnMut(Report, bool),
    ) -> io::Result<()> {
        for (key, is_ready) in self.backend()?.select(events, sources, timeout)? {
            if key < TIMER_KEY {
                let index = (key / 2) as u32;
                report(Report { index, is_ready }, key % 2 == 1);
            } else if key == TIMER_KEY {
                self.set_early_alarm_again()?;
            }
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
        // In a child, the wait that follows is the one that gets a new poller.
        let mut is_any_ready = self.has_taken_edges.load(Relaxed) || self.is_inherited();
        if !is_any_ready {
            self.select(&mut Events::default(), 1, timeout, |found, is_edge| {
                is_any_ready = true;
                if is_edge {
                    lock(&self.taken_edges).push(found);
                    self.has_taken_edges.store(true, Relaxed);
                }
            })?;
        }
        Ok(is_any_ready)
    }
}

/// A child inherits no kqueue, so by now that number may be another descriptor's.
#[cfg(all(unix, not(loom), not(target_os = "linux")))]
impl Drop for Poller {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.backend.take());
        }
    }
}

/// No user code runs under the poller's locks, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// rustix gives kqueue only the whole seconds of a time whose fraction is under a millisecond. Such
/// an alarm would go off at once each time that it was set again, so it gets the full millisecond.
#[cfg(any(test, target_vendor = "apple", target_os = "freebsd"))]
#[cfg_attr(any(not(unix), polling_test_poll_backend), allow(dead_code))]
fn round_up_for_kqueue(timeout: Duration) -> Duration {
    match timeout.subsec_nanos() {
        1..1_000_000 => Duration::new(timeout.as_secs(), 1_000_000),
        _ => timeout,
    }
}
