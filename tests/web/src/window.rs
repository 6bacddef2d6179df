//! The winit adapter.

use microtick::time::sleep;
use microtick::{channel, next_frame, queue_microtask, spawn, yield_now};
use microtick_winit::{create_window, run_app, with_event_loop};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use winit::application::ApplicationHandler;
use winit::dpi::LogicalSize;
use winit::event::WindowEvent;
use winit::event_loop::ActiveEventLoop;
use winit::platform::web::WindowAttributesExtWebSys;
use winit::window::{Window, WindowId};

use crate::{LogOnDrop, log, ms};

#[derive(Default)]
struct App {
    released: Option<channel::OneshotSender<()>>,
    logs_redraw: bool,
}

impl ApplicationHandler for App {
    fn resumed(&mut self, _: &ActiveEventLoop) {
        let (sender, released) = channel::oneshot();
        self.released = Some(sender);
        spawn(async {
            sleep(ms(1)).await;
            next_frame().await;
            log("frame with no window");
            let attributes = Window::default_attributes().with_inner_size(LogicalSize::new(99, 99));
            let _window = create_window(attributes.with_append(true)).unwrap();
            log("window");
            spawn(flood());
            released.await.unwrap();
            next_frame().await;
            log("frame");
            sleep(ms(1)).await;
            with_event_loop(ActiveEventLoop::exit);
            std::future::pending::<()>().await;
        });
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::MouseInput { state, .. } if state.is_pressed() => {
                log("pressed");
                queue_microtask(|| log("microtask"));
            }
            WindowEvent::MouseInput { .. } => {
                log("released");
                self.released.take().unwrap().send(()).unwrap();
                self.logs_redraw = true;
            }
            WindowEvent::RedrawRequested if std::mem::take(&mut self.logs_redraw) => log("redraw"),
            _ => {}
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        log("exiting");
    }
}

/// winit delivers each wake in a microtask of the browser's, which must not swallow the yield.
async fn flood() {
    let _guard = LogOnDrop("tasks dropped");
    loop {
        let resolved = js_sys::Promise::resolve(&JsValue::NULL);
        JsFuture::from(resolved).await.unwrap();
        yield_now().await;
    }
}

#[wasm_bindgen]
pub fn winit_app() {
    run_app(App::default()).unwrap();
    log("returned");
}
