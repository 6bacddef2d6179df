//! Starting and stopping a recorder, and making marks.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::task::Waker;

use super::journal::Journal;
use super::{Recording, text};
use crate::observe::{LoopObserver, View, change_observers, is_observed, view};
use crate::report::Via;
use crate::scheduler::Event;
use crate::work::require_loop;

/// About 20 MB when full.
const DEFAULT_CAPACITY: usize = 100_000;

/// Records this thread's loop until it is finished or dropped.
///
/// It keeps the newest *events*: macrotasks and microtasks that ran or were cancelled, and marks.
/// Beside those it has one note for each thing that is still pending in the loop. Of a mark or a
/// task's name it keeps the first 1,024 bytes.
///
/// Recording makes the loop slower, but never changes its order. Several recorders can run at
/// once. One that outlives its loop still has what it recorded.
#[must_use = "recording stops when the recorder is dropped"]
pub struct Recorder {
    journal: Rc<RefCell<Journal>>,
}

impl Recorder {
    /// Starts to record, and keeps the last 100,000 events.
    ///
    /// What is queued already is taken in. A timer or source that is pending already appears once
    /// it is queued.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with_capacity(DEFAULT_CAPACITY)
    }

    /// As [`start`](Self::start), but keeps the last `capacity` events. Memory is taken as they
    /// come.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn start_with_capacity(capacity: usize) -> Self {
        require_loop("starting a `Recorder`");
        let journal = view(|view| Journal::new(view, capacity));
        let journal = Rc::new(RefCell::new(journal));
        change_observers(|all| all.push(journal.clone()));
        Self { journal }
    }

    /// Copies what has been recorded so far, and goes on.
    #[must_use]
    pub fn snapshot(&self) -> Recording {
        view(|view| self.journal.borrow_mut().take_recording(view))
    }

    /// Stops, and gives what was recorded.
    #[must_use]
    pub fn finish(self) -> Recording {
        self.snapshot()
    }

    /// Marks an event of a search's story, in this recording only.
    #[cfg(feature = "trace")]
    pub(crate) fn mark(&self, text: &str, is_deviation: bool) {
        let text = text::clip(text);
        self.journal.borrow_mut().mark(&text, is_deviation);
    }

    /// Notes that a search's run fails now, in whatever is running.
    #[cfg(all(feature = "trace", not(target_family = "wasm")))]
    pub(crate) fn note_failure(&self) {
        self.journal.borrow_mut().note_failure();
    }
}

/// What a simulation's [`Witness`](microtick_io::sim::calls::Witness) passes on.
#[cfg(all(
    feature = "sim",
    feature = "trace",
    not(any(loom, target_family = "wasm"))
))]
impl Recorder {
    pub(crate) fn begin_call(&self) {
        self.journal.borrow_mut().begin_call();
    }

    pub(crate) fn latest_call(&self) -> u64 {
        self.journal.borrow().latest_call()
    }

    /// `peer` is the name of the peer's machine.
    pub(crate) fn end_call(&self, call: &microtick_io::sim::calls::Call, peer: Option<&str>) {
        self.journal.borrow_mut().end_call(call, peer);
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let own = Rc::as_ptr(&self.journal);
        change_observers(|all| all.retain(|it| !std::ptr::addr_eq(Rc::as_ptr(it), own)));
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

impl LoopObserver for RefCell<Journal> {
    fn notice(&self, view: View<'_>, event: Event<'_>) {
        self.borrow_mut().notice(view, event);
    }

    fn notice_wait(&self, via: Via) -> Option<Waker> {
        self.borrow_mut().notice_wait(via)
    }
}

/// Adds a note to what is being recorded on this thread.
///
/// While nothing watches the loop, and with no loop, `text` is not even formatted, so
/// `mark(format_args!("row {row}"))` can stay in a program.
#[inline]
pub fn mark(text: impl fmt::Display) {
    if is_observed() {
        crate::observe::mark(&text::clip(text));
    }
}
