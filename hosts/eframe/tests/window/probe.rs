//! The probe in an eframe window.

use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use eframe::egui;
use microtick_host_support::window::foreign_dialog;
use microtick_host_support::window::probe::{self, Probe};

pub(crate) fn run(scenario: &str) {
    let app = microtick_eframe::hosted_with(probe::builder(), |_| {
        Ok(App {
            probe: Probe::new(scenario, foreign_dialog),
            drawn: 0,
            display: Display::new(),
        })
    });
    open(app);
    probe::finish();
}

pub(crate) fn open(app: eframe::AppCreator<'_>) {
    let viewport = egui::ViewportBuilder::default().with_inner_size([200.0, 200.0]);
    let options = eframe::NativeOptions {
        viewport,
        ..Default::default()
    };
    eframe::run_native(probe::TITLE, options, app).unwrap();
}

struct App {
    probe: Rc<Probe>,
    drawn: u32,
    display: Display,
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.drawn = self.probe.shown();
        if ui
            .add_sized(
                ui.available_size(),
                egui::Button::new(self.drawn.to_string()),
            )
            .clicked()
        {
            self.probe.clicked();
        }
    }

    fn output_hook(&mut self, _: &egui::Context, _: &mut egui::FullOutput) {
        self.probe.painted(self.drawn);
        self.display.wait_for_refresh();
    }
}

/// Stands for vertical sync at 60 Hz, by which eframe is paced and which Xvfb lacks.
pub(crate) struct Display(Instant);

impl Display {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn wait_for_refresh(&self) {
        const PERIOD_MICROS: u64 = 16_667;
        let into_period = self.0.elapsed().as_micros() as u64 % PERIOD_MICROS;
        thread::sleep(Duration::from_micros(PERIOD_MICROS - into_period));
    }
}
