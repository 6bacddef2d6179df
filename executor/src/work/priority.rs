//! Turning a future's wakes into macrotasks.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use crate::scheduler::{self, Action, ActionKey, Loop, Priority};
use crate::task::TaskKey;
use crate::work::require_loop;

/// Turns each wake of `future` into a macrotask at `priority`. Its first poll is not delayed.
///
/// This is the cure for a future that keeps waking itself, or trading wakes with another, and so
/// would hold a checkpoint open.
///
/// ```
/// use std::{cell::Cell, rc::Rc, time::Duration};
/// use microtick::{Priority, time::set_timeout, with_priority, yield_microtask};
///
/// microtick::block_on(async {
///     let fired = Rc::new(Cell::new(false));
///     let flag = fired.clone();
///     set_timeout(Duration::from_millis(1), move || flag.set(true));
///     // On its own, this loop would never let the timer run.
///     with_priority(Priority::Background, async {
///         while !fired.get() {
///             yield_microtask().await;
///         }
///     })
///     .await;
/// });
/// ```
pub fn with_priority<F: IntoFuture>(priority: Priority, future: F) -> WithPriority<F::IntoFuture> {
    WithPriority {
        future: future.into_future(),
        priority,
        deferred: None,
    }
}

pin_project_lite::pin_project! {
    /// The future of [`with_priority`].
    ///
    /// # Panics
    ///
    /// If it is polled on a thread that has no event loop.
    #[must_use = "a future does nothing unless it is awaited"]
    pub struct WithPriority<F> {
        #[pin]
        future: F,
        priority: Priority,
        deferred: Option<DeferredWaker>,
    }
}

impl<F: Future> Future for WithPriority<F> {
    type Output = F::Output;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        require_loop("`with_priority`");
        let renew = |state: &Loop| renew(state, this.deferred, *this.priority, cx.waker());
        let Some(waker) = scheduler::with(renew) else {
            return Poll::Pending;
        };
        let poll = this.future.poll(&mut Context::from_waker(&waker));
        if poll.is_ready() {
            *this.deferred = None;
        }
        poll
    }
}

impl<F> fmt::Debug for WithPriority<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WithPriority")
            .field("priority", &self.priority)
            .finish_non_exhaustive()
    }
}

/// Stands between a future and its task. The future's waker names a slot of the task table that
/// holds no task, so it costs what a task's does and works from any thread. Waking it queues `action`,
/// which wakes the task.
struct DeferredWaker {
    key: TaskKey,
    action: ActionKey,
}

impl Drop for DeferredWaker {
    fn drop(&mut self) {
        if !self.action.has_outlived_its_loop() {
            scheduler::with(|state| {
                state.tasks().borrow_mut().remove(self.key.index());
                state.macrotasks().take_deferred(self.key);
                state.cancel(self.action);
            });
        }
    }
}

/// Has the next macrotask wake `task`, and gives the waker to poll with if the last one has run.
fn renew(
    state: &Loop,
    deferred: &mut Option<DeferredWaker>,
    priority: Priority,
    task: &Waker,
) -> Option<Waker> {
    deferred.take_if(|deferred| deferred.action.has_outlived_its_loop());
    let macrotasks = state.macrotasks();
    let key = match deferred {
        Some(deferred) if macrotasks.contains(deferred.action) => {
            macrotasks.replace_waker(deferred.action, task.clone());
            return None;
        }
        Some(deferred) => deferred.key,
        None => state
            .tasks()
            .borrow_mut()
            .insert_deferred(state.status().id),
    };
    let action = macrotasks.insert(Action::waking(task));
    macrotasks.defer(key, priority, action);
    // Assigning a new one would drop the last, and so give up the key.
    let deferred = deferred.get_or_insert_with(|| DeferredWaker { key, action });
    deferred.action = action;
    Some(scheduler::waker_of(key))
}
