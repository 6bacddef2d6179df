//! A task's state, for a UI that draws itself anew in each frame.

use std::cell::{OnceCell, RefCell};
use std::error::Error;
use std::fmt;
use std::panic::Location;

use super::request_render;
use crate::scheduler;
use crate::support::{Guarded, OnDrop};
use crate::work::{AbortOnDrop, cancel_scope, outside_scope, require_loop, spawn_at};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Holds the latest run of a task, for an immediate-mode UI to show in each frame.
///
/// Starting it again cancels the last run, and so does dropping it. Each run is a [`cancel_scope`],
/// so what it has started goes with it. A run belongs to its slot, and not to the scope that calls
/// `start`, so one slot's run can start another's. The end of a run [asks for a render](request_render).
///
/// ```
/// use microtick::{EventLoop, TaskSlot, TaskStatus};
///
/// fn label(count: &TaskSlot<u32>) -> String {
///     match count.status() {
///         TaskStatus::Idle => "Press Count".to_owned(),
///         TaskStatus::Running => "Counting".to_owned(),
///         TaskStatus::Done(count) => format!("{count} files"),
///         TaskStatus::Failed(error) => format!("Could not count: {error}"),
///     }
/// }
///
/// let (event_loop, mut count) = (EventLoop::new()?, TaskSlot::new());
/// count.start(async { "12".parse() });
/// assert_eq!(label(&count), "Counting");
/// event_loop.run();
/// assert_eq!(label(&count), "12 files");
/// # std::io::Result::Ok(())
/// ```
pub struct TaskSlot<T> {
    /// Taken when it is first seen to have ended.
    task: RefCell<Option<AbortOnDrop<Outcome<T>>>>,
    outcome: OnceCell<Outcome<T>>,
}

/// How far the task of a [`TaskSlot`] has come.
#[derive(Debug)]
pub enum TaskStatus<'a, T> {
    /// None was started, or it was cancelled, or its outcome was taken.
    Idle,
    /// It has not ended.
    Running,
    /// It returned `Ok`.
    Done(&'a T),
    /// It returned `Err`, or it panicked, for which the error is a [`JoinError`](crate::JoinError).
    Failed(&'a (dyn Error + 'static)),
}

impl<T> TaskSlot<T> {
    /// An idle one. It needs no event loop yet.
    pub const fn new() -> Self {
        Self {
            task: RefCell::new(None),
            outcome: OnceCell::new(),
        }
    }

    /// Cancels the last run or forgets its outcome, and spawns `future`.
    ///
    /// The error may be any that `?` can box, or a `String`.
    ///
    /// # Panics
    ///
    /// If this thread has no event loop.
    #[track_caller]
    pub fn start<E: Into<Box<dyn Error>>>(
        &mut self,
        future: impl IntoFuture<Output = Result<T, E>> + 'static,
    ) where
        T: 'static,
    {
        require_loop("`TaskSlot::start`");
        // The `async` block would have room for a bare future twice.
        let future = Box::pin(future.into_future());
        let task = Guarded {
            future: cancel_scope(async { future.await.map_err(Into::into) }),
            guard: OnDrop(|| scheduler::exists().then(request_render).unwrap_or_default()),
        };
        self.cancel();
        let location = Location::caller();
        *self.task.get_mut() = Some(outside_scope(|| spawn_at(task, location)).abort_on_drop());
    }

    /// Cancels the run or forgets its outcome, which leaves it idle.
    pub fn cancel(&mut self) {
        *self = Self::new();
    }

    /// How far the latest run has come.
    pub fn status(&self) -> TaskStatus<'_, T> {
        if self.is_running() {
            return TaskStatus::Running;
        }
        self.collect();
        match self.outcome.get() {
            None => TaskStatus::Idle,
            Some(Ok(output)) => TaskStatus::Done(output),
            Some(Err(error)) => TaskStatus::Failed(&**error),
        }
    }

    /// Whether a run has been started and has not ended.
    pub fn is_running(&self) -> bool {
        let task = self.task.borrow();
        task.as_ref().is_some_and(|task| !task.is_finished())
    }

    /// Takes the outcome of a run that is done or has failed, which leaves it idle.
    pub fn take(&mut self) -> Option<Result<T, Box<dyn Error>>> {
        self.collect();
        self.outcome.take()
    }

    fn collect(&self) {
        let ended = self.task.borrow_mut().take_if(|task| task.is_finished());
        match ended.and_then(|mut task| task.try_join()) {
            Some(Ok(outcome)) => _ = self.outcome.set(outcome),
            Some(Err(error)) if error.is_panic() => _ = self.outcome.set(Err(error.into())),
            Some(Err(_)) | None => {}
        }
    }
}

impl<T> Default for TaskSlot<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug> fmt::Debug for TaskSlot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskSlot").field(&self.status()).finish()
    }
}
