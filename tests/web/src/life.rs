//! Making a loop, giving it work from outside, recording it and dropping it.

use std::pin::Pin;
use std::time::Duration;

use microtick::inspect::{Recorder, mark};
use microtick::time::{set_timeout, sleep};
use microtick::{Emitter, EventLoop, Observer, channel, spawn, spawn_keepalive, spawn_named};
use microtick_web::{Work, hosted};
use wasm_bindgen::prelude::*;

use crate::{LogOnDrop, from_outside, log, ms, run, ways};

type Done = Box<dyn FnOnce() + Send>;
type Way<'a> = &'a dyn Fn(Done) -> Box<dyn FnOnce()>;

/// Each way to make work is tried on a loop that has nothing else to wake it. Gives their number.
#[wasm_bindgen]
pub fn work_from_outside_wakes_the_loop() -> js_sys::Promise {
    let event_loop = hosted(EventLoop::builder(), Work::run).build().unwrap();
    let handle = event_loop.handle();
    std::mem::forget(event_loop);
    let tried = microtick::Promise::<usize, JsValue>::spawn(async move {
        let ways: &[Way<'_>] = &[
            &|done| Box::new(|| drop(spawn(async { done() }))),
            &|done| Box::new(|| microtick::queue_microtask(done)),
            &|done| Box::new(|| microtick::next_tick(done)),
            &|done| Box::new(|| _ = microtick::set_immediate(done)),
            &|done| Box::new(|| _ = set_timeout(Duration::ZERO, done)),
            &|done| Box::new(|| _ = set_timeout(ms(3), done)),
            &|done| Box::new(|| _ = microtick::request_animation_frame(|_| done())),
            &|done| Box::new(|| _ = microtick::request_idle_callback(|_| done())),
            &|done| {
                let handle = handle.clone();
                Box::new(move || handle.post(done).unwrap())
            },
            &|done| {
                let emitter = Emitter::new();
                emitter.once(|&()| done());
                Box::new(move || emitter.post(()))
            },
            &|done| {
                let done = std::cell::Cell::new(Some(done));
                let observer = Observer::new(move |_| done.take().unwrap()());
                Box::new(move || observer.record(()))
            },
            &|done| {
                let (sender, receiver) = channel::oneshot();
                let priority = microtick::Priority::Background;
                let wait: Pin<Box<dyn Future<Output = _>>> = Box::pin(receiver);
                spawn(async move {
                    microtick::with_priority(priority, wait)
                        .await
                        .map(|()| done())
                });
                Box::new(|| sender.send(()).unwrap())
            },
        ];
        for way in ways {
            let (sender, receiver) = channel::oneshot();
            from_outside(way(Box::new(|| sender.send(()).unwrap())));
            receiver.await.unwrap();
        }
        Ok(ways.len())
    });
    microtick_web::to_js(&tried)
}

/// Gives the number of ways.
#[wasm_bindgen]
pub fn scopes_and_values_hold() -> js_sys::Promise {
    run(async {
        for &way in ways::WAYS {
            ways::check(way).await;
        }
        ways::WAYS.len()
    })
}

/// Gives the trace's JSON.
#[wasm_bindgen]
pub fn record() -> js_sys::Promise {
    run(async {
        let recorder = Recorder::start();
        let save = spawn_named("save", async {
            sleep(ms(5)).await;
            mark("saved");
        });
        save.await.unwrap();
        let (recording, mut json, mut page) = (recorder.finish(), Vec::new(), Vec::new());
        assert!(recording.marks()[0].at() >= ms(5));
        recording.write_page(&mut page).unwrap();
        assert!(page.windows(5).any(|text| text == b"saved"));
        recording.write_trace(&mut json).unwrap();
        String::from_utf8(json).unwrap()
    })
}

/// Drops a loop that has asked the browser for one of everything.
#[wasm_bindgen]
pub fn drop_a_busy_loop() {
    let event_loop = hosted(EventLoop::builder(), Work::run).build().unwrap();
    microtick::host::dispatch(|| {
        set_timeout(ms(600_000), || log("timer"));
        spawn_keepalive(async {
            let _guard = LogOnDrop("task dropped");
            sleep(ms(600_000)).await;
        });
    });
    microtick::host::dispatch(|| microtick::set_immediate(|| log("immediate")));
    microtick::queue_microtask(|| log("microtask"));
    drop(event_loop);

    // Not on the first loop, whose grace period runs a frame if a stall has made one due.
    let _event_loop = hosted(EventLoop::builder(), Work::run).build().unwrap();
    microtick::request_animation_frame(|_| log("frame"));
}
