//! Waiting for a task, and aborting it.

use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use super::cell::{Joiner, Outcome, OutcomeRef, TaskRef};
use super::{JoinError, TaskInfo, Word};
use crate::disposal::Link;
use crate::state::{self, Loop};

/// A future for a task's output.
///
/// Dropping it detaches the task, which runs on. If the loop is dropped first, it gives an error
/// for which [`JoinError::is_cancelled`] holds.
pub struct JoinHandle<T>(OutcomeRef<T>);

impl<T> JoinHandle<T> {
    /// Queues a new task, on a thread that is known to have a loop.
    #[inline]
    pub(super) fn start(outcome: OutcomeRef<T>) -> Self {
        state::with(|state| state.start_task(outcome.task.clone()));
        Self(outcome)
    }

    /// Cancels the task, unless it has ended.
    ///
    /// It is never polled again. Its future is dropped within the next checkpoint, and never
    /// inside this call.
    pub fn abort(&self) {
        state::with(|state| state.abort_task(&self.0.task));
    }

    /// Whether the task has returned or panicked, or was aborted and has been dropped.
    pub fn is_finished(&self) -> bool {
        self.0.task.has_ended()
    }

    /// The task's name and spawn location.
    pub fn info(&self) -> TaskInfo {
        self.0.task.info()
    }

    /// Ties the task's life to the handle's.
    pub fn abort_on_drop(self) -> AbortOnDrop<T> {
        AbortOnDrop(Some(self))
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let task = &self.0.task;
        if !task.has_ended() {
            let joiner = Word::of(cx.waker()).map_or_else(|| keep(cx.waker()), Joiner::Task);
            replace_joiner(task, joiner);
            return Poll::Pending;
        }
        Poll::Ready(match self.0.take_outcome() {
            Some(Outcome::Returned(output)) => Ok(output),
            Some(Outcome::Panicked(payload)) => Err(JoinError::new(task.info(), Some(payload))),
            Some(Outcome::Cancelled) => Err(JoinError::new(task.info(), None)),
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
        let task = &self.0.task;
        replace_joiner(task, Joiner::Detached);
        if mem::needs_drop::<T>() && task.has_output() {
            dispose_of_output(task.clone());
        } else {
            drop_outcome(task);
        }
    }
}

#[inline]
fn drop_outcome(task: &TaskRef) {
    if let stray @ Some(_) = task.drop_outcome() {
        state::with(|state| state.report_stray(task, stray));
    }
}

/// An output can hold another task's handle, and so on, which plain drops would recurse through.
#[cold]
fn dispose_of_output(task: TaskRef) {
    struct Output(TaskRef);
    impl Drop for Output {
        fn drop(&mut self) {
            drop_outcome(&self.0);
        }
    }
    drop(Link::new(task.info().location(), Output(task)));
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("task", &self.info())
            .field("is_finished", &self.is_finished())
            .finish()
    }
}

/// Has the loop keep another library's waker, for which a task's cell has no room.
fn keep(waker: &Waker) -> Joiner {
    let waker = waker.clone();
    Joiner::Foreign(state::with(|state| {
        state.joiners.borrow_mut().insert(waker)
    }))
}

#[inline]
fn replace_joiner(task: &TaskRef, joiner: Joiner) {
    let replaced = task.joiner();
    task.set_joiner(joiner);
    if let Joiner::Foreign(key) = replaced {
        state::with(|state| state.take_foreign_joiner(key));
    }
}

impl Loop {
    #[inline(never)]
    fn take_foreign_joiner(&self, key: usize) -> Option<Waker> {
        self.joiners.borrow_mut().try_remove(key)
    }

    pub(super) fn wake_foreign_joiner(&self, task: &TaskRef, key: usize) {
        task.set_joiner(Joiner::Absent);
        if let Some(waker) = self.take_foreign_joiner(key) {
            self.wake_foreign(waker);
        }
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
            handle.abort();
        }
    }
}

impl<T> fmt::Debug for AbortOnDrop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AbortOnDrop").field(&**self).finish()
    }
}
