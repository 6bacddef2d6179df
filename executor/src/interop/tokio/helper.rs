//! The thread that runs tokio where the loop's own cannot sleep in it.

use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use crate::platform::HelperThread;
use crate::remote::{LoopInbox, Post};
use crate::scheduler::{self, Event, Loop, Probe, waker_of};
use crate::task::{LoopId, TaskKey};

/// The location of the posts that carry its wakes.
pub(super) static POSTED_AT: &Location<'_> = Location::caller();

pub(super) struct Helper {
    /// Dropping it stops the thread.
    running: oneshot::Sender<()>,
    thread: HelperThread<Runtime>,
}

impl Helper {
    pub(super) fn start(state: &Loop, runtime: Runtime) -> io::Result<Self> {
        let poster = Poster {
            loop_id: state.id(),
            inbox: state.share_inbox(),
        };
        let (running, stopped) = oneshot::channel();
        let thread = HelperThread::spawn("microtick-tokio", runtime, move |runtime| {
            let poster = Rc::new(poster);
            scheduler::with(|state| state.attach_probe(poster.clone()));
            _ = runtime.block_on(stopped);
            scheduler::with(|state| state.detach_probe(&*poster));
        })?;
        Ok(Self { running, thread })
    }

    /// Gives the runtime back, unless the thread has panicked or been killed.
    pub(super) fn stop(self) -> Option<Runtime> {
        drop(self.running);
        self.thread.finish()
    }
}

/// Sends the helper thread's wakes as posts. As plain wakes, many would share one checkpoint.
struct Poster {
    loop_id: LoopId,
    inbox: Arc<LoopInbox>,
}

impl Probe for Poster {
    fn notice(&self, _: &Loop, _: Event<'_>) {}

    /// If the post is refused, the wake goes the usual way.
    fn divert_wake(&self, _: &Loop, key: TaskKey) -> bool {
        let to_post = |key| Post::new(POSTED_AT, move || waker_of(key).wake());
        key.loop_id() == self.loop_id && self.inbox.post(key, to_post).is_ok()
    }
}
