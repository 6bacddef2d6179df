//! All that the loop asks of the browser: at most one microtask, message, timer and frame at a time.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use microtick::host::wasm;
use microtick::time::Instant;
use wasm_bindgen::prelude::*;
use web_sys::{MessageChannel, MessagePort};

use crate::global::Thenable;
use crate::{Work, exception, global};

/// Safari closes a page's ports when its network process ends, and tells nobody. So while a message
/// is awaited, it is checked for at this interval.
const MESSAGE_CHECK_MILLISECONDS: i32 = 100;

pub(crate) struct Browser {
    run: Box<dyn Fn(Work)>,
    /// Its `then` queues a microtask without leaving the JavaScript engine, as `queueMicrotask` must.
    resolved: Thenable,
    on_microtask: JsValue,
    has_microtask: Cell<bool>,
    /// A message is the one task that a browser neither delays nor throttles.
    channel: RefCell<Channel>,
    on_message: JsValue,
    has_message: Cell<bool>,
    /// The last check found the message that is still awaited.
    is_message_late: Cell<bool>,
    on_message_check: JsValue,
    /// The id of the interval. One serves a whole run of messages.
    message_check: Cell<Option<JsValue>>,
    on_timer: JsValue,
    /// Its id, and the deadline that it was set for.
    timer: Cell<Option<(JsValue, Instant)>>,
    on_frame: JsValue,
    frame: Cell<Option<JsValue>>,
}

impl Browser {
    pub(crate) fn new(run: Box<dyn Fn(Work)>) -> Rc<Self> {
        Rc::new_cyclic(|this| {
            let on_message = callback(this, Self::on_message);
            Self {
                run,
                resolved: js_sys::Promise::resolve(&JsValue::UNDEFINED).unchecked_into(),
                on_microtask: callback(this, Self::on_microtask),
                has_microtask: Cell::new(false),
                channel: RefCell::new(Channel::new(&on_message)),
                on_message,
                has_message: Cell::new(false),
                is_message_late: Cell::new(false),
                on_message_check: callback(this, Self::on_message_check),
                message_check: Cell::new(None),
                on_timer: callback(this, Self::on_timer),
                timer: Cell::new(None),
                on_frame: callback(this, Self::on_frame),
                frame: Cell::new(None),
            }
        })
    }

    pub(crate) fn request_frame(&self) {
        let request = || global::request_animation_frame(&self.on_frame);
        self.frame
            .set(Some(self.frame.take().unwrap_or_else(request)));
    }

    fn on_microtask(&self, _: JsValue) {
        self.has_microtask.set(false);
        (self.run)(Work::MICROTASKS);
    }

    fn on_message(&self, _: JsValue) {
        self.has_message.set(false);
        self.is_message_late.set(false);
        (self.run)(Work::TURNS);
        if !self.has_message.get() {
            self.stop_message_check();
        }
    }

    /// Stands in for a message that two checks have found missing, so the loop goes on even if the
    /// new channel is closed too.
    fn on_message_check(&self, _: JsValue) {
        if !self.has_message.get() {
            self.stop_message_check();
        } else if self.is_message_late.replace(true) {
            self.channel.replace(Channel::new(&self.on_message));
            self.on_message(JsValue::UNDEFINED);
        }
    }

    fn stop_message_check(&self) {
        if let Some(id) = self.message_check.take() {
            global::clear_interval(id);
        }
    }

    /// Goes by way of a message, because a timer that a chain of timers sets is held for 4 ms.
    fn on_timer(&self, _: JsValue) {
        self.timer.take();
        wasm::Browser::request_pump(self);
    }

    fn on_frame(&self, timestamp: JsValue) {
        self.frame.take();
        let now = Instant::now();
        let age_in_nanos = match timestamp.as_f64() {
            Some(at) if !wasm::is_virtual() => (global::performance_now() - at) * 1e6,
            _ => 0.0,
        };
        let at = now - Duration::from_nanos(age_in_nanos as u64);
        exception::guard(|| wasm::requested_frame(at));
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
            let posted = self
                .channel
                .borrow()
                .sender
                .post_message(&JsValue::UNDEFINED);
            posted.expect("`undefined` can be sent");
            let start = || global::set_interval(&self.on_message_check, MESSAGE_CHECK_MILLISECONDS);
            let id = self.message_check.take().unwrap_or_else(start);
            self.message_check.set(Some(id));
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
            let milliseconds =
                (deadline - Instant::now() + Duration::from_nanos(999_999)).as_millis();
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
        self.stop_message_check();
    }
}

struct Channel {
    sender: MessagePort,
    receiver: MessagePort,
}

impl Channel {
    fn new(on_message: &JsValue) -> Self {
        let channel = MessageChannel::new().expect("a page or worker can make a channel");
        let (sender, receiver) = (channel.port1(), channel.port2());
        receiver.set_onmessage(Some(on_message.unchecked_ref()));
        Self { sender, receiver }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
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
