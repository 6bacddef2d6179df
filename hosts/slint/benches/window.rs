//! Measures the adapter in a real window, beside a tokio thread and `invoke_from_event_loop`.

#[path = "../tests/window/probe.rs"]
mod probe;

use microtick_host_support::window::{self, measure};
use slint::ComponentHandle;

fn main() {
    match window::scenario().as_deref() {
        None => measure::report("Slint"),
        Some(measure::TOKIO) => {
            let window = probe::window("tokio");
            measure::read_on_tokio(|arrival| {
                slint::invoke_from_event_loop(|| arrival.record()).unwrap();
            });
            window.run().unwrap();
        }
        Some(scenario) => probe::run(scenario),
    }
}
