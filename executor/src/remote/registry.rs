//! Finding a loop from the number in a waker.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::LoopInbox;
use crate::sys;
use crate::task::{LoopId, Word};

/// The live loops of the process.
pub(crate) struct Registry {
    pub(crate) inboxes: BTreeMap<LoopId, Arc<LoopInbox>>,
    latest: LoopId,
}

impl Registry {
    pub(crate) const fn new() -> Self {
        Self {
            inboxes: BTreeMap::new(),
            latest: LoopId::NONE,
        }
    }

    /// Ids go round, so that a dead loop's wakers meet its id again as late as possible.
    pub(super) fn insert(&mut self, inbox: Arc<LoopInbox>) -> io::Result<LoopId> {
        if self.inboxes.len() == LoopId::LIMIT {
            return Err(io::Error::other(format!(
                "a process can have at most {} event loops at once: drop one first",
                LoopId::LIMIT
            )));
        }
        self.latest = self.latest.next();
        while self.inboxes.contains_key(&self.latest) {
            self.latest = self.latest.next();
        }
        self.inboxes.insert(self.latest, inbox);
        Ok(self.latest)
    }

    pub(super) fn remove(&mut self, id: LoopId) {
        self.inboxes.remove(&id);
    }
}

/// A wake from a thread other than the loop's.
pub(crate) fn wake(word: Word) {
    if let Some(inbox) = sys::read_registry(|loops| loops.inboxes.get(&word.loop_id()).cloned()) {
        inbox.wake(word);
    }
}
