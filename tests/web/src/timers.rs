//! Timers, on the browser's coarse ones.

use std::time::Duration;

use microtick::time::{Instant, set_timeout, sleep, timeout};
use microtick::{EventLoop, idle, next_frame, spawn};
use wasm_bindgen::prelude::*;

use crate::{check, log, ms, performance_now};

#[wasm_bindgen]
pub fn never_early() -> js_sys::Promise {
    /// `performance.now()` is a float, and the loop's clock counts whole nanoseconds.
    const ROUNDING_MS: f64 = 2e-6;
    async fn wait(delay: Duration) {
        let (start, js_start) = (Instant::now(), performance_now());
        sleep(delay).await;
        let js_elapsed = performance_now() - js_start + ROUNDING_MS;
        assert!(start.elapsed() >= delay && js_elapsed >= delay.as_secs_f64() * 1000.0);
    }
    check(async {
        let delays = || (0..150).map(|step| Duration::from_micros(step * 37));
        for delay in delays() {
            wait(delay).await;
        }
        for task in Vec::from_iter(delays().map(|delay| spawn(wait(delay)))) {
            task.await.unwrap();
        }
    })
}

#[wasm_bindgen]
pub fn log_after(milliseconds: f64) {
    microtick_web::attach();
    set_timeout(Duration::from_secs_f64(milliseconds / 1000.0), || {
        log("fired")
    });
}

#[wasm_bindgen]
pub fn sleep_in_a_chain(times: u32) -> js_sys::Promise {
    check(async move {
        for _ in 0..times {
            sleep(ms(1)).await;
        }
    })
}

/// Uses all that asks something of the browser, and leaves only tasks that nothing will wake.
#[wasm_bindgen]
pub fn work_and_fall_idle() -> js_sys::Promise {
    check(async {
        spawn(std::future::pending::<()>());
        spawn(sleep(Duration::MAX));
        timeout(ms(60_000), sleep(ms(5))).await.unwrap();
        next_frame().await;
        idle().await;
        idle().await;
        let id = set_timeout(ms(60_000), || {});
        let (cancelled, done) = microtick::channel::oneshot();
        crate::from_outside(move || {
            id.cancel();
            cancelled.send(()).unwrap();
        });
        done.await.unwrap();
    })
}

#[wasm_bindgen]
pub fn hours_slept_virtually() -> u32 {
    let event_loop = EventLoop::builder().virtual_time().build().unwrap();
    let start = Instant::now();
    spawn(sleep(Duration::from_secs(3 * 3600)));
    event_loop.run();
    (start.elapsed().as_secs() / 3600) as u32
}
