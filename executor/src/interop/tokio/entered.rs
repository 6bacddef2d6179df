//! Keeping tokio's handle entered for the life of the loop.
//!
//! tokio panics unless the guards of `Handle::enter` are dropped in the reverse order of their making,
//! and each `block_on` has such guards too.

use std::cell::Cell;
use std::future::poll_fn;
use std::mem::{self, ManuallyDrop};
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use tokio::runtime::{Handle, Id};

thread_local! {
    /// The guard of a loop that was dropped while the program held a later one.
    static FORMER: Cell<Option<Guard>> = const { Cell::new(None) };
}

pub(super) struct Entered(Option<Guard>);

struct Guard {
    /// What [`latest_guard`] gives while this is the one.
    mark: Option<(Id, String)>,
    /// tokio's guard borrows the handle, which a future may do. It drops the guard only if it is
    /// polled again.
    holder: Pin<Box<dyn Future<Output = ()>>>,
}

/// Tells this thread's latest guard from its others. tokio shows their depth only through `Debug`.
fn latest_guard() -> Option<(Id, String)> {
    let current = Handle::try_current().ok()?;
    Some((current.id(), format!("{:?}", current.enter())))
}

impl Entered {
    pub(super) fn new(handle: &Handle) -> Self {
        let handle = handle.clone();
        let mut holder = Box::pin(async move {
            let guard = ManuallyDrop::new(handle.enter());
            let mut is_second_poll = false;
            poll_fn(|_| match mem::replace(&mut is_second_poll, true) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            })
            .await;
            drop(ManuallyDrop::into_inner(guard));
        });
        _ = (holder.as_mut()).poll(&mut Context::from_waker(Waker::noop()));
        let mark = latest_guard();
        Self(Some(Guard { mark, holder }))
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Guard::leave_or_keep);
    }
}

impl Guard {
    fn leave_or_keep(mut self) {
        if self.mark == latest_guard() {
            _ = (self.holder.as_mut()).poll(&mut Context::from_waker(Waker::noop()));
        } else {
            _ = FORMER.try_with(|former| former.set(Some(self)));
        }
    }
}

/// Leaves the runtime of an earlier loop, if the program has dropped the guard that prevented that.
pub(super) fn leave_former_runtime() {
    if let Ok(Some(guard)) = FORMER.try_with(Cell::take) {
        guard.leave_or_keep();
    }
}

/// Calls `block_on`, and adds the cause and the remedy if that ends under a guard of the program's.
pub(super) fn explain_held_guard<T>(block_on: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(block_on)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<&str>();
        assert!(
            !message.is_some_and(|it| it.starts_with("`EnterGuard` values dropped out of order")),
            "a task holds the guard of tokio's `Handle::enter` across an `.await`, and tokio's \
             `block_on` cannot return meanwhile, as it must for a host: drop the guard first, or \
             leave it out, since the loop's own runtime is always entered"
        );
        panic::resume_unwind(payload)
    })
}
