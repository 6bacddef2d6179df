//! Posting to a loop from any thread.

use std::error::Error;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::platform::hooks;
use crate::remote::{LoopInbox, Post, Refusal};
use crate::scheduler::{self, Loop};

/// A way for other threads to reach a loop. It does not keep the loop alive or running.
///
/// ```
/// let event_loop = microtick::EventLoop::new()?;
/// let handle = event_loop.handle();
/// let worker = std::thread::spawn(move || handle.post(|| println!("on the loop's thread")));
/// worker.join().unwrap().unwrap();
/// event_loop.run();
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Handle {
    pub(super) inbox: Arc<LoopInbox>,
}

impl Handle {
    /// The handle of this thread's loop.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn current() -> Self {
        scheduler::require_loop("`Handle::current`");
        hooks::synchronize();
        Self {
            inbox: scheduler::with(Loop::share_inbox),
        }
    }

    /// The handle of this thread's loop, or `None` if it has none.
    pub fn try_current() -> Option<Self> {
        scheduler::with(Loop::exists).then(Self::current)
    }

    /// Calls `f` on the loop's thread, in a macrotask of its own. It never blocks.
    ///
    /// Posts run in the order they were made, each after the wakes that were made before it. If the
    /// loop is dropped first, it drops `f` on its own thread.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the loop has gone, or [too many](crate::Builder::post_limit) posts are
    /// waiting.
    #[track_caller]
    pub fn post<F: FnOnce() + Send + 'static>(&self, f: F) -> Result<(), PostError<F>> {
        self.post_with(f, Location::caller(), |f| f())
    }

    /// Posts `run(value)`, or hands `value` back.
    pub(super) fn post_with<T: Send + 'static>(
        &self,
        value: T,
        location: &'static Location<'static>,
        run: impl FnOnce(T) + Send + 'static,
    ) -> Result<(), PostError<T>> {
        let posted = (self.inbox).post((value, run), |(value, run)| {
            Post::new(location, || run(value))
        });
        posted.map_err(|(refusal, (closure, _))| PostError { refusal, closure })
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("is_closed", &self.inbox.is_closed())
            .finish_non_exhaustive()
    }
}

/// A post that was refused, with its closure.
pub struct PostError<F> {
    refusal: Refusal,
    closure: F,
}

impl<F> PostError<F> {
    /// Whether the loop has been dropped, so that no later post can succeed.
    pub fn is_closed(&self) -> bool {
        self.refusal == Refusal::Closed
    }

    /// Whether too many posts are waiting, so that a later one may succeed.
    pub fn is_full(&self) -> bool {
        self.refusal == Refusal::Full
    }

    /// The closure, which has not been called.
    pub fn into_inner(self) -> F {
        self.closure
    }
}

impl<F> fmt::Display for PostError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.refusal {
            Refusal::Closed => "the event loop has been dropped, and takes no more posts",
            Refusal::Full => {
                "too many posts are waiting for the event loop: try again later, or raise \
                 `Builder::post_limit`"
            }
        })
    }
}

impl<F> fmt::Debug for PostError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostError").field(&self.refusal).finish()
    }
}

impl<F> Error for PostError<F> {}
