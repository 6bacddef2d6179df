//! When to run a frame.
//!
//! X11 and Windows answer `request_redraw` at once, so a request first waits for the next refresh.
//! Where the platform or the renderer paces redraws too, that moment has passed already.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use web_time::Instant;
use winit::window::{Window, WindowId};

use crate::alarm::Alarm;
use crate::handler::Signal;

/// The refresh rate when no monitor states one.
const DEFAULT_MILLIHERTZ: u32 = 60_000;

/// Virtual displays state rates down to zero, which say nothing of how often they are looked at.
const LOWEST_CREDIBLE_MILLIHERTZ: u32 = 20_000;

/// `Idle` → `request` → `AwaitingRefresh` → `due` → `AwaitingRedraw` → `run` → `Idle`.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    AwaitingRefresh,
    AwaitingRedraw,
}

pub(crate) struct Frames {
    state: Cell<State>,
    windows: RefCell<Vec<Weak<Window>>>,
    next_refresh: Cell<Instant>,
    /// Cached, because asking a monitor for its rate is slow.
    period: Cell<Option<Duration>>,
    alarm: Rc<Alarm>,
}

impl Frames {
    pub(crate) fn new(alarm: Rc<Alarm>) -> Self {
        Self {
            state: Cell::new(State::Idle),
            windows: RefCell::default(),
            next_refresh: Cell::new(Instant::now()),
            period: Cell::new(None),
            alarm,
        }
    }

    pub(crate) fn add(&self, window: &Arc<Window>) {
        if !self.follows(window.id()) {
            self.windows.borrow_mut().push(Arc::downgrade(window));
        }
        self.monitors_changed();
        if self.state.get() == State::AwaitingRedraw {
            window.request_redraw();
        }
    }

    pub(crate) fn monitors_changed(&self) {
        self.period.set(None);
    }

    pub(crate) fn request(&self) {
        if self.state.get() == State::Idle {
            // A browser paces redraws itself, and states no rate.
            if cfg!(target_family = "wasm") && !self.live_windows().is_empty() {
                return self.due();
            }
            self.state.set(State::AwaitingRefresh);
            // Counting from the last refresh, not from the last frame, keeps delays from adding up.
            let refresh = self.next_refresh.get().max(Instant::now());
            self.next_refresh.set(refresh + self.period());
            self.alarm.set(refresh, Signal::FrameDue);
        }
    }

    pub(crate) fn due(&self) {
        self.state.set(State::AwaitingRedraw);
        self.live_windows()
            .iter()
            .for_each(|window| window.request_redraw());
    }

    pub(crate) fn before_redraw(&self, window: WindowId) {
        if self.state.get() == State::AwaitingRedraw && self.follows(window) {
            self.run();
        }
    }

    /// With no window left the awaited redraw will never come, nor on Windows for an invisible one.
    pub(crate) fn run_if_nothing_shows(&self) {
        let is_hidden = |window: &Arc<Window>| window.is_visible() == Some(false);
        if self.state.get() == State::AwaitingRedraw && self.live_windows().iter().all(is_hidden) {
            self.run();
        }
    }

    pub(crate) fn hide_windows(&self) {
        for window in self.live_windows() {
            window.set_visible(false);
        }
    }

    fn run(&self) {
        self.state.set(State::Idle);
        microtick::host::frame(microtick::time::Instant::now());
    }

    fn follows(&self, id: WindowId) -> bool {
        self.live_windows().iter().any(|window| window.id() == id)
    }

    fn live_windows(&self) -> Vec<Arc<Window>> {
        let mut windows = self.windows.borrow_mut();
        windows.retain(|window| window.strong_count() > 0);
        windows.iter().filter_map(Weak::upgrade).collect()
    }

    fn period(&self) -> Duration {
        let period = self.period.get().unwrap_or_else(|| {
            let millihertz = (self.live_windows().iter())
                .filter_map(|window| window.current_monitor()?.refresh_rate_millihertz())
                .filter(|&rate| rate >= LOWEST_CREDIBLE_MILLIHERTZ)
                .max();
            Duration::from_secs(1000) / millihertz.unwrap_or(DEFAULT_MILLIHERTZ)
        });
        self.period.set(Some(period));
        period
    }
}
