//! Starting a task from another thread, and waiting for it there.

use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use futures_task::{FutureObj, Spawn, SpawnError};

use super::{Handle, JoinError, PostError, TaskId, UncollectedPanic, spawn_at};
use crate::platform::catch;
use crate::report::{TaskInfo, next_id};
use crate::support::oneshot;

impl Handle {
    /// Posts `make`, and spawns the future that it returns, which need not be `Send`.
    ///
    /// The result can be awaited on any thread, under any executor. Dropping it detaches the task.
    ///
    /// # Errors
    ///
    /// As [`Handle::post`].
    #[track_caller]
    pub fn spawn<M, F>(&self, make: M) -> Result<RemoteJoinHandle<F::Output>, PostError<M>>
    where
        M: FnOnce() -> F + Send + 'static,
        F: IntoFuture + 'static,
        F::Output: Send,
    {
        let (location, id) = (Location::caller(), TaskId(next_id()));
        let (sender, result) = oneshot::channel();
        let (abort, aborted) = oneshot::channel();
        self.post_with(make, location, move |make| {
            spawn_at(run(make, location, aborted, sender), location).set_id(id);
        })?;
        Ok(RemoteJoinHandle {
            result,
            abort,
            id,
            location,
            is_collected: false,
        })
    }
}

impl Spawn for Handle {
    /// Fails with [`SpawnError::shutdown`] when [`Handle::post`] would fail.
    #[track_caller]
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), SpawnError> {
        let location = Location::caller();
        let spawn = move |future| drop(spawn_at(future, location));
        (self.post_with(future, location, spawn)).map_err(|_| SpawnError::shutdown())
    }

    fn status(&self) -> Result<(), SpawnError> {
        (!self.inbox.is_closed())
            .then_some(())
            .ok_or_else(SpawnError::shutdown)
    }
}

/// A future for the output of [`Handle::spawn`]. Unlike a [`JoinHandle`](crate::JoinHandle), it
/// is `Send` and `Sync`.
pub struct RemoteJoinHandle<T> {
    /// A task that is cancelled sends nothing.
    result: oneshot::Receiver<Result<T, UncollectedPanic>>,
    abort: oneshot::Sender<()>,
    id: TaskId,
    location: &'static Location<'static>,
    is_collected: bool,
}

impl<T> RemoteJoinHandle<T> {
    /// Cancels the task, unless it has ended. A poll that is under way is its last.
    pub fn abort(&self) {
        _ = self.abort.send(());
    }

    /// Whether the task has returned, panicked or been dropped.
    pub fn is_finished(&self) -> bool {
        self.result.is_ready()
    }
}

impl<T> Future for RemoteJoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        assert!(
            !self.is_collected,
            "a `RemoteJoinHandle` was polled after it gave its result: keep the result"
        );
        let result = ready!(self.result.poll(cx));
        self.is_collected = true;
        let task = TaskInfo::new(None, self.location);
        let error = |payload| JoinError::new(self.id, task, payload);
        Poll::Ready(match result {
            Some(result) => result.map_err(|panic| error(Some(panic.collect()))),
            None => Err(error(None)),
        })
    }
}

impl<T> fmt::Debug for RemoteJoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteJoinHandle")
            .field("location", &self.location)
            .field("is_finished", &self.is_finished())
            .finish()
    }
}

/// The task on the loop. Its future is dropped before its handle hears that it has ended.
async fn run<F: IntoFuture>(
    make: impl FnOnce() -> F,
    location: &'static Location<'static>,
    aborted: oneshot::Receiver<()>,
    sender: oneshot::Sender<Result<F::Output, UncollectedPanic>>,
) {
    let mut future = pin!(async { make().await });
    let result = poll_fn(|cx| {
        if aborted.poll(cx) == Poll::Ready(Some(())) {
            return Poll::Ready(None);
        }
        match catch(|| future.as_mut().poll(cx)) {
            Ok(poll) => poll.map(|output| Some(Ok(output))),
            Err(payload) => Poll::Ready(Some(Err(payload))),
        }
    });
    if let Some(result) = result.await {
        let guard = |payload| UncollectedPanic::new(payload, location, Handle::current());
        _ = sender.send(result.map_err(guard));
    }
}
