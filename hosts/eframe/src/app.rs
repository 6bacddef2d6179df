//! The wrapper round the app's `App`.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use eframe::egui::{self, Context};
use eframe::{App, Frame, Storage};
use microtick::{EventLoop, host};

use crate::closing::{self, ForgetGuard};
use crate::frames::Frames;
use crate::viewports::Viewports;

/// How long a pump may delay its frame. Each frame has one, so this is the tasks' whole share.
const BUDGET: Duration = Duration::from_millis(4);

pub(crate) struct Hosted<A> {
    _guard: ForgetGuard,
    /// `None` if the loop is owned and pumped from outside eframe.
    tasks: Option<EventLoop>,
    app: A,
    frames: Arc<Frames>,
    /// From a signal on, the app gets no pass in which it could cancel the close.
    is_signalled: Rc<Cell<bool>>,
}

impl<A> Hosted<A> {
    pub(crate) fn new<E: From<io::Error>>(
        context: &Context,
        tasks: Option<EventLoop>,
        frames: Arc<Frames>,
        create: impl FnOnce() -> Result<A, E>,
    ) -> Result<Self, E> {
        context.add_plugin(Viewports::new(Arc::clone(&frames)));
        let guard = ForgetGuard;
        Ok(Self {
            is_signalled: closing::close_on_signal(context)?,
            app: host::dispatch(create)?,
            _guard: guard,
            tasks,
            frames,
        })
    }
}

#[warn(
    clippy::missing_trait_methods,
    reason = "every method must reach the app"
)]
impl<A: App> App for Hosted<A> {
    /// Pumps here because eframe calls this, and not `ui`, while the window is hidden.
    fn logic(&mut self, context: &Context, frame: &mut Frame) {
        if self.tasks.is_some() && cfg!(not(target_family = "wasm")) {
            host::pump(BUDGET);
        }
        host::dispatch(|| {
            if !self.is_signalled.get() {
                self.app.logic(context, frame);
                closing::answer_request(context);
            }
        });
    }

    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut Frame) {
        self.frames.before_ui(ui.ctx());
        host::dispatch(|| {
            if !self.is_signalled.get() {
                self.app.ui(ui, frame);
            }
        });
    }

    fn raw_input_hook(&mut self, context: &Context, input: &mut egui::RawInput) {
        host::dispatch(|| self.app.raw_input_hook(context, input));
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

    #[cfg(target_arch = "wasm32")]
    fn as_any_mut(&mut self) -> Option<&mut dyn std::any::Any> {
        self.app.as_any_mut()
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
