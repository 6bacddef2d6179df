//! Running eframe on a winit loop of ours, so that tasks need no repaint.

mod handler;
mod pumps;

use std::cell::{Cell, OnceCell};
use std::error::Error;
use std::rc::Rc;
use std::sync::Arc;

use eframe::{App, AppCreator, CreationContext, NativeOptions, UserEvent};
use microtick::Builder;
use winit::event_loop::EventLoop;
use winit::platform::run_on_demand::EventLoopExtRunOnDemand;

use self::handler::Handler;
use self::pumps::Pumps;
use crate::app::Hosted;
use crate::frames::Frames;

type BoxError = Box<dyn Error + Send + Sync>;

/// eframe keeps the cause to itself when it does not run the winit loop.
const NO_WINDOW: &str = "eframe could not open its window or start its renderer: install a logger, \
                         such as `env_logger`, to see the cause";

thread_local! {
    /// winit allows a process only one, so it is kept for the next app.
    static WINIT: Cell<Option<EventLoop<UserEvent>>> = const { Cell::new(None) };
}

/// Runs an app until its main window closes, with a microtick loop on this thread.
///
/// Tasks run as soon as they are woken, whether or not a window paints. They cause no repaint: call
/// [`request_render`](microtick::request_render) after changing what a window shows.
///
/// The loop is current from `create` on. Each call of [`App::ui`] is a macrotask, follows a frame,
/// and sees at most one click. After [`App::on_exit`] the app is dropped. Then the loop finishes
/// its [keep-alive tasks](microtick::spawn_keepalive), and is dropped with all the others. This
/// returns whatever `options.run_and_return` says, and may be called again.
///
/// On Unix, [a signal to end](microtick::host::on_shutdown_signal) closes the main window.
///
/// # Errors
///
/// Fails if winit, the renderer or `create` does, or if this thread has a microtick loop already.
/// eframe only logs an error that ends the app later on.
pub fn run_native<A: App>(
    name: &str,
    options: NativeOptions,
    create: impl FnOnce(&CreationContext<'_>) -> Result<A, BoxError>,
) -> eframe::Result {
    run_native_with(name, options, microtick::EventLoop::builder(), create)
}

/// Like [`run_native`], with a configured loop. This replaces the builder's `host` and `frames`
/// callbacks.
///
/// # Errors
///
/// As for [`run_native`].
pub fn run_native_with<A: App>(
    name: &str,
    mut options: NativeOptions,
    builder: Builder,
    create: impl FnOnce(&CreationContext<'_>) -> Result<A, BoxError>,
) -> eframe::Result {
    let mut winit = match WINIT.take() {
        Some(winit) => winit,
        None => {
            let mut winit = EventLoop::with_user_event();
            if let Some(configure) = options.event_loop_builder.take() {
                configure(&mut winit);
            }
            winit.build()?
        }
    };
    let result = run_on(&mut winit, name, options, builder, create);
    WINIT.set(Some(winit));
    result
}

fn run_on<A: App>(
    winit: &mut EventLoop<UserEvent>,
    name: &str,
    options: NativeOptions,
    builder: Builder,
    create: impl FnOnce(&CreationContext<'_>) -> Result<A, BoxError>,
) -> eframe::Result {
    let (pumps, wake) = Pumps::new(winit.create_proxy());
    let (frames, context) = (Arc::new(Frames::default()), Rc::new(OnceCell::new()));
    let tasks = builder
        .host(wake)
        .frames({
            let (frames, context) = (Arc::clone(&frames), Rc::clone(&context));
            // Until there is a context, the first paint and its frame are still to come.
            move || _ = context.get().inspect(|context| frames.request(context))
        })
        .build()
        .map_err(|error| eframe::Error::AppCreation(error.into()))?;

    let created: Cell<Result<(), BoxError>> = Cell::new(Err(NO_WINDOW.into()));
    let creator: AppCreator<'_> = Box::new(|creation| {
        let context = context.get_or_init(|| creation.egui_ctx.clone());
        match Hosted::new(context, None, frames, || create(creation)) {
            Ok(app) => {
                created.set(Ok(()));
                Ok(Box::new(app))
            }
            Err(error) => {
                let message = error.to_string();
                created.set(Err(error));
                Err(message.into())
            }
        }
    });
    let eframe = eframe::create_native(name, options, creator, winit);
    winit.run_app_on_demand(&mut Handler::new(eframe, tasks, pumps))?;
    created.into_inner().map_err(eframe::Error::AppCreation)
}
