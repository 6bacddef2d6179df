//! When to pump.
//!
//! winit delivers user events until none is left, before any input or redraw. A pump in answer to
//! the wake would wake again at once, and starve both. So the pump waits for `about_to_wait`.
//!
//! During an animation that comes once a frame, because the thread spends the rest of it in the
//! paint, waiting for vertical sync. So busy tasks may put a paint off for half a refresh.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use eframe::UserEvent;
use eframe::egui::ViewportId;
use microtick::host;
use winit::event_loop::{ActiveEventLoop, EventLoopProxy};

/// How long a pump may keep input waiting: half a frame at 240 Hz.
const BUDGET: Duration = Duration::from_millis(2);

/// Tasks that have not woken for this long wait for something slow, and hold up no paint.
const QUIET: Duration = Duration::from_millis(1);

/// The refresh rate, unless a monitor states a higher one.
const DEFAULT_MILLIHERTZ: u32 = 60_000;

/// eframe's user event has no room for ours, so a wake is a repaint after a pass that never comes.
const WAKE_PASS: u64 = u64::MAX;

pub(super) fn is_wake(event: &UserEvent) -> bool {
    matches!(
        event,
        UserEvent::RequestRepaint {
            cumulative_pass_nr: WAKE_PASS,
            ..
        }
    )
}

pub(super) struct Pumps {
    wakes: mpsc::Receiver<()>,
    has_pumped_since_paint: bool,
    last_paint_ended: Instant,
    half_a_refresh: Duration,
}

impl Pumps {
    /// Also gives the function that asks for a pump.
    pub(super) fn new(proxy: EventLoopProxy<UserEvent>) -> (Self, impl Fn() + Send + Sync + use<>) {
        let (sender, wakes) = mpsc::channel();
        // Sending fails only once the app has exited, when nothing is left to do.
        let wake = move || {
            _ = sender.send(());
            _ = proxy.send_event(UserEvent::RequestRepaint {
                viewport_id: ViewportId::ROOT,
                when: Instant::now(),
                cumulative_pass_nr: WAKE_PASS,
            });
        };
        let pumps = Self {
            wakes,
            has_pumped_since_paint: false,
            last_paint_ended: Instant::now(),
            half_a_refresh: Duration::ZERO,
        };
        (pumps, wake)
    }

    pub(super) fn measure_monitors(&mut self, winit: &ActiveEventLoop) {
        let millihertz = (winit.available_monitors())
            .filter_map(|monitor| monitor.refresh_rate_millihertz())
            .fold(DEFAULT_MILLIHERTZ, u32::max);
        self.half_a_refresh = Duration::from_secs(500) / millihertz;
    }

    pub(super) fn pump_if_woken(&mut self) {
        if self.wakes.try_recv().is_ok() {
            self.pump(BUDGET);
        }
    }

    pub(super) fn before_paint(&mut self) {
        // Windows sends paints but no `about_to_wait` while the user moves or resizes a window.
        self.pump_if_woken();
        let deadline = self.last_paint_ended + self.half_a_refresh;
        while self.has_pumped_since_paint
            && let Some(left) = deadline.checked_duration_since(Instant::now())
            && self.wakes.recv_timeout(left.min(QUIET)).is_ok()
        {
            self.pump(deadline.saturating_duration_since(Instant::now()));
        }
    }

    pub(super) fn after_paint(&mut self) {
        self.has_pumped_since_paint = false;
        self.last_paint_ended = Instant::now();
    }

    fn pump(&mut self, budget: Duration) {
        self.has_pumped_since_paint = true;
        host::pump(budget);
    }
}
