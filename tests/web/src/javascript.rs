//! Promises, `fetch` and wasm-bindgen-futures.

use std::time::Duration;

use microtick::time::{set_timeout, sleep, timeout};
use microtick::{Promise, channel, set_immediate, spawn, yield_now};
use microtick_web::{attach, from_js, to_js};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{AbortController, RequestInit, Response};

use crate::{check, log, ms, run};

#[wasm_bindgen]
extern "C" {
    fn fetch(url: &str, init: &RequestInit) -> js_sys::Promise;
}

struct AbortOnDrop(AbortController);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn get(url: &str) -> Result<JsValue, JsValue> {
    let (controller, init) = (AbortOnDrop(AbortController::new()?), RequestInit::new());
    init.set_signal(Some(&controller.0.signal()));
    let response: Response = JsFuture::from(fetch(url, &init)).await?.unchecked_into();
    from_js(&response.text()?).await
}

#[wasm_bindgen]
pub fn fetch_text(url: String) -> js_sys::Promise {
    run(async move { timeout(ms(60_000), get(&url)).await.unwrap().unwrap() })
}

/// The server never answers the first request, and answers the second once it has the first.
#[wasm_bindgen]
pub fn abort_a_fetch() -> js_sys::Promise {
    check(async {
        let task = spawn(get("/never"));
        get("/once-never-is-asked").await.unwrap();
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
    })
}

#[wasm_bindgen]
pub fn log_when_settled(promise: js_sys::Promise) {
    attach();
    let ours = from_js(&promise);
    spawn(async move {
        JsFuture::from(promise).await.unwrap();
        spawn(async {}).await.unwrap();
        log("JsFuture");
    });
    ours.then(|_| log("from_js"));
}

#[wasm_bindgen]
pub fn round_trip(promise: js_sys::Promise) -> js_sys::Promise {
    attach();
    to_js(&from_js(&promise))
}

#[wasm_bindgen]
pub fn ignore(promise: js_sys::Promise) {
    attach();
    from_js(&promise);
}

#[wasm_bindgen]
pub fn abandoned() -> js_sys::Promise {
    attach();
    let (promise, resolver) = Promise::<u32, u32>::with_resolvers();
    set_timeout(ms(1), || drop(resolver));
    to_js(&promise)
}

/// A macrotask is queued ahead of each conversion, and would run in the same pump.
#[wasm_bindgen]
pub fn conversions_beat_macrotasks() -> js_sys::Promise {
    check(async {
        yield_now().await;
        set_immediate(|| log("immediate"));
        from_js(&js_sys::Promise::resolve(&JsValue::NULL))
            .await
            .unwrap();
        log("awaited");

        yield_now().await;
        set_timeout(Duration::ZERO, || log("timeout"));
        let theirs = to_js(&Promise::<u32, u32>::resolved(1));
        spawn_local(async {
            JsFuture::from(theirs).await.unwrap();
            log("reaction");
        });
        sleep(Duration::ZERO).await;
    })
}

/// A task of each executor awaits the other's, and microtick's timers and channels serve both.
#[wasm_bindgen]
pub fn beside_wasm_bindgen_futures() -> js_sys::Promise {
    attach();
    wasm_bindgen_futures::future_to_promise(async {
        let (sender, mut receiver) = channel::bounded(1);
        let sum = spawn(async move {
            let mut sum = 0;
            while let Some(number) = receiver.recv().await {
                sum += number;
            }
            sum
        });
        for number in 1..=100 {
            sender.send(number).await.unwrap();
            if number % 10 == 0 {
                sleep(ms(1)).await;
            }
        }
        drop(sender);
        Ok(JsValue::from_f64(f64::from(sum.await.unwrap())))
    })
}
