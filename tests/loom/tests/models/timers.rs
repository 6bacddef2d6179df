//! The virtual clock against other threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures::channel::oneshot;
use loom::thread;
use microtick::time::{Instant, interval, sleep, timeout};
use microtick::{Handle, block_on, next_frame, spawn_blocking};

use crate::oneshot::{Fault, Oneshot};
use crate::{SECOND, outcomes};

#[test]
fn time_is_virtual_and_exact() {
    loom::model(|| {
        block_on(async {
            let start = Instant::now();
            sleep(3600 * SECOND).await;
            interval(SECOND).tick().await;
            assert_eq!(start.elapsed(), 3601 * SECOND);
            assert_eq!(next_frame().await, Instant::now());
        });
    });
}

#[test]
fn a_timeout_races_a_hand_written_sender_both_ways() {
    let seen = outcomes(|| {
        let (sender, receiver) = Oneshot::new(Fault::None);
        thread::spawn(move || sender.send(7));
        block_on(timeout(SECOND, receiver.receive())).ok()
    });
    assert_eq!(seen, [None, Some(7)]);
}

#[test]
fn a_timeout_races_a_sender_that_loom_cannot_see_both_ways() {
    let seen = outcomes(|| {
        let (sender, receiver) = oneshot::channel();
        thread::spawn(|| sender.send(7));
        block_on(timeout(SECOND, receiver)).is_ok()
    });
    assert_eq!(seen, [false, true]);
}

#[test]
fn a_timeout_races_a_post_both_ways() {
    let seen = outcomes(|| {
        block_on(async {
            let (sender, receiver) = oneshot::channel();
            let handle = Handle::current();
            thread::spawn(move || handle.post(|| _ = sender.send(())));
            timeout(SECOND, receiver).await.is_ok()
        })
    });
    assert_eq!(seen, [false, true]);
}

#[test]
fn a_timeout_round_a_blocking_job_is_tried_both_ways() {
    let seen = outcomes(|| {
        let result = block_on(async { timeout(SECOND, spawn_blocking(|| 7)).await });
        result.ok().map(Result::unwrap)
    });
    assert_eq!(seen, [None, Some(7)]);
}

#[test]
fn retrying_after_each_timeout_ends() {
    let retries = outcomes(|| {
        let (sender, mut receiver) = oneshot::channel();
        thread::spawn(|| sender.send(()));
        block_on(async {
            let mut retries = 0;
            while timeout(SECOND, &mut receiver).await.is_err() {
                retries += 1;
            }
            retries
        })
    });
    assert_eq!(retries, [0, 1, 2, 3]);
}

#[test]
fn more_sleeps_cost_no_more_runs() {
    let runs = |sleeps: u32| {
        let runs = Arc::new(AtomicU32::new(0));
        let counted = runs.clone();
        loom::model(move || {
            counted.fetch_add(1, Relaxed);
            block_on(async {
                for _ in 0..sleeps {
                    sleep(SECOND).await;
                }
            });
        });
        runs.load(Relaxed)
    };
    assert_eq!((runs(3), runs(50)), (8, 8));
}

#[test]
fn a_sleep_can_be_polled_on_another_thread_and_come_back() {
    loom::model(|| {
        block_on(async {
            let (start, mut nap) = (Instant::now(), sleep(SECOND));
            let job = spawn_blocking(move || {
                let cx = &mut std::task::Context::from_waker(std::task::Waker::noop());
                (std::pin::Pin::new(&mut nap).poll(cx), nap).1
            });
            job.await.unwrap().await;
            assert_eq!(start.elapsed(), SECOND);
        });
    });
}
