//! All that the loop asks of the browser: at most one microtask, message, timer and frame at a time.

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use microtick::host::{self, wasm};
use microtick::time::Instant;
use wasm_bindgen::prelude::*;
use web_sys::{MessageChannel, MessagePort};

use crate::global::Thenable;
use crate::{Work, exception, global};

pub(crate) struct Browser {
    run: Box<dyn Fn(Work)>,
    /// Its `then` queues a microtask without leaving the JavaScript engine, as `queueMicrotask` must.
    resolved: Thenable,
    on_microtask: JsValue,
    has_microtask: Cell<bool>,
    /// A message is the one task that a browser neither delays nor throttles.
    sender: MessagePort,
    receiver: MessagePort,
    has_message: Cell<bool>,
    on_timer: JsValue,
    /// Its id, and the deadline that it was set for.
    timer: Cell<Option<(JsValue, Instant)>>,
    on_frame: JsValue,
    frame: Cell<Option<JsValue>>,
}

impl Browser {
    pub(crate) fn new(run: Box<dyn Fn(Work)>) -> Rc<Self> {
        Rc::new_cyclic(|this| {
            let channel = MessageChannel::new().expect("a page or worker can make a channel");
            let receiver = channel.port2();
            receiver.set_onmessage(Some(callback(this, Self::on_message).unchecked_ref()));
            Self {
                run,
                resolved: js_sys::Promise::resolve(&JsValue::UNDEFINED).unchecked_into(),
                on_microtask: callback(this, Self::on_microtask),
                has_microtask: Cell::new(false),
                sender: channel.port1(),
                receiver,
                has_message: Cell::new(false),
                on_timer: callback(this, Self::on_timer),
                timer: Cell::new(None),
                on_frame: callback(this, Self::on_frame),
                frame: Cell::new(None),
            }
        })
    }

    pub(crate) fn request_frame(&self) {
        let id = self.frame.take();
        (self.frame).set(id.or_else(|| Some(global::request_animation_frame(&self.on_frame))));
    }

    fn on_microtask(&self, _: JsValue) {
        self.has_microtask.set(false);
        (self.run)(Work::MICROTASKS);
    }

    fn on_message(&self, _: JsValue) {
        self.has_message.set(false);
        (self.run)(Work::TURNS);
    }

    /// Goes by way of a message, because a timer that a chain of timers sets is held for 4 ms.
    fn on_timer(&self, _: JsValue) {
        self.timer.take();
        wasm::Browser::request_pump(self);
    }

    fn on_frame(&self, timestamp: JsValue) {
        self.frame.take();
        let now = Instant::now();
        let age = match timestamp.as_f64() {
            Some(at) if !wasm::is_virtual() => (global::performance_now() - at) / 1000.0,
            _ => 0.0,
        };
        let at = now - Duration::try_from_secs_f64(age).unwrap_or_default();
        exception::guard(|| host::frame(at));
    }
}

impl wasm::Browser for Browser {
    fn request_checkpoint(&self) {
        if !self.has_microtask.replace(true) {
            self.resolved.then(&self.on_microtask, &JsValue::UNDEFINED);
        }
    }

    fn request_pump(&self) {
        if !self.has_message.replace(true) {
            (self.sender.post_message(&JsValue::UNDEFINED)).expect("`undefined` can be sent");
        }
    }

    /// If the timer comes too soon, the pump finds nothing due, and sets another.
    fn set_alarm(&self, deadline: Option<Instant>) {
        match self.timer.take() {
            Some((id, set_for)) if Some(set_for) == deadline => {
                return self.timer.set(Some((id, set_for)));
            }
            Some((id, _)) => global::clear_timeout(id),
            None => {}
        }
        self.timer.set(deadline.map(|deadline| {
            // A browser cuts a fraction off, and wraps what does not fit.
            let milliseconds = (deadline - Instant::now()).as_nanos().div_ceil(1_000_000);
            let milliseconds = i32::try_from(milliseconds).unwrap_or(i32::MAX);
            (global::set_timeout(&self.on_timer, milliseconds), deadline)
        }));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        wasm::Browser::set_alarm(self, None);
        if let Some(id) = self.frame.take() {
            global::cancel_animation_frame(id);
        }
        self.receiver.set_onmessage(None);
        self.receiver.close();
    }
}

/// A function that JavaScript owns, since a microtask cannot be cancelled and may outlive the loop.
fn callback(browser: &Weak<Browser>, method: fn(&Browser, JsValue)) -> JsValue {
    let browser = browser.clone();
    let call = move |argument| {
        if let Some(browser) = browser.upgrade() {
            method(&browser, argument);
        }
    };
    Closure::<dyn Fn(JsValue)>::new(call).into_js_value()
}
