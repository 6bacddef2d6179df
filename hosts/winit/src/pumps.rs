//! When to pump.
//!
//! winit delivers user events until none is left, before any input or redraw. A pump in answer to
//! the wake would wake again at once, and starve both. So the pump waits for `about_to_wait`, unless
//! the wake ended winit's sleep: then it comes first, in `new_events`.
//!
//! Windows sends no `about_to_wait` while the user moves or resizes a window, but it does deliver
//! user events. There each wake also sets an alarm, which pumps if nothing else has by then.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use microtick::host::{self, Pumped};
use web_time::Instant;

use crate::alarm::Alarm;
use crate::handler::Signal;

/// How long a pump may keep input and redraws waiting: half a frame at 240 Hz.
const BUDGET: Duration = Duration::from_millis(2);

/// How long a wake waits for `about_to_wait`. Input and redraws have this time to themselves.
const PATIENCE: Duration = Duration::from_millis(4);

pub(crate) struct Pumps {
    woken: Arc<AtomicBool>,
    has_work_left: bool,
    /// Present on a platform that may withhold `about_to_wait`.
    alarm: Option<Rc<Alarm>>,
    alarm_is_set: bool,
}

impl Pumps {
    pub(crate) fn new(alarm: Option<Rc<Alarm>>) -> Self {
        Self {
            woken: Arc::default(),
            has_work_left: false,
            alarm,
            alarm_is_set: false,
        }
    }

    /// The loop's `wake`. `send` must bring a call of [`Self::wake`].
    pub(crate) fn waker<F: Fn(Signal)>(&self, send: F) -> impl Fn() + use<F> {
        let woken = Arc::clone(&self.woken);
        move || {
            woken.store(true, Ordering::Release);
            send(Signal::Wake);
        }
    }

    pub(crate) fn wake(&mut self) {
        if let Some(alarm) = &self.alarm
            && !self.alarm_is_set
        {
            self.alarm_is_set = true;
            alarm.set(Instant::now() + PATIENCE, Signal::PumpOverdue);
        }
    }

    pub(crate) fn overdue(&mut self) {
        self.alarm_is_set = false;
        self.pump_if_woken();
    }

    /// Under a flood the last pump has only just ended, and it is the turn of input.
    pub(crate) fn after_sleep(&mut self) {
        if !self.has_work_left {
            self.pump_if_woken();
        }
    }

    pub(crate) fn pump_if_woken(&mut self) {
        if self.woken.swap(false, Ordering::Acquire) {
            self.has_work_left = host::pump(BUDGET) == Pumped::More;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::mpsc;

    use super::*;

    /// Acts as Windows' resize loop does: no `about_to_wait`, and input only when no user event waits.
    #[test]
    fn a_resize_loop_runs_timers_under_a_flood_and_still_takes_input() {
        let (proxy, user_events) = mpsc::channel();
        let sender = || {
            let proxy = proxy.clone();
            move |signal| _ = proxy.send(signal)
        };
        let mut pumps = Pumps::new(Some(Rc::new(Alarm::start(sender()).unwrap())));
        let _tasks = microtick::EventLoop::builder()
            .host(pumps.waker(sender()))
            .build()
            .unwrap();

        let timers = Rc::new(Cell::new(0));
        microtick::spawn(async {
            loop {
                microtick::yield_now().await;
            }
        });
        microtick::time::set_interval(Duration::from_millis(1), {
            let timers = Rc::clone(&timers);
            move |_| timers.set(timers.get() + 1)
        });

        let watchdog = Instant::now() + Duration::from_secs(30);
        let mut inputs = 0;
        while timers.get() < 20 || inputs < 20 {
            assert!(
                Instant::now() < watchdog,
                "{} timers and {inputs} inputs",
                timers.get()
            );
            let signal = user_events.try_recv().unwrap_or_else(|_| {
                inputs += 1;
                user_events
                    .recv_timeout(Duration::from_secs(30))
                    .expect("the flood stalled")
            });
            match signal {
                Signal::Wake => pumps.wake(),
                Signal::PumpOverdue => pumps.overdue(),
                Signal::FrameDue => unreachable!("no frame was requested"),
            }
        }
    }
}
