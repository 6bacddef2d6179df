//! Two printers share a queue of jobs. Only `main` differs between a window and a web page.
//!
//! `cargo run -p microtick-eframe --example printers` opens the one, and `.ci/web serve` the other.

mod app;

use eframe::egui;

use crate::app::Printers;

#[cfg(not(target_family = "wasm"))]
fn main() -> eframe::Result {
    let options = eframe::NativeOptions {
        viewport: egui::ViewportBuilder::default().with_inner_size([420.0, 280.0]),
        ..Default::default()
    };
    microtick_eframe::run_native("Printers", options, |creation| Ok(create(creation)))
}

#[cfg(target_family = "wasm")]
fn main() {
    use eframe::wasm_bindgen::JsCast;

    let document = eframe::web_sys::window().and_then(|window| window.document());
    let canvas = document.and_then(|document| document.query_selector("canvas").ok()?);
    let canvas = canvas.expect("the page has a canvas").unchecked_into();
    let app = microtick_eframe::hosted(|creation| Ok(create(creation)));
    // The loop does not exist until eframe has made its renderer.
    wasm_bindgen_futures::spawn_local(async {
        let runner = eframe::WebRunner::new();
        let started = runner
            .start(canvas, eframe::WebOptions::default(), app)
            .await;
        started.expect("the browser has WebGL");
    });
}

fn create(creation: &eframe::CreationContext<'_>) -> Printers {
    creation.egui_ctx.set_theme(egui::Theme::Light);
    creation.egui_ctx.all_styles_mut(|style| {
        style.override_font_id = Some(egui::FontId::proportional(14.0));
        style.spacing.item_spacing = egui::Vec2::splat(12.0);
        style.spacing.button_padding = egui::Vec2::new(16.0, 8.0);
    });
    Printers::new()
}
