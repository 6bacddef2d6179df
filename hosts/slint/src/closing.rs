//! Holding back a window's closing until a task has agreed to it, and quitting with no such wait.

use std::time::Duration;

use microtick::host::{self, CloseGuard};
use slint::platform::WindowEvent;
use slint::{CloseRequestResponse, ComponentHandle};

/// Has a task answer each request to close the window of `component`.
///
/// The window stays open while `confirm` runs, and closes if that returns `true`. Requests that
/// come meanwhile are dropped. `hide` and [`slint::quit_event_loop`] are not such requests.
///
/// A window has one [`on_close_requested`](slint::Window::on_close_requested) callback, which this
/// sets. If `confirm` holds the component, it should be by a [`slint::Weak`], or that is never
/// dropped.
#[track_caller]
pub fn confirm_close(
    component: &(impl ComponentHandle + 'static),
    confirm: impl AsyncFn() -> bool + 'static,
) {
    let (guard, weak) = (CloseGuard::new(confirm), component.as_weak());
    component.window().on_close_requested(move || {
        let weak = weak.clone();
        let close = move || {
            if let Some(component) = weak.upgrade() {
                let window = component.window();
                window.dispatch_event(WindowEvent::CloseRequested);
            }
        };
        // The task may agree while this callback still runs, and Slint does not re-enter it.
        if host::dispatch(|| guard.may_close(|| _ = microtick::set_immediate(close))) {
            CloseRequestResponse::HideWindow
        } else {
            CloseRequestResponse::KeepWindowShown
        }
    });
}

/// Quits Slint's event loop, and each later run of it, such as for the window after a log-in.
pub(crate) fn quit() {
    const PERIOD: Duration = Duration::from_millis(100);
    // It fails only if there is no event loop to quit.
    _ = slint::quit_event_loop();
    slint::Timer::single_shot(PERIOD, quit);
}
