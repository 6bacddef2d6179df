//! The loop's sleeps and yields in tokio's tasks, which have to be `Send`, as an axum handler has.

use std::future::pending;
use std::time::Duration;

use microtick::time::{Instant, interval, sleep, timeout};
use microtick::{spawn, yield_now};
use microtick_tests::{ms, watchdog};

use crate::toolkit::Toolkit;
use crate::{builder, run, run_paused};

async fn handler() -> Duration {
    let start = Instant::now();
    sleep(ms(2)).await;
    yield_now().await;
    let mut ticks = interval(ms(1));
    ticks.tick().await;
    ticks.tick().await;
    timeout(ms(1), pending::<()>()).await.unwrap_err();
    start.elapsed()
}

#[test]
fn they_work_on_the_loops_thread_on_either_clock() {
    run(async || assert!(tokio::spawn(handler()).await.unwrap() >= ms(5)));
    run_paused(async || assert_eq!(tokio::spawn(handler()).await.unwrap(), ms(5)));
}

#[test]
fn they_work_on_the_helper_thread_under_a_host() {
    watchdog(|| {
        let (event_loop, toolkit) = Toolkit::host(builder());
        let mut task = spawn(tokio::spawn(handler()));
        let endless = tokio::spawn(sleep(Duration::MAX));
        toolkit.finish(&task);
        assert!(task.try_join().unwrap().unwrap().unwrap() >= ms(5));
        drop(event_loop);
        let ended = futures::executor::block_on(endless);
        assert!(ended.unwrap_err().is_cancelled());
    });
}
