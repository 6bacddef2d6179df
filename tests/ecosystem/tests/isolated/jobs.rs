//! tokio's blocking jobs, each of which is a choice.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use microtick::sim;
use microtick_tests::ms;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::{assert_has, plain, story, with_tokio};

#[test]
fn a_slow_job_is_a_deviation() {
    let story = story(with_tokio().exhaustive(1), async || {
        timeout(ms(300), spawn_blocking(|| {}))
            .await
            .expect("too slow")
            .unwrap();
    });
    assert_has(
        &story,
        &["too slow", "a blocking job or look-up of tokio's took 300"],
    );
}

#[microtick::test(simulate, tokio, exhaustive = 1)]
async fn files_and_overlapping_jobs_repeat() {
    let path = sim::disk().join("file");
    let jobs = [0, 1, 2].map(|_| spawn_blocking(|| fastrand::u64(..999)));
    tokio::fs::write(&path, "text").await.unwrap();
    assert_eq!(tokio::fs::read_to_string(&path).await.unwrap(), "text");
    for job in jobs {
        microtick::time::sleep(Duration::from_micros(job.await.unwrap())).await;
    }
}

#[test]
fn a_job_that_has_not_run_when_its_machine_crashes_never_does() {
    plain(async || {
        let (store, has_run) = (
            sim::machine("store", || async {}),
            Arc::new(AtomicBool::new(false)),
        );
        let flag = has_run.clone();
        store
            .spawn(async { _ = spawn_blocking(move || flag.store(true, Relaxed)) })
            .await
            .unwrap();
        store.crash();
        sleep(ms(10_000)).await;
        spawn_blocking(|| {}).await.unwrap();
        assert!(!has_run.load(Relaxed));
    });
}

#[test]
fn a_job_may_start_another_and_wait_for_it() {
    plain(async || {
        let outer = spawn_blocking(|| futures::executor::block_on(spawn_blocking(|| 7)).unwrap());
        assert_eq!(outer.await.unwrap(), 7);
    });
}

#[test]
fn a_job_that_waits_for_the_clock_is_stuck() {
    let story = story(with_tokio().patience(ms(600)), async || {
        let handle = tokio::runtime::Handle::current();
        spawn_blocking(move || handle.block_on(async { sleep(ms(1)).await }))
            .await
            .unwrap();
    });
    assert_has(
        &story,
        &["the test is stuck: a blocking job or look-up of tokio's"],
    );
}
