//! Starting a task from another thread, and waiting for it there.

use std::fmt;
use std::future::poll_fn;
use std::panic::{self, Location};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use futures_task::{FutureObj, Spawn, SpawnError};

use super::{Handle, PostError};
use crate::panics::{Payload, catch};
use crate::task::{self, JoinError, TaskInfo};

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
        let location = Location::caller();
        let link = Arc::new(Link {
            location,
            state: Mutex::new(State {
                result: None,
                has_ended: false,
                is_aborted: false,
                is_detached: false,
                joiner: None,
                runner: None,
            }),
        });
        let sender = Sender(link.clone());
        self.post_with(make, location, move |make| {
            task::spawn_at(sender.run(make), location);
        })?;
        Ok(RemoteJoinHandle {
            link,
            handle: self.clone(),
            is_collected: false,
        })
    }
}

impl Spawn for Handle {
    /// Fails with [`SpawnError::shutdown`] when [`Handle::post`] would fail.
    #[track_caller]
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), SpawnError> {
        let location = Location::caller();
        let spawn = move |future| drop(task::spawn_at(future, location));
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
    link: Arc<Link<T>>,
    handle: Handle,
    is_collected: bool,
}

impl<T> RemoteJoinHandle<T> {
    /// Cancels the task, unless it has ended. A poll that is under way is its last.
    pub fn abort(&self) {
        let mut state = self.link.lock();
        state.is_aborted = true;
        let runner = state.runner.take();
        drop(state);
        if let Some(runner) = runner {
            runner.wake();
        }
    }

    /// Whether the task has returned, panicked or been dropped.
    pub fn is_finished(&self) -> bool {
        self.link.lock().has_ended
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
        let mut joiner = Some(cx.waker().clone());
        let mut state = self.link.lock();
        if !state.has_ended {
            std::mem::swap(&mut state.joiner, &mut joiner);
            return Poll::Pending;
        }
        let result = state.result.take();
        drop(state);
        self.is_collected = true;
        let error = |payload| JoinError::new(TaskInfo::new(None, self.link.location), payload);
        Poll::Ready(match result {
            Some(result) => result.map_err(|payload| error(Some(payload))),
            None => Err(error(None)),
        })
    }
}

impl<T> Drop for RemoteJoinHandle<T> {
    fn drop(&mut self) {
        let mut state = self.link.lock();
        state.is_detached = true;
        let result = state.result.take();
        drop(state);
        if let Some(Err(payload)) = result {
            // Nobody collected the panic, so the loop gets it back to report.
            _ = (self.handle).post_with(payload, self.link.location, |p| panic::resume_unwind(p));
        }
    }
}

impl<T> fmt::Debug for RemoteJoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteJoinHandle")
            .field("location", &self.link.location)
            .field("is_finished", &self.is_finished())
            .finish()
    }
}

struct Link<T> {
    location: &'static Location<'static>,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// `None` in a task that has ended means that it was cancelled.
    result: Option<Result<T, Payload>>,
    has_ended: bool,
    is_aborted: bool,
    is_detached: bool,
    joiner: Option<Waker>,
    runner: Option<Waker>,
}

impl<T> Link<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().expect("no user code runs under the lock")
    }
}

/// The loop's end of a link. Dropping it ends the task, whether it ran or not.
struct Sender<T>(Arc<Link<T>>);

impl<T> Sender<T> {
    async fn run<F: IntoFuture<Output = T>>(self, make: impl FnOnce() -> F) {
        let mut future = pin!(async { make().await });
        let result = poll_fn(|cx| {
            let mut state = self.0.lock();
            if state.is_aborted {
                return Poll::Ready(None);
            }
            // The task's own waker, which is only a number.
            state.runner = Some(cx.waker().clone());
            drop(state);
            match catch(|| future.as_mut().poll(cx)) {
                Ok(poll) => poll.map(|output| Some(Ok(output))),
                Err(payload) => Poll::Ready(Some(Err(payload))),
            }
        });
        let result = result.await;
        let mut state = self.0.lock();
        if !state.is_detached {
            state.result = result;
        } else if let Some(Err(payload)) = result {
            drop(state);
            panic::resume_unwind(payload);
        }
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.has_ended = true;
        let joiner = state.joiner.take();
        drop(state);
        if let Some(joiner) = joiner {
            joiner.wake();
        }
    }
}
