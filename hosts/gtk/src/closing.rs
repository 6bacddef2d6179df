//! Holding back a window's closing until a task has agreed to it.

use glib::Propagation;
use gtk4::Window;
use gtk4::prelude::*;
use microtick::host::{self, CloseGuard};

/// Has a task answer each request to close `window`.
///
/// The window stays open while `confirm` runs, and closes if that returns `true`. Requests that
/// come meanwhile are dropped. [`close`](GtkWindowExt::close) is such a request too, but `destroy`
/// and an application's `quit` are not. Call this once for a window, before connecting other
/// handlers of `close-request`: they then see only the request that was agreed to.
#[track_caller]
pub fn confirm_close(window: &impl IsA<Window>, confirm: impl AsyncFn() -> bool + 'static) {
    let guard = CloseGuard::new(confirm);
    window.as_ref().connect_close_request(move |window| {
        let window = window.downgrade();
        // GTK ignores a `close` from inside this signal, where the task may already have agreed.
        let close = move || _ = window.upgrade().inspect(Window::close);
        if host::dispatch(|| guard.may_close(|| _ = microtick::set_immediate(close))) {
            Propagation::Proceed
        } else {
            Propagation::Stop
        }
    });
}
