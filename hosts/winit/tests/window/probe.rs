//! The probe in a winit window.

use std::cell::RefCell;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use microtick_host_support::window::foreign_dialog;
use microtick_host_support::window::probe::{self, Probe};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{ElementState, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

const SIDE: NonZeroU32 = NonZeroU32::new(200).unwrap();

type Surface = softbuffer::Surface<Arc<Window>, Arc<Window>>;

pub(crate) fn run(scenario: &str) {
    let app = App {
        probe: Probe::new(scenario, foreign_dialog),
        surface: Rc::default(),
    };
    let event_loop = EventLoop::with_user_event().build().unwrap();
    microtick_winit::run_app_with(event_loop, probe::builder(), app).unwrap();
    probe::finish();
}

struct App {
    probe: Rc<Probe>,
    surface: Rc<RefCell<Option<Surface>>>,
}

impl ApplicationHandler for App {
    fn resumed(&mut self, _: &ActiveEventLoop) {
        let (slot, probe) = (Rc::clone(&self.surface), Rc::clone(&self.probe));
        // So every test also shows that a task can create a window after an await.
        microtick::spawn(async move {
            microtick::time::sleep(Duration::from_millis(1)).await;
            let attributes = Window::default_attributes()
                .with_title(probe::TITLE)
                .with_inner_size(PhysicalSize::new(SIDE.get(), SIDE.get()));
            let window = microtick_winit::create_window(attributes).unwrap();
            if let Some(confirm) = probe.confirmation() {
                microtick_winit::confirm_close(&window, confirm);
            }
            let context = softbuffer::Context::new(Arc::clone(&window)).unwrap();
            let mut surface = Surface::new(&context, window).unwrap();
            surface.resize(SIDE, SIDE).unwrap();
            slot.replace(Some(surface));
        });
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::MouseInput {
                state: ElementState::Released,
                ..
            } => self.probe.clicked(),
            WindowEvent::RedrawRequested => {
                let mut surface = self.surface.borrow_mut();
                let mut buffer = surface.as_mut().unwrap().buffer_mut().unwrap();
                buffer.fill(self.probe.shown());
                buffer.present().unwrap();
                self.probe.painted(self.probe.shown());
            }
            WindowEvent::CloseRequested => event_loop.exit(),
            _ => {}
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.surface.take();
        self.probe.exiting();
    }
}
