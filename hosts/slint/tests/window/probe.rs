//! The probe in a Slint window.

use std::rc::Rc;

use microtick_host_support::window::foreign_dialog;
use microtick_host_support::window::probe::{self, Probe};
use microtick_slint::handler;
use slint::CloseRequestResponse;

slint::slint! {
    export component ProbeWindow inherits Window {
        in property <string> name;
        in property <int> frame;
        // The software renderer announces no paint, but only a paint evaluates a background.
        pure callback draw(int) -> color;
        callback clicked <=> area.clicked;

        title: name;
        width: 200px;
        height: 200px;
        Rectangle { background: draw(frame); }
        area := TouchArea {}
    }
}

pub(crate) fn window(title: &str) -> ProbeWindow {
    let window = ProbeWindow::new().unwrap();
    window.set_name(title.into());
    window
}

pub(crate) fn run(scenario: &str) {
    let (window, probe) = (window(probe::TITLE), Probe::new(scenario, foreign_dialog));
    let rendered = window.clone_strong();
    let builder = probe::builder().on_render(move |_| rendered.set_frame(rendered.get_frame() + 1));
    let tasks = microtick_slint::attach_with(builder).unwrap();

    let (drawn, clicked) = (Rc::clone(&probe), Rc::clone(&probe));
    window.on_draw(move |frame| {
        drawn.painted(drawn.shown());
        slint::Color::from_rgb_u8(frame as u8, 0, 0)
    });
    window.on_clicked(handler!(|| clicked.clicked()));
    let closed = Rc::clone(&probe);
    match probe.confirmation() {
        Some(confirm) => microtick_slint::confirm_close(&window, confirm),
        None => window.window().on_close_requested(handler!(|| {
            closed.exiting();
            CloseRequestResponse::HideWindow
        })),
    }
    window.run().unwrap();
    // Slint has no callback for a quit.
    probe.exiting();
    drop(tasks);
    // Nothing that the adapter left in Slint's loop may touch the dropped one.
    let quit = || slint::quit_event_loop().unwrap();
    slint::Timer::single_shot(std::time::Duration::from_millis(20), quit);
    slint::run_event_loop().unwrap();
    probe::finish();
}
