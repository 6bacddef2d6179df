//! Measures the adapter in a real window, beside a tokio thread and winit's proxy.

#[path = "../tests/window/probe.rs"]
mod probe;

use microtick_host_support::window::{self, measure};
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

fn main() {
    match window::scenario().as_deref() {
        None => measure::report("winit"),
        Some(measure::TOKIO) => {
            let event_loop = EventLoop::with_user_event().build().unwrap();
            let proxy = event_loop.create_proxy();
            measure::read_on_tokio(move |arrival| proxy.send_event(arrival).unwrap());
            event_loop.run_app(&mut Plain(None)).unwrap();
        }
        Some(scenario) => probe::run(scenario),
    }
}

struct Plain(Option<Window>);

impl ApplicationHandler<measure::Arrival> for Plain {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.0 = Some(
            event_loop
                .create_window(Window::default_attributes())
                .unwrap(),
        );
    }

    fn user_event(&mut self, _: &ActiveEventLoop, arrival: measure::Arrival) {
        arrival.record();
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, _: WindowEvent) {}
}
