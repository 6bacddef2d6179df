//! Panics, exceptions and misuse.

use microtick::time::{set_interval, set_timeout, sleep};
use microtick::{EventLoop, spawn_named};
use microtick_web::{attach, attach_with, listen};
use wasm_bindgen::prelude::*;

use crate::{button, log, ms};

/// Starts things that must not run after a failure.
fn attach_with_bystanders() {
    attach();
    set_interval(ms(50), |_| log("timer"));
    listen(&button(), "click", |_: JsValue| log("handler")).forget();
}

#[wasm_bindgen]
pub fn panic_in_a_task() {
    attach_with_bystanders();
    spawn_named("save", async {
        sleep(ms(0)).await;
        panic!("the disk is full");
    });
}

#[wasm_bindgen]
pub fn throw_in_a_task() {
    attach_with_bystanders();
    spawn_named("parse", async { wasm_bindgen::throw_str("bad input") });
}

#[wasm_bindgen]
pub fn panic_in_a_handler() {
    attach_with_bystanders();
    listen(&button(), "mousedown", |_: JsValue| panic!("wrong button")).forget();
}

#[wasm_bindgen]
pub fn misuse(how: &str) {
    match how {
        "spawn" => drop(microtick::spawn(async {})),
        "set_timeout" => _ = set_timeout(ms(1), || {}),
        "block_on" => microtick::block_on(async {}),
        "run" => EventLoop::new().unwrap().run(),
        "stuck" => {
            let event_loop = EventLoop::builder().virtual_time().build().unwrap();
            event_loop.block_on(std::future::pending())
        }
        "attach_with" => {
            attach();
            attach_with(EventLoop::builder());
        }
        _ => unreachable!("{how}"),
    }
}
