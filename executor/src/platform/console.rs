//! Where trouble is printed in a browser, which has no standard error: the console.

use std::fmt::Display;
use std::panic;
use std::sync::Once;

use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console, js_name = error)]
    fn console_error(text: &str);
}

pub(crate) fn print_error(error: impl Display) {
    console_error(&format!("microtick: {error}"));
}

/// Prints each panic, with the name that `culprit` gives. Nothing unwinds here, so only a hook can.
pub(crate) fn show_panics(culprit: fn() -> Option<String>) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let culprit = culprit();
            let culprit = culprit.as_deref().unwrap_or("the program");
            print_error(format_args!("{culprit} {panic}"));
            earlier(panic);
        }));
    });
}
