//! Finding a loop from the number in a waker.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Inbox;
use crate::platform::{hooks, per_process};
use crate::task::{LoopId, TaskKey};

per_process! {
    static REGISTRY: Registry = Registry {
        inboxes: BTreeMap::new(),
        latest: LoopId::NONE,
    };
}

/// The live loops of the process.
struct Registry {
    inboxes: BTreeMap<LoopId, Arc<Inbox>>,
    latest: LoopId,
}

impl Registry {
    /// Ids go round, so that a dead loop's wakers meet its id again as late as possible.
    fn insert(&mut self, inbox: Arc<Inbox>) -> io::Result<LoopId> {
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
}

/// Gives a new loop its id.
pub(crate) fn register(inbox: Arc<Inbox>) -> io::Result<LoopId> {
    hooks::loop_starting();
    let id = REGISTRY.write(|loops| loops.insert(inbox))?;
    hooks::loop_started(id.number());
    Ok(id)
}

pub(crate) fn unregister(id: LoopId) {
    REGISTRY.write(|loops| loops.inboxes.remove(&id));
    hooks::loop_ended(id.number());
}

/// A wake from a thread other than the loop's.
pub(crate) fn wake(key: TaskKey) {
    if let Some(inbox) = REGISTRY.read(|loops| loops.inboxes.get(&key.loop_id()).cloned()) {
        inbox.wake(key);
    }
}
