//! Letting other work run.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::{OffLoop, Waiter, queue_action};
use crate::scheduler::Priority;

/// Resumes after a macrotask of its own, so that the timers and I/O that are ready run first.
///
/// Other crates' `yield_now` only wakes its own task. Here that is a microtask, which lets no
/// timer or I/O in: see [`yield_microtask`].
#[inline]
pub fn yield_now() -> YieldNow {
    yield_at(Priority::UserVisible)
}

/// Resumes after a macrotask of its own at `priority`.
#[inline]
pub fn yield_at(priority: Priority) -> YieldNow {
    YieldNow {
        priority,
        waiter: Waiter::new(),
    }
}

/// Resumes from the back of the microtask queue, as `await null` does in JavaScript.
///
/// Other woken tasks run meanwhile, but no timer, I/O or other macrotask does.
#[inline]
pub fn yield_microtask() -> YieldMicrotask {
    YieldMicrotask { has_yielded: false }
}

/// The future of [`yield_now`] and [`yield_at`]. Its first poll queues the macrotask.
///
/// It is `Send`. Another loop that polls it queues a macrotask of its own, and on a thread with no
/// loop it yields to the executor there.
///
/// # Panics
///
/// If it is both made and polled with no event loop.
#[derive(Debug)]
#[must_use = "a yield does nothing unless it is awaited"]
pub struct YieldNow {
    priority: Priority,
    waiter: Waiter,
}

impl Future for YieldNow {
    type Output = ();

    #[inline(always)]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let priority = self.priority;
        self.waiter.poll(
            cx,
            &OffLoop::Yields("yielding"),
            #[inline(always)]
            move |state, action| queue_action(state, priority, action),
        )
    }
}

/// The future of [`yield_microtask`].
#[derive(Debug)]
#[must_use = "a yield does nothing unless it is awaited"]
pub struct YieldMicrotask {
    has_yielded: bool,
}

impl Future for YieldMicrotask {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if std::mem::replace(&mut self.has_yielded, true) {
            return Poll::Ready(());
        }
        super::guest::wake_as_microtask(cx.waker());
        Poll::Pending
    }
}
