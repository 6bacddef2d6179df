//! Signals that arrive after a short delay, by the browser's timers.

use std::io;
use std::rc::Rc;

use wasm_bindgen::prelude::*;
use web_time::Instant;

use crate::handler::Signal;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &JsValue, milliseconds: f64);
}

pub(crate) struct Alarm(Rc<dyn Fn(Signal)>);

impl Alarm {
    pub(crate) fn start(send: impl Fn(Signal) + 'static) -> io::Result<Self> {
        Ok(Self(Rc::new(send)))
    }

    pub(crate) fn set(&self, at: Instant, signal: Signal) {
        let (send, delay) = (
            Rc::clone(&self.0),
            at.saturating_duration_since(Instant::now()),
        );
        let ring = Closure::once_into_js(move || send(signal));
        set_timeout(&ring, (delay.as_secs_f64() * 1000.0).ceil());
    }
}
