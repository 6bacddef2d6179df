//! Waiting for a task, and aborting it.

use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use super::{AbortHandle, JoinError, TaskId};
use crate::report::TaskInfo;
use crate::scheduler::{self, key_of};
use crate::task::Joiner;
use crate::task::cell::{Outcome, OutcomeRef, TaskRef};
use crate::work::drop_iteratively;
use crate::work::keepalive::note_abort_by_drop;

/// A future for a task's output.
///
/// Dropping it detaches the task, which runs on. If the loop is dropped first, it gives an error
/// for which [`JoinError::is_cancelled`] holds.
pub struct JoinHandle<T>(OutcomeRef<T>);

impl<T> JoinHandle<T> {
    /// Queues a new task, on a thread that is known to have a loop.
    #[inline]
    pub(super) fn start(outcome: OutcomeRef<T>) -> Self {
        scheduler::with(|state| state.start_task(outcome.task().clone()));
        Self(outcome)
    }

    /// Gives a new task the id that another thread already knows it by.
    pub(crate) fn set_id(&self, id: TaskId) {
        self.0.task().set_id(id.0);
    }

    /// Cancels the task, unless it has ended.
    ///
    /// It is never polled again. Its future is dropped within the next checkpoint, and never
    /// inside this call.
    pub fn abort(&self) {
        super::id::abort(self.0.task());
    }

    /// Whether the task has returned or panicked, or was aborted and has been dropped.
    pub fn is_finished(&self) -> bool {
        self.0.task().has_ended()
    }

    /// The task's result, if it has ended and has not given that yet. It never waits.
    ///
    /// Once this has given the result, the handle must not be awaited.
    pub fn try_join(&mut self) -> Option<Result<T, JoinError>> {
        self.0.take_outcome().map(|it| self.result_of(it))
    }

    #[inline]
    fn result_of(&self, outcome: Outcome<T>) -> Result<T, JoinError> {
        match outcome {
            Outcome::Returned(output) => Ok(output),
            Outcome::Panicked(payload) => Err(JoinError::of(self.0.task(), Some(payload))),
            Outcome::Cancelled => Err(JoinError::of(self.0.task(), None)),
        }
    }

    /// The task's name and spawn location.
    pub fn info(&self) -> TaskInfo {
        self.0.task().info()
    }

    /// The task's id.
    pub fn id(&self) -> TaskId {
        TaskId::of(self.0.task())
    }

    /// A handle that can abort the task, and can be cloned.
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle::of(self.0.task())
    }

    /// Ties the task's life to the handle's.
    ///
    /// If the drop cuts off a [keep-alive task](crate::spawn_keepalive), that is
    /// [reported](crate::Diagnostic::KeepAliveAborted).
    pub fn abort_on_drop(self) -> AbortOnDrop<T> {
        AbortOnDrop(Some(self))
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let task = self.0.task();
        if !task.has_ended() {
            set_joiner(
                task,
                key_of(cx.waker()).map_or_else(|| keep(cx.waker()), Joiner::Task),
            );
            return Poll::Pending;
        }
        Poll::Ready(match self.0.take_outcome() {
            Some(outcome) => self.result_of(outcome),
            None => panic!(
                "a `JoinHandle` was polled after it gave its result: keep the result, or use \
                 `FutureExt::fuse`"
            ),
        })
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        let task = self.0.task();
        set_joiner(task, Joiner::Detached);
        if mem::needs_drop::<T>() && task.has_output() {
            drop_output_iteratively(task.clone());
        } else {
            drop_outcome(task);
        }
    }
}

/// Has the loop keep another library's waker, for which a task's cell has no room.
fn keep(waker: &Waker) -> Joiner {
    let waker = waker.clone();
    Joiner::Foreign(scheduler::with(|state| {
        state.tasks().borrow_mut().joiners.insert(waker)
    }))
}

#[inline]
fn set_joiner(task: &TaskRef, joiner: Joiner) {
    #[cold]
    fn take(key: usize) -> Option<Waker> {
        scheduler::with(|state| state.tasks().borrow_mut().joiners.try_remove(key))
    }
    let replaced = task.joiner();
    task.set_joiner(joiner);
    if let Joiner::Foreign(key) = replaced {
        take(key);
    }
}

#[inline]
fn drop_outcome(task: &TaskRef) {
    let panic = task.drop_outcome();
    scheduler::with(|state| task.report(state.reporter(), panic));
}

/// An output can hold another task's handle, and so on, which plain drops would recurse through.
#[cold]
fn drop_output_iteratively(task: TaskRef) {
    struct Output(TaskRef);
    impl Drop for Output {
        fn drop(&mut self) {
            drop_outcome(&self.0);
        }
    }
    drop_iteratively(task.info().location(), Output(task));
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("task", &self.info())
            .field("is_finished", &self.is_finished())
            .finish()
    }
}

/// A [`JoinHandle`] that aborts its task when it is dropped.
#[must_use = "dropping it aborts the task"]
pub struct AbortOnDrop<T>(Option<JoinHandle<T>>);

const ATTACHED: &str = "only `detach` takes the handle";

impl<T> AbortOnDrop<T> {
    /// Gives the plain handle back, whose drop lets the task run on.
    pub fn detach(mut self) -> JoinHandle<T> {
        self.0.take().expect(ATTACHED)
    }

    /// As [`JoinHandle::try_join`].
    pub fn try_join(&mut self) -> Option<Result<T, JoinError>> {
        self.0.as_mut().expect(ATTACHED).try_join()
    }
}

impl<T> Deref for AbortOnDrop<T> {
    type Target = JoinHandle<T>;

    fn deref(&self) -> &JoinHandle<T> {
        self.0.as_ref().expect(ATTACHED)
    }
}

impl<T> Future for AbortOnDrop<T> {
    type Output = Result<T, JoinError>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(self.0.as_mut().expect(ATTACHED)).poll(cx)
    }
}

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        if let Some(handle) = &self.0 {
            note_abort_by_drop(handle.0.task());
            handle.abort();
        }
    }
}

impl<T> fmt::Debug for AbortOnDrop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AbortOnDrop").field(&**self).finish()
    }
}
