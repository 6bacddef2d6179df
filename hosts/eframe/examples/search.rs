//! A search box in egui, which stays responsive while it counts primes.

use std::error::Error;
use std::f32::consts::TAU;
use std::net::SocketAddr;
use std::rc::Rc;

use eframe::egui::{self, Color32, Vec2, ViewportCommand};
use microtick_host_support::search::{self, Search};

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let server = search::serve()?;
    let options = eframe::NativeOptions {
        viewport: egui::ViewportBuilder::default().with_inner_size([360.0, 320.0]),
        ..Default::default()
    };
    microtick_eframe::run_native("Search", options, |creation| {
        creation.egui_ctx.set_theme(egui::Theme::Light);
        creation.egui_ctx.all_styles_mut(|style| {
            style.override_font_id = Some(egui::FontId::proportional(14.0));
            style.visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(0x20);
            style.spacing.item_spacing = Vec2::splat(12.0);
            style.spacing.button_padding = Vec2::new(16.0, 8.0);
        });
        Ok(App::new(server))
    })?;
    Ok(())
}

pub(crate) struct App {
    pub(crate) search: Rc<Search>,
    query: String,
    title: String,
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.show(ui);
    }
}

impl App {
    pub(crate) fn new(server: SocketAddr) -> Self {
        Self {
            search: Search::new(server, |_| microtick::request_render()),
            query: String::new(),
            title: String::new(),
        }
    }

    pub(crate) fn show(&mut self, ui: &mut egui::Ui) {
        // No task runs during `ui`, so this borrow can last for all of it.
        let view = self.search.view();
        let panel = egui::Frame::central_panel(ui.style()).inner_margin(12);
        egui::CentralPanel::default().frame(panel).show(ui, |ui| {
            ui.horizontal(|ui| {
                let entry =
                    egui::TextEdit::singleline(&mut self.query).hint_text("Chemical element");
                let entry = entry.margin(8.0).desired_width(ui.available_width() - 36.0);
                if ui.add(entry).changed() {
                    self.search.set_query(&self.query);
                }
                if let Some(turn) = view.spinner {
                    spinner(ui, turn);
                }
            });
            ui.horizontal(|ui| {
                if ui.button("Count primes").clicked() {
                    self.search.count_primes();
                }
                ui.vertical(|ui| {
                    ui.spacing_mut().item_spacing.y = 4.0;
                    ui.label(format!("{} primes", view.primes));
                    ui.add(egui::ProgressBar::new(view.progress).desired_height(6.0));
                });
            });
            ui.weak(&view.status);
            egui::ScrollArea::vertical()
                .auto_shrink(false)
                .show(ui, |ui| ui.label(view.matches.join("\n")));
        });
        if self.title != view.status {
            self.title.clone_from(&view.status);
            ui.ctx()
                .send_viewport_cmd(ViewportCommand::Title(self.title.clone()));
        }
    }
}

fn spinner(ui: &mut egui::Ui, turn: f32) {
    let (_, area) = ui.allocate_space(Vec2::splat(24.0));
    let point =
        |step: u8| area.center() + 10.0 * Vec2::angled((turn + f32::from(step) / 32.0) * TAU);
    let stroke = egui::Stroke::new(3.0, Color32::from_rgb(0x35, 0x84, 0xe4));
    ui.painter().line((0..=24).map(point).collect(), stroke);
}
