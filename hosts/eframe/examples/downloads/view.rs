//! The window.

use std::rc::Rc;
use std::time::Duration;

use eframe::egui::{self, Align, Color32, Layout, RichText, Ui, Vec2, ViewportCommand};
use microtick::TaskStatus;

use super::manager::{Download, Manager};

const BLUE: Color32 = Color32::from_rgb(0x35, 0x84, 0xe4);
const GREEN: Color32 = Color32::from_rgb(0x2e, 0xa0, 0x62);
const RED: Color32 = Color32::from_rgb(0xc0, 0x1c, 0x28);
const GREY: Color32 = Color32::from_gray(0x68);

const BUTTON: Vec2 = Vec2::new(84.0, 30.0);

pub(crate) struct View {
    manager: Rc<Manager>,
    address: String,
    title: String,
}

impl View {
    pub(crate) fn new(context: &egui::Context, manager: Rc<Manager>) -> Self {
        context.set_theme(egui::Theme::Light);
        context.all_styles_mut(|style| {
            style.override_font_id = Some(egui::FontId::proportional(14.0));
            style.visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(0x20);
            style.spacing.item_spacing = Vec2::new(12.0, 6.0);
            style.spacing.scroll = egui::style::ScrollStyle::solid();
        });
        Self {
            manager,
            address: String::new(),
            title: String::new(),
        }
    }

    fn show_entry(&mut self, ui: &mut Ui) {
        let entry = egui::TextEdit::singleline(&mut self.address)
            .hint_text("http:// address")
            .margin(7.0)
            .desired_width(ui.available_width() - BUTTON.x - 12.0);
        let is_entered =
            ui.add(entry).lost_focus() && ui.input(|i| i.key_pressed(egui::Key::Enter));
        let is_clicked = ui
            .add_sized(BUTTON, egui::Button::new("Download"))
            .clicked();
        if (is_entered || is_clicked) && self.manager.add(&self.address) {
            self.address.clear();
        }
    }

    fn show_download(&self, ui: &mut Ui, download: &Rc<Download>) {
        let megabytes = |bytes: u64| bytes as f32 / 1e6;
        let (received, size) = (
            megabytes(download.received.get()),
            download.size.get().map(megabytes),
        );
        let (status, fraction, colour) = match (download.task.borrow().status(), size) {
            (TaskStatus::Running, Some(size)) => (
                format!("{received:.1} of {size:.1} MB"),
                received / size,
                BLUE,
            ),
            (TaskStatus::Running, None) => (format!("{received:.1} MB"), 0.0, BLUE),
            (TaskStatus::Done(()), _) => ("Done".into(), 1.0, GREEN),
            (TaskStatus::Idle, _) => ("Cancelled".into(), 0.0, Color32::TRANSPARENT),
            (TaskStatus::Failed(why), _) => (why.to_string(), 1.0, RED),
        };
        ui.vertical(|ui| {
            ui.set_width(ui.available_width() - BUTTON.x - 12.0);
            ui.horizontal(|ui| {
                ui.label(&download.name);
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                    ui.add(egui::Label::new(RichText::new(status).color(GREY)).truncate());
                });
            });
            ui.visuals_mut().extreme_bg_color = Color32::from_gray(0xde);
            ui.add(
                egui::ProgressBar::new(fraction)
                    .fill(colour)
                    .desired_height(8.0),
            );
        });
        let mut button = |text| ui.add_sized(BUTTON, egui::Button::new(text)).clicked();
        let is_running = download.task.borrow().is_running();
        if is_running && button("Cancel") {
            self.manager.cancel(download);
        } else if !is_running && !download.is_done() && button("Retry") {
            self.manager.start(download);
        }
    }
}

impl eframe::App for View {
    /// This is called for a minimised window too, whose title still shows.
    fn logic(&mut self, context: &egui::Context, _: &mut eframe::Frame) {
        let downloads = self.manager.downloads.borrow();
        let done = downloads.iter().filter(|it| it.is_done()).count();
        if downloads.iter().any(|it| it.task.borrow().is_running()) {
            // It has no frames then, so `request_render` would not bring the next call.
            context.request_repaint_after(Duration::from_secs(1));
        }
        let title = format!("Downloads: {done} of {} done", downloads.len());
        if title != self.title {
            self.title.clone_from(&title);
            context.send_viewport_cmd(ViewportCommand::Title(title));
        }
    }

    /// A signal ends the app without `confirm_close`, so the list is saved here too.
    fn on_exit(&mut self, _: Option<&eframe::glow::Context>) {
        let manager = Rc::clone(&self.manager);
        microtick::spawn_keepalive(async move {
            if let Err(error) = manager.save().await {
                eprintln!("The list could not be saved: {error}");
            }
        });
    }

    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let panel = egui::Frame::central_panel(ui.style()).inner_margin(16);
        egui::CentralPanel::default().frame(panel).show(ui, |ui| {
            ui.add_enabled_ui(self.manager.is_loaded.get(), |ui| {
                ui.horizontal(|ui| self.show_entry(ui));
            });
            match &*self.manager.problem.borrow() {
                Some(problem) => ui.colored_label(RED, problem),
                None => {
                    ui.colored_label(GREY, format!("Saving to {}", self.manager.folder.display()))
                }
            };
            ui.separator();
            egui::ScrollArea::vertical()
                .auto_shrink(false)
                .show(ui, |ui| {
                    for download in self.manager.downloads.borrow().iter() {
                        ui.add_space(10.0);
                        ui.horizontal(|ui| self.show_download(ui, download));
                    }
                });
        });
    }
}
