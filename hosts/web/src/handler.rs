//! DOM events as macrotasks.

use std::fmt;
use std::panic::Location;

use microtick::host::wasm;
use wasm_bindgen::convert::FromWasmAbi;
use wasm_bindgen::prelude::*;
use web_sys::EventTarget;

use crate::exception;

/// Wraps an event handler, so that each call is a macrotask with a checkpoint after it.
///
/// An event that a task or another handler dispatches only calls `f`, as `dispatchEvent` does. So
/// `f` can be called again before it has returned, and is an `Fn`: keep state in a `Cell`.
///
/// Use it where the browser takes a function, as for `onmessage`. [`listen`] is the short way to
/// `addEventListener`.
#[track_caller]
pub fn handler<E: FromWasmAbi + 'static>(f: impl Fn(E) + 'static) -> Closure<dyn Fn(E)> {
    let location = Location::caller();
    Closure::new(move |event| exception::guard(|| wasm::dispatch_at(location, || f(event))))
}

/// Adds `f` to `target` as a [`handler`] of the events named `name`, until the result is dropped.
///
/// `E` is the event's type, such as `web_sys::MouseEvent`. It is not checked.
#[track_caller]
pub fn listen<E: FromWasmAbi + 'static>(
    target: &EventTarget,
    name: &str,
    f: impl Fn(E) + 'static,
) -> Listener {
    let closure: Box<dyn AsRef<JsValue>> = Box::new(handler(f));
    (target.add_event_listener_with_callback(name, (*closure).as_ref().unchecked_ref()))
        .expect("an event target takes any function");
    Listener {
        target: target.clone(),
        name: name.to_owned(),
        closure,
    }
}

/// A listener from [`listen`]. Dropping it removes it.
#[must_use = "dropping a listener removes it: keep it, or call `forget`"]
pub struct Listener {
    target: EventTarget,
    name: String,
    closure: Box<dyn AsRef<JsValue>>,
}

impl Listener {
    /// Leaves the listener in place for the life of the page.
    pub fn forget(self) {
        std::mem::forget(self);
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let function = (*self.closure).as_ref().unchecked_ref();
        (self
            .target
            .remove_event_listener_with_callback(&self.name, function))
        .expect("an event target takes any function");
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
