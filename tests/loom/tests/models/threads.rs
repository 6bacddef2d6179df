//! Posts, remote spawns and blocking jobs.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use loom::cell::Cell;
use loom::sync::atomic::AtomicU32;
use loom::thread;
use microtick::{EventLoop, Handle, block_on, spawn_blocking};

use crate::outcomes;

#[test]
fn posts_from_two_threads_come_in_both_orders() {
    let orders = outcomes(|| {
        block_on(async {
            let (sender, receiver) = mpsc::unbounded();
            for value in [1, 2] {
                let (handle, sender) = (Handle::current(), sender.clone());
                thread::spawn(move || handle.post(move || sender.unbounded_send(value).unwrap()));
            }
            receiver.take(2).collect::<Vec<_>>().await
        })
    });
    assert_eq!(orders, [[1, 2], [2, 1]]);
}

#[test]
fn what_came_before_a_post_is_seen_by_it() {
    loom::model(|| {
        let flag = Arc::new(AtomicU32::new(0));
        let seen = block_on(async {
            let (sender, receiver) = oneshot::channel();
            let handle = Handle::current();
            thread::spawn(move || {
                flag.store(7, Relaxed);
                handle.post(move || _ = sender.send(flag.load(Relaxed)))
            });
            receiver.await
        });
        assert_eq!(seen, Ok(7));
    });
}

#[test]
fn a_post_races_the_loops_drop_both_ways() {
    let accepted = outcomes(|| {
        let event_loop = EventLoop::new().unwrap();
        let handle = event_loop.handle();
        // Loom reports its `Arc` if the closure leaks.
        let owned = loom::sync::Arc::new(());
        let poster = thread::spawn(move || handle.post(|| drop(owned)).is_ok());
        drop(event_loop);
        poster.join().unwrap()
    });
    assert_eq!(accepted, [false, true]);
}

#[test]
fn a_handle_may_travel_by_a_way_that_loom_cannot_see() {
    loom::model(|| {
        let slot = Arc::new(std::sync::OnceLock::<Handle>::new());
        let (sender, receiver) = oneshot::channel();
        let found = slot.clone();
        thread::spawn(move || {
            while found.get().is_none() {
                thread::yield_now();
            }
            found.get().unwrap().post(|| _ = sender.send(7))
        });
        let received = block_on(async {
            slot.set(Handle::current()).unwrap();
            receiver.await
        });
        assert_eq!(received, Ok(7));
    });
}

#[test]
fn a_remote_spawn_is_awaited_on_another_loop() {
    loom::model(|| {
        block_on(async {
            let handle = Handle::current();
            let (sender, receiver) = oneshot::channel();
            let other = thread::spawn(move || {
                let task = handle.spawn(|| async { *Rc::new(7) }).unwrap();
                sender.send(block_on(task).unwrap()).unwrap();
            });
            assert_eq!(receiver.await, Ok(7));
            other.join().unwrap();
        });
    });
}

#[test]
fn a_blocking_job_runs_on_a_loom_thread_and_publishes_its_work() {
    loom::model(|| {
        let job = || (thread::current().id(), Cell::new(7));
        let (id, cell) = block_on(async { spawn_blocking(job).await }).unwrap();
        assert_ne!(id, thread::current().id());
        assert_eq!(cell.get(), 7);
    });
}

#[test]
fn a_race_between_two_blocking_jobs_is_found() {
    let totals = outcomes(|| {
        let total = Arc::new(AtomicU32::new(0));
        block_on(async {
            let jobs = [total.clone(), total.clone()]
                .map(|total| spawn_blocking(move || total.store(total.load(Relaxed) + 1, Relaxed)));
            for job in jobs {
                job.await.unwrap();
            }
        });
        total.load(Relaxed)
    });
    assert_eq!(totals, [1, 2]);
}

#[test]
fn a_blocking_job_may_outlive_the_loop_and_the_main_thread() {
    loom::model(|| {
        let owned = loom::sync::Arc::new(());
        block_on(async { drop(spawn_blocking(|| owned)) });
    });
}
