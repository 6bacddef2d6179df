//! Rule 10: when idle callbacks run, and how long they get.

use std::time::Duration;

use microtick::time::{Instant, advance, set_interval, set_timeout, sleep};
use microtick::{
    EventLoop, Priority, block_on, host, idle, next_frame, post_task, queue_microtask,
    request_animation_frame, request_idle_callback, request_idle_callback_with_timeout,
    set_immediate, spawn, yield_now,
};
use microtick_tests::{Log, ms, virtual_loop, watchdog};

use crate::{log_of, quietly};

/// When each of `count` idle callbacks runs, in milliseconds, if each is requested by the last.
async fn idle_times(count: usize) -> Vec<u128> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < count {
        idle().await;
        times.push(start.elapsed().as_millis());
    }
    times
}

#[test]
fn idle_callbacks_run_one_a_turn_when_nothing_else_is_queued() {
    let order = log_of(|log: &Log<&str>| {
        for name in ["a", "b"] {
            let log = log.clone();
            request_idle_callback(move |_| {
                log.push(name);
                set_immediate(log.pusher("task"));
                queue_microtask(log.pusher("micro"));
            });
        }
        request_idle_callback(|_| panic!("cancelled")).cancel();
        post_task(Priority::Background, log.pusher("background"));
    });
    assert_eq!(order.join(" "), "background a micro task b micro task");
}

#[test]
fn a_period_ends_at_the_nearest_of_50_ms_a_timer_and_a_frame() {
    quietly(async || {
        set_timeout(ms(70), || {});
        assert_eq!(idle().await.time_remaining(), ms(50));
        assert_eq!(idle().await.time_remaining(), ms(20));
        sleep(ms(20)).await;
        let frame = spawn(next_frame());
        let deadline = idle().await;
        assert_eq!(deadline.deadline(), frame.await.unwrap());
        advance(ms(1));
        assert_eq!(deadline.time_remaining(), ms(0));
        assert!(!deadline.did_timeout());
    });
}

#[test]
fn a_callback_that_requests_itself_does_not_spin() {
    fn again(start: Instant, log: Log<Duration>) {
        request_idle_callback(move |_| {
            log.push(start.elapsed());
            again(start, log);
        });
    }
    quietly(async || {
        let log = Log::new();
        again(Instant::now(), log.clone());
        sleep(ms(190)).await;
        assert_eq!(log.take(), [0, 50, 100, 150].map(ms));
    });
}

#[test]
fn timers_and_frames_start_new_periods() {
    quietly(async || {
        let interval = set_interval(ms(20), |_| {});
        assert_eq!(idle_times(4).await, [0, 20, 40, 60]);
        interval.cancel();
    });
    quietly(async || {
        spawn(async {
            loop {
                next_frame().await;
            }
        });
        assert_eq!(idle_times(4).await, [0, 16, 33, 50]);
    });
}

#[test]
fn a_timer_that_an_idle_callback_sets_ends_its_period() {
    quietly(async || {
        let start = Instant::now();
        idle().await;
        sleep(ms(5)).await;
        idle().await;
        assert_eq!(start.elapsed(), ms(5));
    });
}

#[test]
fn the_real_clock_gives_one_period_every_50_ms_at_most() {
    let times = watchdog(|| block_on(idle_times(3)));
    assert!(times[1] >= 50 && times[2] >= 100, "{times:?}");
}

#[test]
fn a_callback_that_overruns_leaves_the_rest_to_a_new_period() {
    quietly(async || {
        request_idle_callback(|_| advance(ms(80)));
        assert_eq!(idle().await.time_remaining(), ms(50));
    });
}

#[test]
fn a_timeout_runs_the_callback_on_a_busy_loop_once() {
    quietly(async || {
        let (start, log) = (Instant::now(), Log::new());
        let inner = log.clone();
        request_idle_callback_with_timeout(ms(10), move |idle| {
            inner.push((start.elapsed(), idle.did_timeout(), idle.time_remaining()));
        });
        for _ in 0..30 {
            advance(ms(1));
            yield_now().await;
        }
        sleep(ms(100)).await;
        assert_eq!(log.take(), [(ms(10), true, ms(0))]);
    });
}

#[test]
fn a_timeout_that_is_not_needed_neither_shortens_the_period_nor_keeps_the_loop() {
    watchdog(|| {
        let (event_loop, start, log) = (virtual_loop(), Instant::now(), Log::new());
        for timeout in [ms(10), Duration::MAX] {
            let log = log.clone();
            request_idle_callback_with_timeout(timeout, move |idle| {
                log.push((idle.did_timeout(), idle.time_remaining()));
            });
        }
        request_idle_callback_with_timeout(ms(5), |_| panic!("cancelled")).cancel();
        event_loop.run();
        assert_eq!(log.take(), [(false, ms(50)); 2]);
        assert_eq!(start.elapsed(), ms(0));
    });
}

#[test]
fn a_host_s_next_frame_is_expected_on_the_grid_of_its_last() {
    watchdog(|| {
        let _event_loop = EventLoop::builder().virtual_time().frames(|| {}).build();
        advance(ms(3));
        host::frame(Instant::now());
        advance(ms(6));
        request_animation_frame(|_| {});
        assert_eq!(block_on(idle()).time_remaining().as_millis(), 10);
    });
}

#[test]
fn the_deadline_is_exact_in_a_crowd_of_timers_that_has_lost_its_first() {
    // Which timers share a bucket depends on when the clock started.
    for offset in 0..20 {
        virtual_loop().block_on(async {
            advance(ms(offset));
            let (start, first) = (Instant::now(), set_timeout(ms(10), || {}));
            (0..100).for_each(|_| _ = set_timeout(ms(15), || {}));
            first.cancel();
            assert_eq!(idle().await.deadline() - start, ms(15));
            idle().await;
            assert_eq!(start.elapsed(), ms(15));
        });
    }
}

#[test]
fn a_timer_or_frame_ends_the_period_even_if_the_loop_never_waited_for_it() {
    virtual_loop().block_on(async {
        let start = Instant::now();
        idle().await;
        sleep(ms(0)).await;
        idle().await;
        assert_eq!(start.elapsed(), ms(0));

        request_animation_frame(|_| {});
        advance(ms(20));
        idle().await;
        assert_eq!(start.elapsed(), ms(20));
    });
}
