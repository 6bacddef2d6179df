//! The probe in a GTK window.

use std::rc::Rc;

use gtk4::prelude::*;
use gtk4::{Button, DrawingArea, Window};
use microtick_gtk::handler;
use microtick_host_support::window::probe::{self, Probe};

pub(crate) fn run(scenario: &str) {
    gtk4::init().unwrap();
    let area = DrawingArea::builder()
        .content_width(200)
        .content_height(200)
        .build();
    let builder = probe::builder().on_render({
        let area = area.clone();
        move |_| area.queue_draw()
    });
    let tasks = microtick_gtk::attach_with(builder).unwrap();

    let probe = Probe::new(scenario, dialog);
    area.set_draw_func({
        let probe = Rc::clone(&probe);
        move |_, _, _, _| probe.painted(probe.shown())
    });
    let button = Button::builder().child(&area).build();
    let clicked = Rc::clone(&probe);
    button.connect_clicked(handler!(|_| clicked.clicked()));
    microtick_gtk::drive_frames(&area);
    let window = Window::builder().title(probe::TITLE).child(&button).build();
    if let Some(confirm) = probe.confirmation() {
        microtick_gtk::confirm_close(&window, confirm);
    }
    window.connect_unrealize(handler!(|_| probe.exiting()));
    show_until_closed(&window);
    drop(tasks);
    // Nothing that the adapter left in the context may touch the dropped loop.
    while glib::MainContext::default().iteration(false) {}
    probe::finish();
}

fn dialog() {
    show_until_closed(
        &Window::builder()
            .title(probe::DIALOG_TITLE)
            .modal(true)
            .build(),
    );
}

pub(crate) fn show_until_closed(window: &Window) {
    let main_loop = glib::MainLoop::new(None, false);
    window.connect_close_request({
        let main_loop = main_loop.clone();
        move |_| {
            main_loop.quit();
            glib::Propagation::Proceed
        }
    });
    window.present();
    main_loop.run();
}
