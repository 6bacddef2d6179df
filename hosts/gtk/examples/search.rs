//! A search box in GTK 4, which stays responsive while it counts primes.

use std::cell::Cell;
use std::f64::consts::TAU;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use gtk4::prelude::*;
use gtk4::{
    Application, ApplicationWindow, Button, DrawingArea, Entry, Label, Orientation, ProgressBar,
    ScrolledWindow,
};
use microtick_gtk::handler;
use microtick_host_support::search::{self, Search};

pub(crate) fn main() -> io::Result<glib::ExitCode> {
    let server = search::serve()?;
    let _tasks = microtick_gtk::attach()?;
    let app = Application::builder().build();
    app.connect_activate(handler!(|app| open_window(app, server)));
    Ok(app.run())
}

fn open_window(app: &Application, server: SocketAddr) {
    let entry = Entry::builder()
        .placeholder_text("Chemical element")
        .hexpand(true)
        .build();
    let (spinner, turn) = spinner();
    let count = Button::with_label("Count primes");
    let progress = ProgressBar::builder().show_text(true).hexpand(true).build();
    let status = Label::builder()
        .xalign(0.0)
        .css_classes(vec!["dim-label".to_owned()])
        .build();
    let matches = Label::builder().xalign(0.0).yalign(0.0).build();

    let column = gtk4::Box::builder()
        .orientation(Orientation::Vertical)
        .spacing(12);
    let column = column
        .margin_top(12)
        .margin_bottom(12)
        .margin_start(12)
        .margin_end(12)
        .build();
    column.append(&row(&entry, &spinner));
    column.append(&row(&count, &progress));
    column.append(&status);
    column.append(
        &ScrolledWindow::builder()
            .child(&matches)
            .vexpand(true)
            .build(),
    );
    let window = ApplicationWindow::builder()
        .application(app)
        .child(&column)
        .build();
    window.set_default_size(360, 320);
    status.bind_property("label", &window, "title").build();
    microtick_gtk::drive_frames(&window);

    let search = Search::new(server, move |view| {
        set_if_changed(&status, &view.status);
        set_if_changed(&matches, &view.matches.join("\n"));
        progress.set_fraction(view.progress.into());
        progress.set_text(Some(&format!("{} primes", view.primes)));
        if turn.replace(view.spinner) != view.spinner {
            spinner.queue_draw();
        }
    });
    entry.connect_changed({
        let search = Rc::clone(&search);
        handler!(|entry| search.set_query(&entry.text()))
    });
    count.connect_clicked(handler!(|_| search.count_primes()));
    window.present();
}

fn set_if_changed(label: &Label, text: &str) {
    if label.text() != text {
        label.set_text(text);
    }
}

fn row(left: &impl IsA<gtk4::Widget>, right: &impl IsA<gtk4::Widget>) -> gtk4::Box {
    let row = gtk4::Box::new(Orientation::Horizontal, 12);
    row.append(left);
    row.append(right);
    row
}

/// An arc, and the cell that says how far it has turned.
fn spinner() -> (DrawingArea, Rc<Cell<Option<f32>>>) {
    let area = DrawingArea::builder().content_width(24).build();
    let turn = Rc::new(Cell::new(None));
    let drawn_turn = Rc::clone(&turn);
    area.set_draw_func(move |_, cairo, width, height| {
        if let Some(turn) = drawn_turn.get() {
            let start = f64::from(turn) * TAU;
            cairo.set_source_rgb(0.21, 0.52, 0.89);
            cairo.set_line_width(3.0);
            cairo.arc(
                f64::from(width) / 2.0,
                f64::from(height) / 2.0,
                10.0,
                start,
                start + 0.75 * TAU,
            );
            cairo.stroke().expect("cannot draw the spinner");
        }
    });
    (area, turn)
}
