//! Measures the adapter in a real window, beside a tokio thread, a channel and `request_repaint`.

#[path = "../tests/window/probe.rs"]
mod probe;

use std::sync::mpsc;

use eframe::egui;
use microtick_host_support::window::{self, measure};

fn main() {
    match window::scenario().as_deref() {
        None => measure::report("eframe"),
        Some(measure::TOKIO) => probe::open(Box::new(|creation| {
            let (sender, arrivals) = mpsc::channel();
            let context = creation.egui_ctx.clone();
            measure::read_on_tokio(move |arrival| {
                sender.send(arrival).unwrap();
                context.request_repaint();
            });
            creation.egui_ctx.add_plugin(probe::Display::new());
            Ok(Box::new(Plain { arrivals }))
        })),
        Some(_) => probe::run(),
    }
}

struct Plain {
    arrivals: mpsc::Receiver<measure::Arrival>,
}

impl eframe::App for Plain {
    fn logic(&mut self, _: &egui::Context, _: &mut eframe::Frame) {
        self.arrivals.try_iter().for_each(measure::Arrival::record);
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        ui.add_sized(ui.available_size(), egui::Button::new("0"));
    }
}
