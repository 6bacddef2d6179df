//! The programs that `web.test.js` runs in Chromium. Each export notes what happens with `log`, or
//! asserts it.

#![cfg(target_family = "wasm")]
#![allow(unreachable_pub, reason = "JavaScript reaches the exports")]

mod absent;
mod corpus;
mod failures;
mod input;
#[path = "../../tests/corpus/interpreter.rs"]
mod interpreter;
mod javascript;
mod life;
mod timers;
#[path = "../../tests/life/ways.rs"]
mod ways;
mod window;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/web.md")]
mod manual {}

use std::time::Duration;

use microtick::Promise;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// Adds to the list that the test compares.
    fn log(entry: &str);

    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn performance_now() -> f64;

    #[wasm_bindgen(js_name = setTimeout)]
    fn js_set_timeout(callback: &JsValue, milliseconds: i32);
}

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Runs `future` as a task of the attached loop.
fn run<T: Into<JsValue> + Clone + 'static>(
    future: impl Future<Output = T> + 'static,
) -> js_sys::Promise {
    microtick_web::attach();
    microtick_web::to_js(&Promise::<T, JsValue>::spawn(async { Ok(future.await) }))
}

/// As [`run`], for a program with no result.
fn check(future: impl Future<Output = ()> + 'static) -> js_sys::Promise {
    run(async {
        future.await;
        "passed"
    })
}

/// Calls `f` from a task of the browser's in which the loop has no part.
fn from_outside(f: impl FnOnce() + 'static) {
    js_set_timeout(&Closure::once_into_js(f), 5);
}

fn button() -> web_sys::HtmlElement {
    let document = web_sys::window().unwrap().document().unwrap();
    let button = document.query_selector("button").unwrap();
    button.unwrap().unchecked_into()
}

struct LogOnDrop(&'static str);

impl Drop for LogOnDrop {
    fn drop(&mut self) {
        log(self.0);
    }
}
