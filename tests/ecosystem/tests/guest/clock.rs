//! tokio's clock is paused, and moves with the virtual one.

use std::thread;
use std::time::Duration;

use microtick::time::{self, Instant, sleep, timeout};
use microtick::{host, spawn, spawn_blocking};
use microtick_tests::{Log, ms, watchdog};
use tokio::io::AsyncReadExt;

use crate::toolkit::{AMPLE, HOUR, spawn_reader};
use crate::{builder, connected, run_paused as run};

/// Says how much time has passed, which must be the same on both clocks.
fn stopwatch() -> impl Fn() -> Duration + Copy {
    let (ours, theirs) = (Instant::now(), tokio::time::Instant::now());
    move || {
        assert_eq!(ours.elapsed(), theirs.elapsed());
        ours.elapsed()
    }
}

#[microtick::test(tokio, virtual_time)]
async fn either_kind_of_sleep_moves_both_clocks() {
    let elapsed = stopwatch();
    tokio::time::sleep(HOUR).await;
    assert_eq!(elapsed(), HOUR);
    sleep(HOUR).await;
    assert_eq!(elapsed(), 2 * HOUR);
    sleep(Duration::from_nanos(7)).await;
    assert_eq!(elapsed(), 2 * HOUR + Duration::from_nanos(7));
}

#[test]
fn timers_of_both_kinds_fire_in_the_order_of_their_deadlines() {
    run(async || {
        let (elapsed, log, us) = (stopwatch(), Log::new(), Duration::from_micros);
        for delay in [300, 1_500, 2_000, 2_700, 99_999] {
            let log = log.clone();
            time::set_timeout(us(delay), move || log.push(("ours", elapsed())));
        }
        for delay in [1, 2, 3, 70] {
            let log = log.clone();
            spawn(async move {
                tokio::time::sleep(ms(delay)).await;
                log.push(("tokio's", elapsed()));
            });
        }
        sleep(ms(100)).await;
        let expected = [
            ("ours", us(300)),
            ("tokio's", ms(1)),
            ("ours", us(1_500)),
            ("tokio's", ms(2)),
            ("ours", ms(2)),
            ("ours", us(2_700)),
            ("tokio's", ms(3)),
            ("tokio's", ms(70)),
            ("ours", us(99_999)),
        ];
        assert_eq!(log.take(), expected);
    });
}

#[test]
fn a_spawned_task_sees_both_clocks_move_and_ends_before_a_later_timeout() {
    run(async || {
        let elapsed = stopwatch();
        let task = tokio::spawn(async move {
            for seconds in 1..=3 {
                tokio::time::sleep(ms(1000)).await;
                assert_eq!(elapsed(), ms(seconds * 1000));
            }
        });
        let limit = ms(3000) + Duration::from_nanos(1);
        timeout(limit, task).await.unwrap().unwrap();
        assert_eq!(elapsed(), ms(3000));
    });
}

#[test]
fn the_clock_waits_for_spawned_tasks_that_are_ready() {
    for limit in [Duration::from_nanos(1), HOUR] {
        run(async move || {
            let task = tokio::spawn(async {
                for _ in 0..1000 {
                    tokio::task::yield_now().await;
                }
            });
            timeout(limit, task).await.unwrap().unwrap();
        });
    }
}

#[test]
fn either_advance_moves_both_clocks() {
    run(async || {
        let elapsed = stopwatch();
        time::advance(ms(10));
        assert_eq!(elapsed(), ms(10));
        tokio::time::advance(ms(5)).await;
        assert_eq!(elapsed(), ms(15));
    });
}

#[test]
fn the_clock_waits_for_either_kind_of_blocking_job() {
    run(async || {
        let elapsed = stopwatch();
        let (_ours, _theirs) = (spawn(sleep(ms(1))), spawn(tokio::time::sleep(ms(1))));
        spawn_blocking(|| thread::sleep(ms(20))).await.unwrap();
        let job = tokio::task::spawn_blocking(|| thread::sleep(ms(20)));
        job.await.unwrap();
        assert_eq!(elapsed(), ms(0));
    });
}

#[test]
fn a_job_that_holds_the_clock_can_wait_for_tokio() {
    run(async || {
        let (mut socket, mut peer) = connected();
        let reader = tokio::spawn(async move { socket.read_u8().await.unwrap() });
        let job = spawn_blocking(move || {
            thread::sleep(ms(5));
            peer.send();
            futures::executor::block_on(reader).unwrap()
        });
        assert_eq!(timeout(ms(1), job).await.unwrap().unwrap(), 1);
    });
}

#[test]
fn with_no_timer_the_loop_sleeps_until_either_kind_of_socket_is_ready() {
    run(async || {
        let elapsed = stopwatch();
        let ((mut socket, mut theirs), (reader, mut ours)) = (connected(), spawn_reader());
        thread::spawn(move || {
            thread::sleep(ms(10));
            theirs.send();
            thread::sleep(ms(10));
            ours.send();
        });
        socket.read_u8().await.unwrap();
        reader.await.unwrap();
        assert_eq!(elapsed(), ms(0));
    });
}

#[test]
fn a_pump_moves_neither_clock_and_runs_what_an_advance_made_due() {
    watchdog(|| {
        let _event_loop = builder().virtual_time().build().unwrap();
        let task = spawn(async { tokio::spawn(tokio::time::sleep(HOUR)).await });
        host::pump(AMPLE);
        assert!(!task.is_finished());
        time::advance(HOUR);
        host::pump(AMPLE);
        assert!(task.is_finished());
    });
}

#[test]
#[cfg(unix)]
fn the_clock_waits_for_spawned_tasks_whose_sockets_are_ready() {
    run(async || {
        let (elapsed, task) = (stopwatch(), crate::spawn_rally(20));
        timeout(Duration::from_nanos(1), task)
            .await
            .unwrap()
            .unwrap();
        assert_eq!(elapsed(), ms(0));
    });
}

#[test]
fn both_clocks_go_on_together_once_tokios_is_resumed() {
    run(async || {
        let (ours, theirs) = (Instant::now(), tokio::time::Instant::now());
        let real = std::time::Instant::now();
        tokio::time::resume();
        sleep(Duration::from_micros(20_900)).await;
        assert!(real.elapsed() >= ms(20));
        time::advance(HOUR);
        let real = std::time::Instant::now();
        tokio::time::sleep(ms(20)).await;
        assert!(real.elapsed() >= ms(20));
        tokio::time::pause();
        sleep(HOUR).await;
        assert!(ours.elapsed() >= 2 * HOUR + ms(40));
        assert_eq!(ours.elapsed(), theirs.elapsed());
    });
}
