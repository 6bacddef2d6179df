//! Tasks that live and die together.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_core::Stream;
use slab::Slab;

use super::{AbortHandle, AbortOnDrop, JoinError, JoinHandle};
use crate::support::Guarded;
use crate::task::cell::{self, OutcomeRef};
use crate::work::require_loop;

/// Tasks that are joined in the order they end, and aborted when the group is dropped.
///
/// It is also a [`Stream`] of their results, which ends whenever the group is empty.
///
/// A task that has ended stays in the group, with its output or panic, until it is joined. So a
/// server that spawns for ever should also call [`try_join_next`](Self::try_join_next).
///
/// ```
/// use std::time::Duration;
/// use microtick::{TaskGroup, time::sleep};
///
/// let event_loop = microtick::EventLoop::builder().virtual_time().build().unwrap();
/// event_loop.block_on(async {
///     let mut group = TaskGroup::new();
///     for seconds in [2, 1] {
///         group.spawn(async move {
///             sleep(Duration::from_secs(seconds)).await;
///             seconds
///         });
///     }
///     assert_eq!(group.join_next().await.unwrap().unwrap(), 1);
/// });
/// ```
pub struct TaskGroup<T> {
    members: Slab<AbortOnDrop<T>>,
    ended: Rc<RefCell<Ended>>,
}

#[derive(Default)]
struct Ended {
    members: VecDeque<usize>,
    joiner: Option<Waker>,
}

impl<T> TaskGroup<T> {
    /// An empty group.
    pub fn new() -> Self {
        Self {
            members: Slab::new(),
            ended: Rc::default(),
        }
    }

    /// Starts a task in the group, as [`spawn`](crate::spawn) does.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn spawn(&mut self, future: impl IntoFuture<Output = T> + 'static) {
        require_loop("`TaskGroup::spawn`");
        let member = Guarded {
            future: future.into_future(),
            guard: self.next_notice(),
        };
        self.add(cell::new(member, Location::caller(), []));
    }

    /// Starts a task in the group, as [`spawn_named`](crate::spawn_named) does.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn spawn_named(
        &mut self,
        name: impl Into<Arc<str>>,
        future: impl IntoFuture<Output = T> + 'static,
    ) {
        let name = [name.into()];
        require_loop("`TaskGroup::spawn_named`");
        let member = Guarded {
            future: future.into_future(),
            guard: self.next_notice(),
        };
        self.add(cell::new(member, Location::caller(), name));
    }

    /// As [`spawn`](Self::spawn), and gives a handle that aborts this task alone. Its
    /// [id](AbortHandle::id) is that of the task's [`JoinError`], should it fail.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn spawn_abortable(
        &mut self,
        future: impl IntoFuture<Output = T> + 'static,
    ) -> AbortHandle {
        let member = self.members.vacant_key();
        self.spawn(future);
        self.members[member].abort_handle()
    }

    /// For the task that `add` is given next.
    fn next_notice(&self) -> Notice {
        Notice {
            member: self.members.vacant_key(),
            ended: self.ended.clone(),
        }
    }

    fn add(&mut self, task: OutcomeRef<T>) {
        self.members.insert(JoinHandle::start(task).abort_on_drop());
    }

    /// Waits for the next task to end, or gives `None` if the group is empty.
    ///
    /// Cancelling the wait loses no result.
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    /// The result of the next task that has ended, or `None` if none has. It never waits.
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        let member = *self.ended.borrow().members.front()?;
        // It has none yet only for a joiner's waker that the task's own `Notice` is calling.
        let result = self.members[member].try_join()?;
        self.ended.borrow_mut().members.pop_front();
        drop(self.members.remove(member));
        Some(result)
    }

    /// Aborts every task. They stay in the group until they are joined.
    pub fn abort_all(&self) {
        self.members.iter().for_each(|(_, member)| member.abort());
    }

    /// How many tasks have not been joined.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Whether every task has been joined.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }
}

impl<T> Stream for TaskGroup<T> {
    type Item = Result<T, JoinError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.is_empty() {
            return Poll::Ready(None);
        }
        if let Some(result) = self.try_join_next() {
            return Poll::Ready(Some(result));
        }
        let joiner = cx.waker().clone();
        let _replaced = self.ended.borrow_mut().joiner.replace(joiner);
        Poll::Pending
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

impl<T> Default for TaskGroup<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for TaskGroup<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskGroup")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

/// Tells the group that a member's future is being dropped, however its task ended.
struct Notice {
    member: usize,
    ended: Rc<RefCell<Ended>>,
}

impl Drop for Notice {
    fn drop(&mut self) {
        let mut ended = self.ended.borrow_mut();
        ended.members.push_back(self.member);
        let joiner = ended.joiner.take();
        drop(ended);
        if let Some(joiner) = joiner {
            joiner.wake();
        }
    }
}
