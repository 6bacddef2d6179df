//! Runs a [`microtick`] event loop inside [`winit`]'s.
//!
//! Call [`run_app`] in place of winit's. Every event is then a macrotask followed by a checkpoint,
//! and tasks await timers and sockets on the UI thread.
//!
//! ```no_run
//! use std::time::Duration;
//! use winit::application::ApplicationHandler;
//! use winit::event::WindowEvent;
//! use winit::event_loop::ActiveEventLoop;
//! use winit::window::{Window, WindowId};
//!
//! struct App;
//!
//! impl ApplicationHandler for App {
//!     fn resumed(&mut self, _: &ActiveEventLoop) {
//!         microtick::spawn(async {
//!             let window = microtick_winit::create_window(Window::default_attributes()).unwrap();
//!             for seconds in 0.. {
//!                 window.set_title(&format!("Open for {seconds} s"));
//!                 microtick::time::sleep(Duration::from_secs(1)).await;
//!             }
//!         });
//!     }
//!
//!     fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
//!         if event == WindowEvent::CloseRequested {
//!             event_loop.exit();
//!         }
//!     }
//! }
//!
//! fn main() -> Result<(), microtick_winit::Error> {
//!     microtick_winit::run_app(App)
//! }
//! ```

#[cfg_attr(target_family = "wasm", path = "web/alarm.rs")]
mod alarm;
mod closing;
mod error;
mod frames;
mod handler;
#[cfg_attr(
    target_family = "wasm",
    expect(dead_code, reason = "the browser says when to pump")
)]
mod pumps;
#[cfg(target_family = "wasm")]
mod web;

use std::rc::Rc;
use std::sync::Arc;

use microtick::Builder;
use microtick::host::CloseGuard;
use winit::application::ApplicationHandler;
use winit::error::OsError;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowAttributes};

use crate::alarm::Alarm;
pub use crate::error::Error;
use crate::frames::Frames;
pub use crate::handler::Event;
use crate::handler::{ACTIVE_EVENT_LOOP, CLOSING, FRAMES, Hosted, Signal};
use crate::pumps::Pumps;
#[cfg(target_family = "wasm")]
pub use crate::web::{run_app, run_app_with};

/// Runs `app` until it exits, with a microtick loop on this thread.
///
/// The loop is current from the app's first event. Just after [`ApplicationHandler::exiting`] it
/// finishes its [keep-alive tasks](microtick::spawn_keepalive), and is dropped with all the others.
/// On Unix, [a signal to end](microtick::host::on_shutdown_signal) makes the app exit in this way.
///
/// # Errors
///
/// Fails if winit does, or if this thread has a microtick loop already.
#[cfg(not(target_family = "wasm"))]
pub fn run_app(app: impl ApplicationHandler) -> Result<(), Error> {
    let event_loop = EventLoop::with_user_event().build()?;
    run_app_with(event_loop, microtick::EventLoop::builder(), app)
}

/// Like [`run_app`], for an app that has user events or configures either loop.
///
/// This replaces the builder's `host` and `frames` callbacks.
///
/// # Errors
///
/// As for [`run_app`].
#[cfg(not(target_family = "wasm"))]
pub fn run_app_with<T: Send + 'static>(
    event_loop: EventLoop<Event<T>>,
    builder: Builder,
    app: impl ApplicationHandler<T>,
) -> Result<(), Error> {
    let mut hosted = host(&event_loop, builder, app)?;
    Ok(event_loop.run_app(&mut hosted)?)
}

fn host<T: Send + 'static, A: ApplicationHandler<T>>(
    event_loop: &EventLoop<Event<T>>,
    builder: Builder,
    app: A,
) -> Result<Hosted<A>, Error> {
    let sender = || {
        let proxy = event_loop.create_proxy();
        // Sending fails only once winit has exited, when nothing is left to do.
        move |signal: Signal| _ = proxy.send_event(Event::signal(signal))
    };
    let alarm = Rc::new(Alarm::start(sender())?);
    let frames = Rc::new(Frames::new(Rc::clone(&alarm)));
    let pumps = Pumps::new(cfg!(windows).then_some(alarm));
    let send = sender();
    #[cfg(not(target_family = "wasm"))]
    let builder = builder.host(pumps.waker(send));
    // Tasks have to run inside winit's handler, where they can be lent its event loop.
    #[cfg(target_family = "wasm")]
    let builder = microtick_web::hosted(builder, move |work| send(Signal::Work(work)));
    let tasks = builder
        .frames({
            let frames = Rc::clone(&frames);
            move || frames.request()
        })
        .build()?;
    microtick::host::on_shutdown_signal(|| with_event_loop(ActiveEventLoop::exit))?;
    Ok(Hosted::new(app, tasks, pumps, frames))
}

/// Lends winit's [`ActiveEventLoop`] to a task or callback, for example to exit.
///
/// # Panics
///
/// Panics outside [`run_app`].
#[track_caller]
pub fn with_event_loop<R>(f: impl FnOnce(&ActiveEventLoop) -> R) -> R {
    assert_running();
    ACTIVE_EVENT_LOOP.with(f)
}

/// Creates a window, from a task or from an event handler, and lets it [`drive_frames`].
///
/// # Errors
///
/// As for [`ActiveEventLoop::create_window`].
///
/// # Panics
///
/// Panics outside [`run_app`].
#[track_caller]
pub fn create_window(attributes: WindowAttributes) -> Result<Arc<Window>, OsError> {
    let window = Arc::new(with_event_loop(|event_loop| {
        event_loop.create_window(attributes)
    })?);
    drive_frames(&window);
    Ok(window)
}

/// Makes frames follow the redraws of `window`, for as long as it lives.
///
/// A requested frame redraws every such window, at most once a refresh of the fastest monitor that
/// shows one. Its callbacks run just before the app sees the first `RedrawRequested`. With no
/// such window, or only invisible ones, frames come at 60 Hz.
///
/// # Panics
///
/// Panics outside [`run_app`].
#[track_caller]
pub fn drive_frames(window: &Arc<Window>) {
    assert_running();
    FRAMES.with(|frames| frames.add(window));
}

/// Has a task answer each request to close `window`.
///
/// The app sees [`CloseRequested`](winit::event::WindowEvent::CloseRequested) only once `confirm`
/// has returned `true`. Requests that come while it runs are dropped. A later call replaces
/// `confirm`. If that holds the window, it should be by a [`Weak`](std::sync::Weak), or the window
/// lives as long as the app.
///
/// # Panics
///
/// Panics outside [`run_app`].
#[track_caller]
pub fn confirm_close(window: &Arc<Window>, confirm: impl AsyncFn() -> bool + 'static) {
    assert_running();
    let guard = CloseGuard::new(confirm);
    CLOSING.with(|closing| closing.guard(window, guard));
}

#[track_caller]
fn assert_running() {
    assert!(
        ACTIVE_EVENT_LOOP.is_set(),
        "winit's event loop is not running on this thread: call this from a task or an event \
         handler of the app given to `microtick_winit::run_app`"
    );
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic = "call this from a task or an event handler"]
    fn creating_a_window_outside_the_app_names_the_remedy() {
        _ = super::create_window(winit::window::Window::default_attributes());
    }
}
