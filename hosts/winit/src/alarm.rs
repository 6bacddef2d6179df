//! Signals that arrive after a short delay.
//!
//! A microtick timer would wait its turn behind a flood of macrotasks. `ControlFlow::WaitUntil`
//! belongs to the app, and has no effect while Windows resizes a window. So a thread sleeps.

use std::io;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use crate::handler::Signal;

pub(crate) struct Alarm {
    orders: Option<mpsc::Sender<(Instant, Signal)>>,
    thread: Option<JoinHandle<()>>,
}

impl Alarm {
    pub(crate) fn start(send: impl Fn(Signal) + Send + 'static) -> io::Result<Self> {
        let (orders, queue) = mpsc::channel::<(Instant, Signal)>();
        let thread = thread::Builder::new()
            .name("microtick-alarm".into())
            .spawn(move || {
                for (at, signal) in queue {
                    // Unlike a timed wait, `sleep` has a fine resolution on Windows too.
                    thread::sleep(at.saturating_duration_since(Instant::now()));
                    send(signal);
                }
            })?;
        Ok(Self {
            orders: Some(orders),
            thread: Some(thread),
        })
    }

    /// Alarms ring in the order they were set, so none may be much more than a frame away.
    pub(crate) fn set(&self, at: Instant, signal: Signal) {
        if let Some(orders) = &self.orders {
            _ = orders.send((at, signal));
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.orders = None;
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}
