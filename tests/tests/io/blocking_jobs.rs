//! `spawn_blocking`.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use futures::FutureExt;
use microtick::time::{Instant, sleep, timeout};
use microtick::{EventLoop, block_on, set_immediate, spawn, spawn_blocking, yield_microtask};
use microtick_tests::{Log, OnDrop, ThreadWatch, watchdog};

use crate::support::{Because, assert_loop_is_whole, run_real};

#[test]
fn a_job_runs_on_another_thread_while_the_loop_goes_on() {
    run_real(Because::System, async || {
        let (release, released) = mpsc::channel();
        let job = spawn_blocking(move || released.recv().map(|()| thread::current().id()));
        assert_loop_is_whole().await;
        assert!(!job.is_finished());
        release.send(()).unwrap();
        assert_ne!(job.await.unwrap().unwrap(), thread::current().id());
    });
}

#[test]
fn a_job_starts_without_being_awaited_or_giving_way() {
    run_real(Because::System, async || {
        let (done, wait) = mpsc::channel();
        drop(spawn_blocking(move || done.send(5).unwrap()));
        assert_eq!(wait.recv().unwrap(), 5);
    });
}

#[test]
fn each_finished_job_is_a_macrotask_with_a_whole_checkpoint() {
    run_real(Because::System, async || {
        let (log, all_running) = (Log::new(), Arc::new(Barrier::new(3)));
        let (ending, endings) = mpsc::channel();
        set_immediate(log.pusher("immediate"));
        let tasks = ["a", "b"].map(|name| {
            let (log, all_running, ending) = (log.clone(), all_running.clone(), ending.clone());
            let job = spawn_blocking(move || {
                all_running.wait();
                ending.send(ThreadWatch::current()).unwrap();
            });
            spawn(job.then(move |_| async move {
                log.push(name);
                yield_microtask().await;
                log.push(name);
            }))
        });
        all_running.wait();
        // Both ends must be there when the loop next looks, or they could not share a checkpoint.
        for worker in endings.iter().take(2) {
            worker.until_asleep();
        }
        futures::future::try_join_all(tasks).await.unwrap();
        let log = log.take().join(" ");
        assert!(
            ["immediate a a b b", "immediate b b a a"].contains(&&*log),
            "{log}"
        );
    });
}

#[test]
fn a_job_s_panic_goes_to_its_handle() {
    watchdog(|| {
        block_on(async {
            let error = spawn_blocking(|| panic!("in the job")).await.unwrap_err();
            assert!(error.is_panic());
            assert_eq!(spawn_blocking(|| 1).await.unwrap(), 1);
        });
    });
}

#[test]
fn the_virtual_clock_does_not_jump_over_a_job() {
    watchdog(|| {
        let event_loop = EventLoop::builder().virtual_time().build().unwrap();
        event_loop.block_on(async {
            let (start, limit) = (Instant::now(), Duration::from_secs(100));
            let loop_thread = ThreadWatch::current();
            let job = spawn_blocking(move || loop_thread.until_asleep());
            timeout(limit, job).await.unwrap().unwrap();
            let lookup = microtick::net::lookup_host("localhost:1");
            assert!(timeout(limit, lookup).await.unwrap().is_ok());
            assert_eq!(start.elapsed(), Duration::ZERO);
            sleep(limit).await;
            assert_eq!(start.elapsed(), limit);
        });
    });
}

#[test]
fn run_waits_for_a_detached_job() {
    watchdog(|| {
        let (event_loop, (done, wait)) = (EventLoop::new().unwrap(), mpsc::channel());
        let loop_thread = ThreadWatch::current();
        spawn_blocking(move || {
            loop_thread.until_asleep();
            done.send(()).unwrap();
        });
        event_loop.run();
        wait.try_recv().unwrap();
    });
}

#[test]
fn an_aborted_job_reports_cancelled_without_waiting_for_its_thread() {
    run_real(Because::System, async || {
        let (release, released) = mpsc::channel::<()>();
        let job = spawn_blocking(move || released.recv());
        job.abort();
        assert!(job.await.unwrap_err().is_cancelled());
        drop(release);
    });
}

#[test]
fn a_job_that_outlives_its_loop_has_its_result_dropped() {
    watchdog(|| {
        let (meet, (dropped, wait)) = (Arc::new(Barrier::new(2)), mpsc::channel());
        let event_loop = EventLoop::new().unwrap();
        let in_job = meet.clone();
        let job = spawn_blocking(move || {
            in_job.wait();
            in_job.wait();
            OnDrop::new(move || dropped.send(()).unwrap())
        });
        meet.wait();
        drop(event_loop);
        meet.wait();
        assert!(block_on(job).is_err_and(|error| error.is_cancelled()));
        wait.recv().unwrap();
    });
}
