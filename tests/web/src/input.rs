//! Real clicks, and frames.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use microtick::time::{Instant, set_interval, set_timeout};
use microtick::{Observable, next_frame, queue_microtask, set_immediate, spawn, yield_now};
use microtick_web::{attach, listen};
use wasm_bindgen::prelude::*;
use web_sys::MouseEvent;

use crate::{button, check, log, performance_now, run};

/// The script of `tests/clicks/page.html`.
#[wasm_bindgen]
pub fn two_listeners() {
    attach();
    let value = Observable::new("");
    value.watch(|value| log(&format!("watcher sees {value}")));
    for name in ["a", "b"] {
        let value = value.clone();
        listen(&button(), "click", move |_: MouseEvent| {
            log(&format!("listener {name}"));
            queue_microtask(move || log(&format!("microtask {name}")));
            value.set(name);
            set_timeout(Duration::ZERO, move || log(&format!("timeout {name}")));
        })
        .forget();
    }
}

#[wasm_bindgen]
pub fn click_from_a_task() {
    spawn(async {
        button().click();
        log("dispatch returned");
    });
}

/// A press starts a chain of tasks, whose last changes the button.
#[wasm_bindgen]
pub fn chain_on_press() {
    attach();
    listen(&button(), "mousedown", |_: MouseEvent| {
        log("handler");
        spawn(async {
            for _ in 0..1000 {
                spawn(async {}).await.unwrap();
            }
            button().set_inner_text("Pressed");
            log("chain ended");
        });
    })
    .forget();
}

#[wasm_bindgen]
pub fn listener_that_removes_itself() {
    attach();
    let slot = Rc::new(Cell::new(None));
    let held = slot.clone();
    slot.set(Some(listen(&button(), "click", move |_: MouseEvent| {
        drop(held.take());
        log("clicked");
    })));
}

/// Keeps macrotasks of every kind queued until three clicks have come. Gives the number of turns.
#[wasm_bindgen]
pub fn flood() -> js_sys::Promise {
    fn again() {
        set_immediate(again);
    }
    run(async {
        let clicks = Rc::new(Cell::new(0));
        let counted = clicks.clone();
        let _listener = listen(&button(), "click", move |_: MouseEvent| {
            counted.update(|clicks| clicks + 1);
        });
        again();
        set_interval(Duration::ZERO, |_| {});
        spawn(async {
            // No yield may be mistaken for the browser's microtask that came before it.
            loop {
                let resolved = js_sys::Promise::resolve(&JsValue::NULL);
                wasm_bindgen_futures::JsFuture::from(resolved)
                    .await
                    .unwrap();
                yield_now().await;
            }
        });
        spawn(async {
            for frame in 0.. {
                next_frame().await;
                button().set_inner_text(&format!("Frame {frame}"));
            }
        });
        let mut turns = 0;
        while clicks.get() < 3 {
            yield_now().await;
            turns += 1;
        }
        turns
    })
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = requestAnimationFrame)]
    fn js_request_animation_frame(callback: &JsValue);
}

#[wasm_bindgen]
pub fn frames_have_the_browsers_timestamps() -> js_sys::Promise {
    check(async {
        let mut both = Vec::new();
        for _ in 0..5 {
            let theirs = Rc::new(Cell::new(None));
            let noted = theirs.clone();
            js_request_animation_frame(&Closure::once_into_js(move |at: f64| noted.set(Some(at))));
            let ours = next_frame().await;
            let theirs = theirs.get().expect("both callbacks are in one frame");
            both.push((ours, theirs));
        }
        // Two clocks are read one after the other, so a stall can spoil any one pair.
        let error = |&(ours, theirs): &(Instant, f64)| {
            (ours.elapsed().as_secs_f64() * 1000.0 - (performance_now() - theirs)).abs()
        };
        assert!(both.iter().any(|pair| error(pair) < 0.5), "{both:?}");
        assert!(both.is_sorted_by_key(|&(ours, _)| ours));
    })
}
