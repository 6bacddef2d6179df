//! Running a modal dialog while tasks go on.

use std::cell::Cell;
use std::fmt;
use std::panic;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use crate::panics::{Payload, catch};
use crate::{CallbackId, set_immediate, state};

/// Runs `f` in a macrotask of its own in which the host may pump, so that tasks go on behind a
/// dialog that runs the toolkit's loop.
///
/// A panic of `f` is resumed in the task that awaits it. Dropping the future before `f` has started
/// cancels it.
pub fn modal<R: 'static>(f: impl FnOnce() -> R + 'static) -> Modal<R> {
    Modal {
        shared: Rc::new(Shared {
            f: Cell::new(Some(Box::new(f))),
            result: Cell::new(None),
            waiter: Cell::new(None),
            loop_serial: Cell::new(None),
        }),
        queued: None,
    }
}

/// The future of [`modal`]. Its first poll queues the macrotask.
///
/// # Panics
///
/// If it is polled on a thread that has no event loop.
#[must_use = "the dialog does not run unless it is awaited"]
pub struct Modal<R> {
    shared: Rc<Shared<R>>,
    queued: Option<CallbackId>,
}

struct Shared<R> {
    f: Cell<Option<Box<dyn FnOnce() -> R>>>,
    result: Cell<Option<Result<R, Payload>>>,
    waiter: Cell<Option<Waker>>,
    /// The loop that has the macrotask.
    loop_serial: Cell<Option<u64>>,
}

/// The macrotask. Dropping it, with or without running it, wakes the waiter.
struct Dialog<R>(Rc<Shared<R>>);

impl<R> Dialog<R> {
    fn run(self) {
        let Some(f) = self.0.f.take() else { return };
        let result = state::with(|state| state.behind_dialog(|| catch(f)));
        match result {
            // The task has gone meanwhile, so the panic is reported as this macrotask's own.
            Err(payload) if Rc::strong_count(&self.0) == 1 => panic::resume_unwind(payload),
            result => self.0.result.set(Some(result)),
        }
    }
}

impl<R> Drop for Dialog<R> {
    fn drop(&mut self) {
        if let Some(waker) = self.0.waiter.take() {
            waker.wake();
        }
    }
}

impl<R: 'static> Future for Modal<R> {
    type Output = R;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<R> {
        if let Some(result) = self.shared.result.take() {
            return Poll::Ready(result.unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        state::require_loop("`host::modal`");
        self.shared.waiter.set(Some(cx.waker().clone()));
        let serial = Some(state::with(|state| state.serial.get()));
        if self.shared.loop_serial.replace(serial) != serial {
            let dialog = Dialog(self.shared.clone());
            self.queued = Some(set_immediate(|| dialog.run()));
        }
        Poll::Pending
    }
}

impl<R> Drop for Modal<R> {
    fn drop(&mut self) {
        self.shared.waiter.take();
        if let Some(queued) = self.queued {
            queued.cancel();
        }
    }
}

impl<R> fmt::Debug for Modal<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Modal").finish_non_exhaustive()
    }
}
