//! Posting to a loop from any thread.

use std::error::Error;
use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::sync::Arc;
use std::task::{Poll, Waker};

use microtick_common::AsyncContext;

use super::blocking_wait::{forbid_on_loop, wait_blocking};
use super::yield_if_busy;
use crate::platform::hooks;
use crate::remote::{Inbox, Post, Refusal};
use crate::scheduler;
use crate::support::Ticket;
use crate::work::require_loop;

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
    pub(super) inbox: Arc<Inbox>,
}

impl Handle {
    /// The handle of this thread's loop.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn current() -> Self {
        require_loop("`Handle::current`");
        hooks::synchronize();
        Self {
            inbox: scheduler::with(|state| state.inbox().share()),
        }
    }

    /// The handle of this thread's loop, or `None` if it has none.
    pub fn try_current() -> Option<Self> {
        scheduler::exists().then(Self::current)
    }

    /// Whether its loop is this thread's.
    pub(crate) fn is_current(&self) -> bool {
        is_current(&self.inbox)
    }

    /// Calls `f` on the loop's thread, in a macrotask of its own. It never blocks.
    ///
    /// Posts run in the order they were made, each after the wakes that were made before it. If the
    /// loop is dropped first, it drops `f` on its own thread.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the loop has gone, or [too many](crate::Builder::post_limit) posts are
    /// waiting. [`post_async`](Self::post_async) and [`post_blocking`](Self::post_blocking) wait
    /// for room instead.
    #[track_caller]
    pub fn post<F: FnOnce() + Send + 'static>(&self, f: F) -> Result<(), PostError<F>> {
        self.post_with(f, Location::caller(), |f| f())
    }

    /// As [`post`](Self::post), but while too many posts are waiting, it waits for room.
    ///
    /// A timer goes behind every post that was made before its deadline (rule 5). With a low
    /// [`post_limit`](crate::Builder::post_limit), this keeps a flood of posts from making it late.
    /// Those that wait get room in the order they came. If this is cancelled, `f` is dropped, and
    /// its place goes to the next. It spends the budget of [`yield_if_busy`].
    ///
    /// # Errors
    ///
    /// Hands `f` back if the loop has gone.
    #[track_caller]
    pub fn post_async<F: FnOnce() + Send + 'static>(
        &self,
        f: F,
    ) -> impl Future<Output = Result<(), PostError<F>>> {
        let location = Location::caller();
        async move {
            yield_if_busy().await;
            let mut poster = Poster::new(&self.inbox);
            poll_fn(|cx| poster.poll_room(cx.waker())).await;
            poster.post(f, location)
        }
    }

    /// As [`post_async`](Self::post_async), but it blocks the thread. It waits in the same queue.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the loop has gone.
    ///
    /// # Panics
    ///
    /// If it is called from a task or callback, or on the loop's own thread, even when there is room.
    #[cfg(not(target_family = "wasm"))]
    #[track_caller]
    pub fn post_blocking<F: FnOnce() + Send + 'static>(&self, f: F) -> Result<(), PostError<F>> {
        forbid_on_loop("`post_blocking`", "await `post_async`, or call `post`");
        assert!(
            !self.is_current(),
            "`post_blocking` was called on the loop's own thread, so the loop could never make room: \
             call `post`"
        );
        let mut poster = Poster::new(&self.inbox);
        wait_blocking(|waker| poster.poll_room(waker));
        poster.post(f, Location::caller())
    }

    /// Posts `run(value)`, or hands `value` back.
    pub(super) fn post_with<T: Send + 'static, R: FnOnce(T) + Send + 'static>(
        &self,
        value: T,
        location: &'static Location<'static>,
        run: R,
    ) -> Result<(), PostError<T>> {
        let to_post = |(value, run): (T, R)| new_post(&self.inbox, location, || run(value));
        let posted = self.inbox.post((value, run), true, to_post);
        posted.map_err(|(refusal, (closure, _))| PostError { refusal, closure })
    }
}

fn is_current(inbox: &Inbox) -> bool {
    scheduler::exists() && scheduler::with(|it| std::ptr::eq(inbox, &**it.inbox().shared()))
}

/// A post inherits a context only on its loop's own thread.
fn new_post(
    inbox: &Inbox,
    location: &'static Location<'static>,
    f: impl FnOnce() + Send + 'static,
) -> Post {
    let keep = |state: &scheduler::Loop| {
        state
            .inbox()
            .contexts
            .borrow_mut()
            .insert(AsyncContext::current())
    };
    let inherits = !AsyncContext::is_current_empty() && is_current(inbox);
    Post {
        context: inherits.then(|| scheduler::with(keep)),
        ..Post::new(location, f)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("is_closed", &self.inbox.is_closed())
            .finish_non_exhaustive()
    }
}

/// One post's place among those that wait for room.
struct Poster<'a> {
    inbox: &'a Inbox,
    ticket: Option<Ticket>,
}

impl<'a> Poster<'a> {
    fn new(inbox: &'a Inbox) -> Self {
        Self {
            inbox,
            ticket: None,
        }
    }

    fn poll_room(&mut self, waker: &Waker) -> Poll<()> {
        self.inbox.poll_room(&mut self.ticket, waker)
    }

    fn post<F: FnOnce() + Send + 'static>(
        self,
        f: F,
        location: &'static Location<'static>,
    ) -> Result<(), PostError<F>> {
        let posted = self
            .inbox
            .post(f, false, |f| new_post(self.inbox, location, f));
        posted.map_err(|(refusal, closure)| PostError { refusal, closure })
    }
}

impl Drop for Poster<'_> {
    fn drop(&mut self) {
        if let Some(next) = self
            .ticket
            .and_then(|ticket| self.inbox.stop_waiting(ticket))
        {
            next.wake();
        }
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
                "too many posts are waiting for the event loop: try again later, wait for room with \
                 `post_async` or `post_blocking`, or raise `Builder::post_limit`"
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
