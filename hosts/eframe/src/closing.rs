//! Holding back the main window's closing until a task has agreed to it.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;

use eframe::egui::{Context, ViewportCommand, ViewportId};
use microtick::host::{self, CloseGuard};

thread_local! {
    static GUARD: RefCell<Option<CloseGuard>> = const { RefCell::new(None) };
}

/// Has a task answer each request to close the main window, even a minimised one.
///
/// The window stays open while `confirm` runs, and closes if that returns `true`. Requests that
/// come meanwhile are dropped. [`ViewportCommand::Close`] is such a request too. A later call
/// replaces `confirm`.
#[track_caller]
pub fn confirm_close(confirm: impl AsyncFn() -> bool + 'static) {
    GUARD.replace(Some(CloseGuard::new(confirm)));
}

/// Call from `App::logic`, since `App::ui` is not called for a minimised window.
pub(crate) fn answer_request(context: &Context) {
    if context.input(|input| input.viewport().close_requested())
        && let Some(guard) = GUARD.with_borrow(Clone::clone)
    {
        let root = context.clone();
        if !guard.may_close(move || request_close(&root)) {
            context.send_viewport_cmd(ViewportCommand::CancelClose);
        }
    }
}

fn request_close(context: &Context) {
    context.send_viewport_cmd_to(ViewportId::ROOT, ViewportCommand::Close);
}

/// Has a signal close the main window, and set the flag that this gives.
pub(crate) fn close_on_signal(context: &Context) -> io::Result<Rc<Cell<bool>>> {
    let is_signalled = Rc::new(Cell::new(false));
    let (flag, context) = (Rc::clone(&is_signalled), context.clone());
    host::on_shutdown_signal(move || {
        flag.set(true);
        request_close(&context);
    })?;
    Ok(is_signalled)
}

/// Drops the app's guard, so that the thread's next app starts with none.
pub(crate) struct ForgetGuard;

impl Drop for ForgetGuard {
    fn drop(&mut self) {
        _ = GUARD.try_with(RefCell::take);
    }
}
