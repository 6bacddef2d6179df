//! Finding a loop from the number in a waker.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use microtick_common::Home;

use super::{Inbox, Post};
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
    inboxes: BTreeMap<LoopId, (Arc<Inbox>, Home)>,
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
        self.inboxes.insert(self.latest, (inbox, Home::renew()));
        Ok(self.latest)
    }
}

/// Gives this thread's new loop its id, and makes it a home.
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
    if let Some((inbox, _)) = REGISTRY.read(|loops| loops.inboxes.get(&key.loop_id()).cloned()) {
        inbox.wake(key);
    }
}

/// Posts to a loop that may never have given out a handle. If it has gone, `post` is dropped.
pub(crate) fn post_to(home: Home, post: Post) {
    let found = REGISTRY.read(|loops| {
        let (&id, (inbox, _)) = loops.inboxes.iter().find(|(_, it)| it.1 == home)?;
        Some((id, inbox.clone()))
    });
    if let Some((id, inbox)) = found {
        inbox.post_past_limit(post);
        // Such a loop looks for posts only after a wake. At worst this one is a spurious poll.
        inbox.wake(TaskKey::new(id, 0, 0));
    }
}
