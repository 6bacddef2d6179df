//! Runs a [`microtick`] event loop inside an [`eframe`] app.
//!
//! Call `run_native` in place of eframe's, or pass the app's creator through [`hosted`]. Tasks then
//! run on the UI thread. Turn on this crate's `glow` feature whenever eframe's is on, and otherwise
//! `run-native`.
//!
//! ```no_run
//! use eframe::egui;
//! use std::cell::Cell;
//! use std::rc::Rc;
//! use std::time::Duration;
//!
//! struct App(Rc<Cell<u32>>);
//!
//! impl eframe::App for App {
//!     fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
//!         ui.label(format!("Open for {} s", self.0.get()));
//!     }
//! }
//!
//! fn main() -> eframe::Result {
//!     microtick_eframe::run_native("Clock", eframe::NativeOptions::default(), |_| {
//!         let seconds = Rc::new(Cell::new(0));
//!         let app = App(Rc::clone(&seconds));
//!         microtick::time::set_interval(Duration::from_secs(1), move |_| {
//!             seconds.set(seconds.get() + 1);
//!             microtick::request_render();
//!         });
//!         Ok(app)
//!     })
//! }
//! ```

mod app;
mod clicks;
mod closing;
mod frames;
#[cfg(all(
    feature = "run-native",
    not(any(target_family = "wasm", target_os = "android", target_os = "ios"))
))]
mod native;
mod viewports;

use std::error::Error;
use std::sync::Arc;

use eframe::{App, AppCreator, CreationContext};
use microtick::{Builder, EventLoop};

use crate::app::Hosted;
pub use crate::closing::confirm_close;
use crate::frames::Frames;
#[cfg(all(
    feature = "run-native",
    not(any(target_family = "wasm", target_os = "android", target_os = "ios"))
))]
pub use crate::native::{run_native, run_native_with};

/// Gives eframe an app that has a microtick loop on its thread.
///
/// Every wake is a repaint, and tasks run only then: a task gets one await further with each, and
/// while the window is hidden eframe makes ten a second. `run_native` has no such limit, and nor has
/// this on the web, where it is the creator to give to `WebRunner::start`.
///
/// The loop is current from `create` on. Each call of [`App::ui`] is a macrotask, follows a frame,
/// and sees at most one click. The loop is dropped just before the app is, after [`App::on_exit`],
/// and first finishes its [keep-alive tasks](microtick::spawn_keepalive). On Unix,
/// [a signal to end](microtick::host::on_shutdown_signal) closes the main window.
///
/// eframe reports an error if `create` fails, or if the thread has a microtick loop already.
pub fn hosted<'app, A: App + 'app>(
    create: impl FnOnce(&CreationContext<'_>) -> Result<A, Box<dyn Error + Send + Sync>> + 'app,
) -> AppCreator<'app> {
    hosted_with(EventLoop::builder(), create)
}

/// Like [`hosted`], with a configured loop. This replaces the builder's `host` and `frames`
/// callbacks.
pub fn hosted_with<'app, A: App + 'app>(
    builder: Builder,
    create: impl FnOnce(&CreationContext<'_>) -> Result<A, Box<dyn Error + Send + Sync>> + 'app,
) -> AppCreator<'app> {
    Box::new(|creation| {
        let (woken, painted) = (creation.egui_ctx.clone(), creation.egui_ctx.clone());
        let frames = Arc::new(Frames::default());
        let requested = Arc::clone(&frames);
        #[cfg(not(target_family = "wasm"))]
        let builder = builder.host(move || frames::repaint_all(&woken));
        #[cfg(target_family = "wasm")]
        let builder = microtick_web::hosted(builder, move |work| {
            work.run();
            frames::repaint_all(&woken);
        });
        let tasks = builder
            .frames(move || requested.request(&painted))
            .build()?;
        let app = Hosted::new(&creation.egui_ctx, Some(tasks), frames, || create(creation))?;
        Ok(Box::new(app))
    })
}
