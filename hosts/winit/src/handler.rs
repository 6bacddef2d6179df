//! The wrapper round the app's `ApplicationHandler`.

use std::rc::Rc;

use microtick::host::dispatch;
use scoped_tls::scoped_thread_local;
use winit::application::ApplicationHandler;
use winit::event::{DeviceEvent, DeviceId, StartCause, WindowEvent};
use winit::event_loop::ActiveEventLoop;
use winit::window::WindowId;

use crate::closing::Closing;
use crate::frames::Frames;
use crate::pumps::Pumps;

scoped_thread_local!(pub(crate) static ACTIVE_EVENT_LOOP: ActiveEventLoop);
scoped_thread_local!(pub(crate) static FRAMES: Frames);
scoped_thread_local!(pub(crate) static CLOSING: Closing);

/// The user event of a winit loop that hosts microtick: the app's own `T`, or the adapter's.
///
/// Send a `T` with `proxy.send_event(value.into())`. The app receives the plain `T`.
#[derive(Debug)]
pub struct Event<T = ()>(Message<T>);

#[derive(Debug)]
enum Message<T> {
    App(T),
    Adapter(Signal),
}

#[derive(Debug)]
pub(crate) enum Signal {
    Wake,
    PumpOverdue,
    FrameDue,
    #[cfg(target_family = "wasm")]
    Work(microtick_web::Work),
}

impl<T> Event<T> {
    pub(crate) fn signal(signal: Signal) -> Self {
        Self(Message::Adapter(signal))
    }
}

impl<T> From<T> for Event<T> {
    fn from(event: T) -> Self {
        Self(Message::App(event))
    }
}

pub(crate) struct Hosted<A> {
    app: A,
    /// `None` once the app has exited.
    tasks: Option<microtick::EventLoop>,
    pumps: Pumps,
    frames: Rc<Frames>,
    closing: Rc<Closing>,
}

impl<A> Hosted<A> {
    pub(crate) fn new(
        app: A,
        tasks: microtick::EventLoop,
        pumps: Pumps,
        frames: Rc<Frames>,
    ) -> Self {
        Self {
            app,
            tasks: Some(tasks),
            pumps,
            frames,
            closing: Rc::default(),
        }
    }

    /// Runs `f`, and so any task that it polls, with the event loop and the windows in reach.
    fn lend(&mut self, event_loop: &ActiveEventLoop, f: impl FnOnce(&mut Self)) {
        if self.tasks.is_some() {
            let (frames, closing) = (Rc::clone(&self.frames), Rc::clone(&self.closing));
            ACTIVE_EVENT_LOOP.set(event_loop, || {
                FRAMES.set(&frames, || CLOSING.set(&closing, || f(self)));
            });
        }
    }

    fn macrotask(&mut self, event_loop: &ActiveEventLoop, handler: impl FnOnce(&mut A)) {
        self.lend(event_loop, |this| dispatch(|| handler(&mut this.app)));
    }
}

impl<T: 'static, A: ApplicationHandler<T>> ApplicationHandler<Event<T>> for Hosted<A> {
    fn new_events(&mut self, event_loop: &ActiveEventLoop, cause: StartCause) {
        self.lend(event_loop, |this| this.pumps.after_sleep());
        self.macrotask(event_loop, |app| app.new_events(event_loop, cause));
    }

    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.macrotask(event_loop, |app| app.resumed(event_loop));
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, Event(message): Event<T>) {
        match message {
            Message::App(event) => {
                self.macrotask(event_loop, |app| app.user_event(event_loop, event))
            }
            Message::Adapter(signal) => self.lend(event_loop, |this| match signal {
                Signal::Wake => this.pumps.wake(),
                Signal::PumpOverdue => this.pumps.overdue(),
                Signal::FrameDue => this.frames.due(),
                #[cfg(target_family = "wasm")]
                Signal::Work(work) => work.run(),
            }),
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, window: WindowId, event: WindowEvent) {
        self.lend(event_loop, |this| match event {
            WindowEvent::RedrawRequested => this.frames.before_redraw(window),
            WindowEvent::Moved(_)
            | WindowEvent::ScaleFactorChanged { .. }
            | WindowEvent::Focused(_) => {
                this.frames.monitors_changed();
            }
            _ => {}
        });
        let closing = Rc::clone(&self.closing);
        self.macrotask(event_loop, |app| {
            if event != WindowEvent::CloseRequested || closing.may_close(window) {
                app.window_event(event_loop, window, event);
            }
        });
    }

    fn device_event(&mut self, event_loop: &ActiveEventLoop, device: DeviceId, event: DeviceEvent) {
        self.macrotask(event_loop, |app| {
            app.device_event(event_loop, device, event)
        });
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        self.lend(event_loop, |this| {
            this.pumps.pump_if_woken();
            dispatch(|| this.app.about_to_wait(event_loop));
            this.frames.run_if_nothing_shows();
        });
        while let Some(window) = self.closing.next_confirmed() {
            self.window_event(event_loop, window, WindowEvent::CloseRequested);
        }
    }

    fn suspended(&mut self, event_loop: &ActiveEventLoop) {
        self.macrotask(event_loop, |app| app.suspended(event_loop));
    }

    fn exiting(&mut self, event_loop: &ActiveEventLoop) {
        self.macrotask(event_loop, |app| app.exiting(event_loop));
        // They would stand frozen while keep-alive tasks finish.
        self.frames.hide_windows();
        // Not left to `run_app`'s caller: when macOS quits an app, `run_app` never returns.
        self.lend(event_loop, |this| {
            this.closing.forget_guards();
            this.tasks = None;
        });
    }

    fn memory_warning(&mut self, event_loop: &ActiveEventLoop) {
        self.macrotask(event_loop, |app| app.memory_warning(event_loop));
    }
}
