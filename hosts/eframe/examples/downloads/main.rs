//! A download manager: reqwest with tokio as the loop's guest, progress bars, cancelling, files
//! written with `fs`, and a list that is saved on exit and resumed on the next start.
//!
//! The files come from a slow server on loopback, or from any `http` address that is typed in. They
//! go to the folder given as the argument, by default `microtick-downloads` in the temporary one.

mod manager;
mod server;
mod view;

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::rc::Rc;

use eframe::egui;

use self::manager::Manager;
use self::view::View;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = env::args_os().nth(1).map(PathBuf::from);
    run(folder.unwrap_or_else(|| env::temp_dir().join("microtick-downloads")))
}

pub(crate) fn run(folder: PathBuf) -> Result<(), Box<dyn Error>> {
    let options = eframe::NativeOptions {
        viewport: egui::ViewportBuilder::default().with_inner_size([560.0, 320.0]),
        ..Default::default()
    };
    let tasks = microtick::EventLoop::builder().tokio();
    microtick_eframe::run_native_with("Downloads", options, tasks, |creation| {
        let manager = Manager::new(folder, server::serve()?)?;
        microtick::spawn(Rc::clone(&manager).load(server::FILES.map(|file| file.name)));
        let closing = Rc::clone(&manager);
        microtick_eframe::confirm_close(async move || closing.prepare_to_close().await);
        Ok(View::new(&creation.egui_ctx, manager))
    })?;
    Ok(())
}
