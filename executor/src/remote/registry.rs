//! Finding a loop from the number in a waker.

use std::io;
use std::sync::Arc;

use microtick_common::Home;

use super::{Inbox, Post};
use crate::platform::{HAS_THREADS, hooks, per_process};
use crate::support::io_error;
use crate::task::{LoopId, TaskKey};

per_process! {
    static REGISTRY: Registry = Registry {
        inboxes: Vec::new(),
        latest: LoopId::NONE,
    };
}

/// The live loops of the process.
struct Registry {
    /// In the order of their ids.
    inboxes: Vec<(LoopId, Arc<Inbox>, Home)>,
    latest: LoopId,
}

impl Registry {
    fn find(&self, id: LoopId) -> Result<usize, usize> {
        self.inboxes.binary_search_by_key(&id, |it| it.0)
    }

    /// Ids go round, so that a dead loop's wakers meet its id again as late as possible.
    fn insert(&mut self, inbox: Arc<Inbox>) -> io::Result<LoopId> {
        if self.inboxes.len() == LoopId::LIMIT {
            return Err(io_error(
                io::ErrorKind::Other,
                format!(
                    "a process can have at most {} event loops at once: drop one first",
                    LoopId::LIMIT
                ),
            ));
        }
        loop {
            self.latest = self.latest.next();
            if let Err(place) = self.find(self.latest) {
                self.inboxes
                    .insert(place, (self.latest, inbox, Home::renew()));
                return Ok(self.latest);
            }
        }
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
    REGISTRY.write(|loops| loops.find(id).ok().map(|place| loops.inboxes.remove(place)));
    hooks::loop_ended(id.number());
}

/// A wake from a thread other than the loop's.
pub(crate) fn wake(key: TaskKey) {
    let inbox_of =
        |loops: &Registry| Some(loops.inboxes[loops.find(key.loop_id()).ok()?].1.clone());
    if HAS_THREADS && let Some(inbox) = REGISTRY.read(inbox_of) {
        inbox.wake(key);
    }
}

/// Posts to a loop that may never have given out a handle. If it has gone, `post` is dropped.
pub(crate) fn post_to(home: Home, post: Post) {
    let found = REGISTRY.read(|loops| loops.inboxes.iter().find(|it| it.2 == home).cloned());
    if let Some((id, inbox, _)) = found {
        inbox.post_past_limit(post);
        // Such a loop looks for posts only after a wake. At worst this one is a spurious poll.
        inbox.wake(TaskKey::new(id, 0, 0));
    }
}
