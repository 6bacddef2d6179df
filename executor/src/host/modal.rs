//! Running a modal dialog while tasks go on.

use std::cell::Cell;
use std::fmt;
use std::panic;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use crate::platform::{Payload, catch};
use crate::scheduler;
use crate::support::oneshot;
use crate::work::{CallbackId, require_loop, set_immediate};

/// Runs `f` in a macrotask of its own in which the host may pump, so that tasks go on behind a
/// dialog that runs the toolkit's loop.
///
/// A panic of `f` is resumed in the task that awaits it. Dropping the future before `f` has started
/// cancels it.
pub fn modal<R: 'static>(f: impl FnOnce() -> R + 'static) -> Modal<R> {
    Modal {
        f: Rc::new(Cell::new(Some(Box::new(f)))),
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
    /// Shared with the macrotask, so that it is still here if a loop drops that unrun.
    f: Rc<Cell<Option<Dialog<R>>>>,
    queued: Option<(CallbackId, oneshot::Receiver<Result<R, Payload>>)>,
}

type Dialog<R> = Box<dyn FnOnce() -> R>;

impl<R: 'static> Future for Modal<R> {
    type Output = R;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<R> {
        if let Some((_, receiver)) = &self.queued
            && let Some(result) = ready!(receiver.poll(cx))
        {
            return Poll::Ready(result.unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        require_loop("`host::modal`");
        let (f, (sender, receiver)) = (self.f.clone(), oneshot::channel());
        _ = receiver.poll(cx);
        let allowed = crate::work::guest::current().map(|guest| guest.allow_dialog());
        let id = set_immediate(move || {
            let _allowed = allowed;
            let Some(f) = f.take() else { return };
            let result = scheduler::with(|state| state.behind_dialog(|| catch(f)));
            // The task has gone meanwhile, so the panic is reported as this macrotask's own.
            if let Err(Err(payload)) = sender.send(result) {
                panic::resume_unwind(payload);
            }
        });
        self.queued = Some((id, receiver));
        Poll::Pending
    }
}

impl<R> Drop for Modal<R> {
    fn drop(&mut self) {
        if let Some((id, receiver)) = self.queued.take() {
            drop(receiver);
            id.cancel();
        }
    }
}

impl<R> fmt::Debug for Modal<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Modal").finish_non_exhaustive()
    }
}
