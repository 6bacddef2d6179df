//! The same workloads on microtick, and on wasm-bindgen-futures with gloo-timers. `run.js` times them.

#![cfg(target_family = "wasm")]

mod workloads;

use std::time::Duration;

use microtick::{EventLoop, OnStarvation};
use wasm_bindgen::prelude::*;

trait Runtime: 'static {
    fn spawn(future: impl Future<Output = ()> + 'static);

    fn sleep(milliseconds: u32) -> impl Future<Output = ()> + Unpin;
}

struct Microtick;

impl Runtime for Microtick {
    fn spawn(future: impl Future<Output = ()> + 'static) {
        microtick::spawn(future);
    }

    fn sleep(milliseconds: u32) -> impl Future<Output = ()> + Unpin {
        microtick::time::sleep(Duration::from_millis(milliseconds.into()))
    }
}

struct Peers;

impl Runtime for Peers {
    fn spawn(future: impl Future<Output = ()> + 'static) {
        wasm_bindgen_futures::spawn_local(future);
    }

    fn sleep(milliseconds: u32) -> impl Future<Output = ()> + Unpin {
        gloo_timers::future::TimeoutFuture::new(milliseconds)
    }
}

#[wasm_bindgen(start)]
fn attach() {
    // On a busy machine a workload's one checkpoint can last over a second.
    let limit = Duration::from_secs(3600);
    microtick_web::attach_with(EventLoop::builder().starvation(limit, OnStarvation::Report));
}

/// Starts `count` operations of `workload`, and calls `done` after the last.
#[wasm_bindgen]
pub fn start(workload: String, on_microtick: bool, count: u32, done: js_sys::Function) {
    fn start_on<R: Runtime>(workload: String, count: u32, done: js_sys::Function) {
        R::spawn(async move {
            workloads::run::<R>(&workload, count).await;
            done.call0(&JsValue::UNDEFINED).unwrap();
        });
    }
    match on_microtick {
        true => start_on::<Microtick>(workload, count, done),
        false => start_on::<Peers>(workload, count, done),
    }
}
