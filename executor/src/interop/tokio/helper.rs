//! The thread that runs tokio where the loop's own cannot sleep in it.

use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

use microtick_common::Home;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use crate::platform::HelperThread;
use crate::remote::{Inbox, Post};
use crate::report::Via;
use crate::scheduler::{self, Guest, Loop, waker_of};
use crate::task::{LoopId, TaskKey};

pub(super) struct Helper {
    /// Dropping it stops the thread.
    running: oneshot::Sender<()>,
    thread: HelperThread<Arc<Runtime>>,
}

impl Helper {
    pub(super) fn start(state: &Loop, runtime: Arc<Runtime>) -> io::Result<Self> {
        let poster = Poster {
            loop_id: state.status().id,
            inbox: state.inbox().share(),
        };
        let ((running, stopped), home) = (oneshot::channel(), Home::current());
        let thread = HelperThread::spawn("microtick-tokio", runtime, move |runtime| {
            let set_guest = |guest| scheduler::with(|it| it.seams().guest.replace(guest));
            set_guest(Some(Rc::new(poster)));
            // tokio's tasks may await the loop's sleeps and yields here too.
            home.serve();
            _ = runtime.block_on(stopped);
            set_guest(None);
        })?;
        Ok(Self { running, thread })
    }

    /// Has the thread let go of the runtime, unless it has been killed.
    pub(super) fn stop(self) {
        drop(self.running);
        self.thread.finish();
    }
}

/// Sends the helper thread's wakes as posts. As plain wakes, many would share one checkpoint.
struct Poster {
    loop_id: LoopId,
    inbox: Arc<Inbox>,
}

impl Guest for Poster {
    /// If the post is refused, the wake goes the usual way.
    fn route_wake(&self, _: &Loop, key: TaskKey) -> bool {
        let to_post = |key| Post {
            via: Some(Via::Tokio),
            ..Post::new(Location::caller(), move || waker_of(key).wake())
        };
        key.loop_id() == self.loop_id && self.inbox.post(key, true, to_post).is_ok()
    }
}
