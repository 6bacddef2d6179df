//! Posts, and the ends of blocking jobs.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use loom::cell::Cell;
use loom::thread;

use super::{Count, Witness, bounded, own_waker};
use crate::time::timeout;
use crate::{EventLoop, Handle, block_on, spawn, spawn_blocking, yield_now};

#[test]
fn a_post_against_going_to_sleep() {
    loom::model(|| {
        block_on(async {
            let (count, handle) = (Count::new().await, Handle::current());
            let raised = count.clone();
            thread::spawn(move || handle.post(move || raised.raise()).unwrap());
            count.reaches(1).await;
        });
    });
}

#[test]
fn a_post_against_close() {
    loom::model(|| {
        let event_loop = EventLoop::new().unwrap();
        let handle = event_loop.handle();
        let witness = Witness::default();
        let dropper = witness.dropper();
        // The handle is kept, or the inbox would go with the loop and take a missed post along.
        let poster = thread::spawn(move || (handle.post(|| drop(witness)), handle));
        drop(event_loop);
        let dropped_with_the_loop = dropper();
        match poster.join().unwrap().0 {
            Ok(()) => assert_eq!(dropped_with_the_loop, Some(thread::current().id())),
            Err(refused) => assert!(refused.is_closed() && dropper().is_none()),
        }
    });
}

#[test]
fn two_posts_against_a_limit_of_one() {
    loom::model(|| {
        let event_loop = EventLoop::builder().post_limit(1).build().unwrap();
        let posters = [event_loop.handle(), event_loop.handle()]
            .map(|handle| thread::spawn(move || handle.post(|| {}).is_ok()));
        let [first, second] = posters.map(|poster| poster.join().unwrap());
        assert_ne!(first, second);
    });
}

#[test]
fn a_poster_going_to_wait_against_the_loop_making_room() {
    bounded(|| {
        let event_loop = EventLoop::builder().post_limit(1).build().unwrap();
        let handle = event_loop.handle();
        event_loop.block_on(async {
            let count = Count::new().await;
            let raised = count.clone();
            handle.post(|| {}).unwrap();
            thread::spawn(move || handle.post_blocking(move || raised.raise()).unwrap());
            count.reaches(1).await;
        });
    });
}

#[test]
fn a_poster_going_to_wait_against_close() {
    loom::model(|| {
        let event_loop = EventLoop::builder().post_limit(0).build().unwrap();
        let handle = event_loop.handle();
        let poster = thread::spawn(move || handle.post_blocking(|| {}));
        drop(event_loop);
        assert!(poster.join().unwrap().unwrap_err().is_closed());
    });
}

/// Has a thread wake a task and then post, and returns once the post has run.
async fn wake_then_post() {
    let (posted, handle) = (Count::new().await, Handle::current());
    let raised = posted.clone();
    spawn(async move {
        let was_polled = Arc::new(AtomicBool::new(false));
        let (seen, waker) = (was_polled.clone(), own_waker().await);
        thread::spawn(move || {
            waker.wake();
            handle.post(move || {
                assert!(seen.load(Relaxed), "the post overtook the wake");
                raised.raise();
            })
        });
        let mut is_first_poll = true;
        std::future::poll_fn(|_| match std::mem::take(&mut is_first_poll) {
            true => std::task::Poll::Pending,
            false => std::task::Poll::Ready(()),
        })
        .await;
        was_polled.store(true, Relaxed);
    });
    posted.reaches(1).await;
}

#[test]
fn a_wake_before_a_post_runs_before_it() {
    bounded(|| block_on(wake_then_post()));
}

#[test]
fn a_wake_before_a_post_runs_before_it_on_a_busy_loop() {
    bounded(|| {
        block_on(async {
            spawn(async {
                yield_now().await;
                yield_now().await;
            });
            wake_then_post().await;
        });
    });
}

#[test]
fn a_jobs_end_against_going_to_sleep_and_a_timeout() {
    loom::model(|| {
        let result = block_on(async {
            let mut job = spawn_blocking(|| Cell::new(7));
            match timeout(Duration::from_secs(1), &mut job).await {
                Ok(result) => result,
                Err(_) => job.await,
            }
        });
        assert_eq!(result.unwrap().get(), 7);
    });
}

#[test]
fn a_jobs_end_against_runs_return() {
    loom::model(|| {
        let event_loop = EventLoop::new().unwrap();
        let witness = Witness::default();
        let dropper = witness.dropper();
        // With its task gone, only the job keeps `run` going.
        spawn_blocking(|| drop(witness)).abort();
        event_loop.run();
        assert!(dropper().is_some());
    });
}

#[test]
fn a_jobs_end_against_close() {
    loom::model(|| {
        // Loom reports its `Arc` if the job or its result leaks.
        let owned = loom::sync::Arc::new(());
        let event_loop = EventLoop::new().unwrap();
        let job = spawn_blocking(|| owned);
        drop(event_loop);
        assert!(block_on(job).unwrap_err().is_cancelled());
    });
}
