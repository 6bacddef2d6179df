//! Starting an app on the web, where the browser owns the loop and a call has to return.

use microtick::Builder;
use winit::application::ApplicationHandler;
use winit::event_loop::EventLoop;
use winit::platform::web::EventLoopExtWebSys;

use crate::{Error, Event};

/// Starts `app` in the page, with a microtick loop, and returns at once.
///
/// The loop is dropped, and every task with it, just after [`ApplicationHandler::exiting`].
///
/// # Errors
///
/// Fails if winit does, or if the page has a microtick loop already.
pub fn run_app(app: impl ApplicationHandler + 'static) -> Result<(), Error> {
    let event_loop = EventLoop::with_user_event().build()?;
    run_app_with(event_loop, microtick::EventLoop::builder(), app)
}

/// Like [`run_app`], for an app that has user events or configures either loop.
///
/// This replaces the builder's `frames` callback.
///
/// # Errors
///
/// As for [`run_app`].
pub fn run_app_with<T: Send + 'static>(
    event_loop: EventLoop<Event<T>>,
    builder: Builder,
    app: impl ApplicationHandler<T> + 'static,
) -> Result<(), Error> {
    let hosted = crate::host(&event_loop, builder, app)?;
    event_loop.spawn_app(hosted);
    Ok(())
}
