//! The wrapper round eframe's `ApplicationHandler`.

use eframe::{EframeWinitApplication, UserEvent};
use winit::application::ApplicationHandler;
use winit::event::{DeviceEvent, DeviceId, StartCause, WindowEvent};
use winit::event_loop::ActiveEventLoop;
use winit::window::WindowId;

use super::pumps::{self, Pumps};

pub(super) struct Handler<'app> {
    eframe: EframeWinitApplication<'app>,
    /// `None` once the app has exited.
    tasks: Option<microtick::EventLoop>,
    pumps: Pumps,
}

impl<'app> Handler<'app> {
    pub(super) fn new(
        eframe: EframeWinitApplication<'app>,
        tasks: microtick::EventLoop,
        pumps: Pumps,
    ) -> Self {
        Self {
            eframe,
            tasks: Some(tasks),
            pumps,
        }
    }
}

#[warn(
    clippy::missing_trait_methods,
    reason = "every method must reach eframe"
)]
impl ApplicationHandler<UserEvent> for Handler<'_> {
    fn new_events(&mut self, winit: &ActiveEventLoop, cause: StartCause) {
        self.eframe.new_events(winit, cause);
    }

    fn resumed(&mut self, winit: &ActiveEventLoop) {
        self.pumps.measure_monitors(winit);
        self.eframe.resumed(winit);
    }

    fn user_event(&mut self, winit: &ActiveEventLoop, event: UserEvent) {
        if !pumps::is_wake(&event) {
            self.eframe.user_event(winit, event);
        }
    }

    fn window_event(&mut self, winit: &ActiveEventLoop, window: WindowId, event: WindowEvent) {
        if event == WindowEvent::RedrawRequested && self.tasks.is_some() {
            self.pumps.before_paint();
            self.eframe.window_event(winit, window, event);
            self.pumps.after_paint();
        } else {
            self.eframe.window_event(winit, window, event);
        }
    }

    fn device_event(&mut self, winit: &ActiveEventLoop, device: DeviceId, event: DeviceEvent) {
        self.eframe.device_event(winit, device, event);
    }

    fn about_to_wait(&mut self, winit: &ActiveEventLoop) {
        if self.tasks.is_some() {
            self.pumps.pump_if_woken();
        }
        self.eframe.about_to_wait(winit);
    }

    fn suspended(&mut self, winit: &ActiveEventLoop) {
        self.eframe.suspended(winit);
    }

    fn exiting(&mut self, winit: &ActiveEventLoop) {
        self.eframe.exiting(winit);
        // Not left to the caller: when macOS quits an app, winit's loop never returns.
        self.tasks = None;
    }

    fn memory_warning(&mut self, winit: &ActiveEventLoop) {
        self.eframe.memory_warning(winit);
    }
}
