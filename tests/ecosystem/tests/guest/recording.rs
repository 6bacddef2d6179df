//! What a recording says of tokio's wakes.

use microtick::inspect::Recorder;
use microtick::{Builder, spawn_named};
use microtick_tests::{ms, watchdog};
use serde_json::Value;

use crate::builder;

/// The `via` of each poll but the first, of a task that awaits `work`.
fn wakes_of(builder: fn() -> Builder, work: impl AsyncFnOnce() + Send + 'static) -> Vec<Value> {
    watchdog(move || {
        let event_loop = builder().build().unwrap();
        let recorder = Recorder::start();
        spawn_named("waiter", async { work().await });
        event_loop.run();
        let mut json = Vec::new();
        recorder.finish().write_trace(&mut json).unwrap();
        let trace: Value = serde_json::from_slice(&json).unwrap();
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let polls = events.filter(|event| event["name"] == "poll waiter");
        polls.map(|poll| poll["args"]["via"].clone()).collect()
    })
}

#[test]
fn a_timer_a_task_and_a_yield_of_tokios_are_named_and_the_loops_own_are_not() {
    let wakes = wakes_of(
        || builder().virtual_time(),
        async || {
            tokio::time::sleep(ms(1)).await;
            microtick::yield_now().await;
            tokio::spawn(async {}).await.unwrap();
            microtick::time::sleep(ms(1)).await;
            tokio::task::yield_now().await;
        },
    );
    let wakes = Vec::from_iter(wakes.iter().map(|via| via.as_str().unwrap_or("-")));
    assert_eq!(wakes, ["tokio", "-", "tokio", "-", "tokio"]);
}

#[test]
fn a_wake_from_the_helper_thread_is_named() {
    let wakes = wakes_of(
        || builder().host(|| {}),
        async || {
            let (sender, mut receiver) = tokio::sync::oneshot::channel();
            // It sends only once the receiver has a waker, so that there is a wake.
            assert!(futures::poll!(&mut receiver).is_pending());
            tokio::spawn(async { sender.send(()) });
            futures::pending!();
        },
    );
    assert_eq!(wakes, ["tokio"]);
}
