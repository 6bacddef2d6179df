//! Measures the adapter in a real window, beside a tokio thread and `MainContext::invoke`.

#[path = "../tests/window/probe.rs"]
mod probe;

use microtick_host_support::window::{self, measure};

fn main() {
    match window::scenario().as_deref() {
        None => measure::report("GTK"),
        Some(measure::TOKIO) => {
            gtk4::init().unwrap();
            let context = glib::MainContext::default();
            measure::read_on_tokio(move |arrival| context.invoke(|| arrival.record()));
            probe::show_until_closed(&gtk4::Window::new());
        }
        Some(scenario) => probe::run(scenario),
    }
}
