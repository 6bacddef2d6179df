//! The probe in an eframe window.

use std::cell::Cell;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use eframe::egui;
use microtick_host_support::window::probe::{self, Probe};
use microtick_host_support::window::{self, foreign_dialog};

/// The variant that runs under eframe's own `run_native`.
pub(crate) const HOSTED: &str = "hosted";

/// The variant whose probe is in a deferred viewport, beside a main window of this title.
pub(crate) const CHILD: &str = "child";

thread_local! {
    /// A deferred viewport's callback must be `Send`.
    static PROBE: Rc<Probe> = Probe::new(&window::scenario().unwrap(), foreign_dialog);
    static DRAWN: Cell<Option<u32>> = const { Cell::new(None) };
}

pub(crate) fn run() {
    let create = |creation: &eframe::CreationContext<'_>| {
        creation.egui_ctx.add_plugin(Display::new());
        if let Some(confirm) = PROBE.with(Probe::confirmation) {
            microtick_eframe::confirm_close(confirm);
        }
        Ok(App)
    };
    let builder = probe::builder();
    match window::variant().as_str() {
        HOSTED => open(microtick_eframe::hosted_with(builder, create)),
        CHILD => microtick_eframe::run_native_with(CHILD, options(), builder, create).unwrap(),
        _ => microtick_eframe::run_native_with(probe::TITLE, options(), builder, create).unwrap(),
    }
    probe::finish();
}

pub(crate) fn open(app: eframe::AppCreator<'_>) {
    eframe::run_native(probe::TITLE, options(), app).unwrap();
}

pub(crate) fn options() -> eframe::NativeOptions {
    eframe::NativeOptions {
        viewport: egui::ViewportBuilder::default().with_inner_size([200.0, 200.0]),
        ..Default::default()
    }
}

struct App;

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        if window::variant() != CHILD {
            return show(ui);
        }
        if ui
            .add_sized(ui.available_size(), egui::Button::new("main"))
            .clicked()
        {
            println!("click on the main window");
        }
        let child = options()
            .viewport
            .with_title(probe::TITLE)
            .with_position([300.0, 0.0]);
        let id = egui::ViewportId::from_hash_of(CHILD);
        ui.ctx().show_viewport_deferred(id, child, |ui, _| show(ui));
    }

    fn on_exit(&mut self, _: Option<&eframe::glow::Context>) {
        PROBE.with(|probe| probe.exiting());
    }
}

fn show(ui: &mut egui::Ui) {
    let shown = PROBE.with(|probe| probe.shown());
    DRAWN.set(Some(shown));
    if ui
        .add_sized(ui.available_size(), egui::Button::new(shown.to_string()))
        .clicked()
    {
        PROBE.with(Probe::clicked);
    }
}

/// Stands for vertical sync at 60 Hz, by which eframe is paced and which Xvfb lacks.
pub(crate) struct Display(Instant);

impl Display {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }
}

impl egui::Plugin for Display {
    fn debug_name(&self) -> &'static str {
        "display"
    }

    fn output_hook(&mut self, _: &egui::Context, output: &mut egui::FullOutput) {
        let drawn = DRAWN.take();
        if output.platform_output.requested_discard() {
            return;
        }
        if let Some(drawn) = drawn {
            PROBE.with(|probe| probe.painted(drawn));
        }
        const PERIOD_MICROS: u64 = 16_667;
        let into_period = self.0.elapsed().as_micros() as u64 % PERIOD_MICROS;
        thread::sleep(Duration::from_micros(PERIOD_MICROS - into_period));
    }
}
