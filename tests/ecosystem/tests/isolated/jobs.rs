//! tokio's blocking jobs, each of which is a choice.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use microtick::sim;
use microtick_tests::ms;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::{assert_has, echo, exchange, plain, story, with_tokio};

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
    let jobs = [0, 1, 2]
        .map(|_| spawn_blocking(|| RandomState::new().hash_one(thread::current().id()) % 999));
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

#[microtick::test(simulate, tokio, exhaustive = 1)]
async fn a_job_may_feed_a_task_through_a_full_channel() {
    let (sender, mut numbers) = mpsc::channel(1);
    spawn_blocking(move || (0..4).try_for_each(|it| sender.blocking_send(it)));
    for expected in [Some(0), Some(1), Some(2), Some(3), None] {
        assert_eq!(numbers.recv().await, expected);
    }
}

#[microtick::test(simulate, tokio, runs = 30)]
async fn jobs_may_wait_for_packets_and_for_each_other() {
    let ((sender, mut bytes), (relay, relayed)) =
        (mpsc::channel(1), std::sync::mpsc::sync_channel(0));
    let sum = microtick::spawn_blocking(move || relayed.iter().sum::<u8>());
    spawn_blocking(move || {
        std::iter::from_fn(|| bytes.blocking_recv()).try_for_each(|it| relay.send(it))
    });
    echo("store");
    let mut stream = TcpStream::connect("store:7").await.unwrap();
    for byte in 1..=3 {
        sender
            .send(exchange(&mut stream, &[byte]).await.unwrap()[0])
            .await
            .unwrap();
    }
    drop(sender);
    assert_eq!(sum.await.unwrap(), 6);
}

#[test]
fn a_jobs_sleeps_and_timeouts_take_virtual_time() {
    plain(async || {
        let (start, handle) = (Instant::now(), tokio::runtime::Handle::current());
        let job = spawn_blocking(move || {
            thread::sleep(ms(60_000));
            let (_sender, silent) = std::sync::mpsc::channel::<()>();
            silent.recv_timeout(ms(2000)).unwrap_err();
            handle.block_on(async { sleep(ms(300)).await });
            start.elapsed()
        });
        sleep(ms(10)).await;
        assert!(!job.is_finished());
        assert_eq!(job.await.unwrap(), ms(62_300));
    });
}

#[test]
fn a_job_that_is_waiting_when_its_machine_crashes_goes_no_further() {
    plain(async || {
        let (store, has_run) = (
            sim::machine("store", || async {}),
            Arc::new(AtomicBool::new(false)),
        );
        let flag = has_run.clone();
        store.spawn(async {
            spawn_blocking(move || {
                thread::sleep(ms(100));
                flag.store(true, Relaxed);
            });
        });
        sleep(ms(50)).await;
        store.crash();
        sleep(ms(1000)).await;
        assert!(!has_run.load(Relaxed));
    });
}

#[test]
fn a_job_that_spins_on_the_clock_is_stuck() {
    let story = story(with_tokio().patience(ms(600)), async || {
        let start = Instant::now();
        spawn_blocking(move || while start.elapsed() < ms(1) {})
            .await
            .unwrap();
    });
    assert_has(
        &story,
        &["the test is stuck: a blocking job or look-up of tokio's"],
    );
}
