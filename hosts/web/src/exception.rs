//! Stopping for good once a panic or a JavaScript exception has gone through the loop.
//!
//! Neither runs destructors, so the task stays half polled and its borrows stay taken.

use std::cell::Cell;

use microtick::host::wasm;
use wasm_bindgen::prelude::*;

use crate::global;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = Reflect, js_name = apply)]
    fn try_call(f: &mut dyn FnMut(), this: &JsValue, arguments: &JsValue) -> Result<(), JsValue>;
}

thread_local! {
    static NO_ARGUMENTS: JsValue = js_sys::Array::new().into();
    static HAS_STOPPED: Cell<bool> = const { Cell::new(false) };
}

/// Calls `enter`, which runs the loop, unless that has stopped. An exception is thrown on.
pub(crate) fn guard(enter: impl FnOnce()) {
    if has_stopped() {
        return;
    }
    let mut enter = Some(enter);
    let mut call = || enter.take().map_or((), |enter| enter());
    if let Err(thrown) = NO_ARGUMENTS.with(|none| try_call(&mut call, &JsValue::UNDEFINED, none)) {
        // With no loop, a handler is only called.
        if wasm::is_running() && !has_stopped() {
            stop();
        }
        wasm_bindgen::throw_val(thrown);
    }
}

pub(crate) fn has_stopped() -> bool {
    HAS_STOPPED.get()
}

#[cold]
fn stop() {
    HAS_STOPPED.set(true);
    let culprit = wasm::running_task();
    let culprit = culprit.as_deref().unwrap_or("a callback");
    global::console_error(&format!(
        "microtick: the event loop has stopped, because {culprit} panicked or let a JavaScript \
         exception through: no task, timer or handler will run again"
    ));
}
