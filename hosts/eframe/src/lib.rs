//! Runs a [`microtick`] event loop inside an [`eframe`] app.
//!
//! Pass the app's creator through [`hosted`]. Tasks then run on the UI thread, and the window is
//! repainted after they do. Turn on this crate's `glow` feature whenever eframe's is on.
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
//!     let app = microtick_eframe::hosted(|_| {
//!         let seconds = Rc::new(Cell::new(0));
//!         let app = App(Rc::clone(&seconds));
//!         microtick::time::set_interval(Duration::from_secs(1), move |_| {
//!             seconds.set(seconds.get() + 1);
//!         });
//!         Ok(app)
//!     });
//!     eframe::run_native("Clock", eframe::NativeOptions::default(), app)
//! }
//! ```

mod clicks;

use std::error::Error;
use std::time::Duration;

use eframe::egui::{self, Context, ViewportId};
use eframe::{App, AppCreator, CreationContext, Frame, Storage};
use microtick::{Builder, EventLoop, host};

use crate::clicks::Clicks;

/// How long a pump may delay its frame. Each frame has one, so this is the tasks' whole share.
const BUDGET: Duration = Duration::from_millis(4);

/// Gives eframe an app that has a microtick loop on its thread.
///
/// The loop is current from `create` on. Each call of [`App::ui`] is a macrotask, follows a frame,
/// and sees at most one click. The loop and every task are dropped just before the app is.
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
        let context = creation.egui_ctx.clone();
        // Only the root viewport's repaints call the app.
        let repaint = move || context.request_repaint_of(ViewportId::ROOT);
        let tasks = builder.host(repaint.clone()).frames(repaint).build()?;
        let app = host::dispatch(|| create(creation))?;
        Ok(Box::new(Hosted {
            _tasks: tasks,
            app,
            clicks: Clicks::default(),
        }))
    })
}

struct Hosted<A> {
    _tasks: EventLoop,
    app: A,
    clicks: Clicks,
}

#[warn(
    clippy::missing_trait_methods,
    reason = "every method must reach the app"
)]
impl<A: App> App for Hosted<A> {
    /// Pumps here because eframe calls this, and not `ui`, while the window is hidden.
    fn logic(&mut self, context: &Context, frame: &mut Frame) {
        host::pump(BUDGET);
        host::dispatch(|| self.app.logic(context, frame));
    }

    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut Frame) {
        if ui.ctx().current_pass_index() == 0 {
            host::frame(microtick::time::Instant::now());
        }
        host::dispatch(|| self.app.ui(ui, frame));
        self.clicks.after_ui(ui.ctx());
    }

    fn raw_input_hook(&mut self, context: &Context, input: &mut egui::RawInput) {
        host::dispatch(|| self.app.raw_input_hook(context, input));
        self.clicks.admit_one(&mut input.events);
    }

    fn output_hook(&mut self, context: &Context, output: &mut egui::FullOutput) {
        host::dispatch(|| self.app.output_hook(context, output));
    }

    fn save(&mut self, storage: &mut dyn Storage) {
        host::dispatch(|| self.app.save(storage));
    }

    #[cfg(feature = "glow")]
    fn on_exit(&mut self, gl: Option<&eframe::glow::Context>) {
        host::dispatch(|| self.app.on_exit(gl));
    }

    #[cfg(not(feature = "glow"))]
    fn on_exit(&mut self) {
        // If this does not compile, turn on microtick-eframe's `glow` feature.
        host::dispatch(|| self.app.on_exit());
    }

    fn auto_save_interval(&self) -> Duration {
        self.app.auto_save_interval()
    }

    fn clear_color(&self, visuals: &egui::Visuals) -> [f32; 4] {
        self.app.clear_color(visuals)
    }

    fn persist_egui_memory(&self) -> bool {
        self.app.persist_egui_memory()
    }
}
