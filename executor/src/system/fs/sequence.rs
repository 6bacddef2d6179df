//! Keeping jobs in order, although the pool runs them side by side.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use crate::platform::FreshAfterFork;

const UNPOISONED: &str = "nothing panics under the lock";

/// The writes that files on storage have accepted and not yet made.
pub(super) fn writes() -> &'static Arc<Sequence> {
    static WRITES: FreshAfterFork<Arc<Sequence>> = FreshAfterFork::new();
    WRITES.get()
}

/// Jobs that take a place just before they are queued. The pool begins jobs in order, so one that
/// waits for earlier places waits only for jobs that have a thread.
#[derive(Default)]
pub(super) struct Sequence {
    places: Mutex<Places>,
    vacated: Condvar,
}

#[derive(Default)]
struct Places {
    next: u64,
    held: BTreeSet<u64>,
}

impl Sequence {
    /// Takes a place that later ones wait for, until it is dropped.
    pub(super) fn join(self: &Arc<Self>) -> Place {
        self.place(true)
    }

    /// Takes a place that nothing waits for.
    pub(super) fn follow(self: &Arc<Self>) -> Place {
        self.place(false)
    }

    fn place(self: &Arc<Self>, is_held: bool) -> Place {
        #[cfg(feature = "sim")]
        crate::work::order_next_job(is_held);
        let mut places = self.lock();
        let number = places.next;
        places.next += 1;
        if is_held {
            places.held.insert(number);
        }
        Place {
            sequence: self.clone(),
            number,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Places> {
        self.places.lock().expect(UNPOISONED)
    }
}

pub(super) struct Place {
    sequence: Arc<Sequence>,
    number: u64,
}

impl Place {
    /// Blocks the thread.
    pub(super) fn wait_for_earlier(&self) {
        let is_behind = |places: &mut Places| places.held.range(..self.number).next().is_some();
        let Sequence { vacated, .. } = &*self.sequence;
        drop((vacated.wait_while(self.sequence.lock(), is_behind)).expect(UNPOISONED));
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if self.sequence.lock().held.remove(&self.number) {
            self.sequence.vacated.notify_all();
        }
    }
}
