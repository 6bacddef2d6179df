//! What a page's and a worker's global scope have in common.

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// A promise. js-sys's takes only closures that Rust owns.
    pub(crate) type Thenable;

    #[wasm_bindgen(method)]
    pub(crate) fn then(this: &Thenable, on_resolved: &JsValue, on_rejected: &JsValue);

    #[wasm_bindgen(js_name = setTimeout)]
    pub(crate) fn set_timeout(callback: &JsValue, milliseconds: i32) -> JsValue;

    #[wasm_bindgen(js_name = clearTimeout)]
    pub(crate) fn clear_timeout(id: JsValue);

    #[wasm_bindgen(js_name = setInterval)]
    pub(crate) fn set_interval(callback: &JsValue, milliseconds: i32) -> JsValue;

    #[wasm_bindgen(js_name = clearInterval)]
    pub(crate) fn clear_interval(id: JsValue);

    #[wasm_bindgen(js_name = requestAnimationFrame)]
    pub(crate) fn request_animation_frame(callback: &JsValue) -> JsValue;

    #[wasm_bindgen(js_name = cancelAnimationFrame)]
    pub(crate) fn cancel_animation_frame(id: JsValue);

    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    pub(crate) fn performance_now() -> f64;

    #[wasm_bindgen(js_namespace = console, js_name = error)]
    pub(crate) fn console_error(text: &str);
}

pub(crate) fn has_animation_frames() -> bool {
    js_sys::Reflect::has(&js_sys::global(), &"requestAnimationFrame".into()) == Ok(true)
}
