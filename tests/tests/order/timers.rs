//! Rule 6: timers are never early, and never rounded. And the virtual clock.

use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use futures::channel::oneshot;
use futures::poll;
use microtick::inspect::counters;
use microtick::time::{
    Instant, advance, interval, set_interval, set_timeout, sleep, sleep_until, timeout, timeout_at,
};
use microtick::{
    EventLoop, OnStarvation, block_on, request_idle_callback_with_timeout, set_immediate, spawn,
    spawn_blocking, yield_microtask, yield_now,
};
use microtick_tests::{Log, ThreadWatch, ms, poll_with, virtual_loop, watchdog};

#[test]
fn no_real_sleep_is_short_even_if_made_late_in_a_long_poll() {
    watchdog(|| {
        block_on(async {
            for (round, micros) in (1..1500).step_by(37).enumerate() {
                if round % 4 == 0 {
                    std::thread::sleep(ms(2));
                }
                let (start, delay) = (std::time::Instant::now(), Duration::from_micros(micros));
                sleep(delay).await;
                assert!(start.elapsed() >= delay, "{delay:?} was short");
            }
        });
    });
}

#[test]
fn virtual_sleeps_are_exact_to_the_nanosecond() {
    virtual_loop().block_on(async {
        for nanos in [0, 1, 63, 64, 999_999, 1_000_001, 86_400_000_000_007] {
            let (start, delay) = (Instant::now(), Duration::from_nanos(nanos));
            sleep(delay).await;
            assert_eq!(start.elapsed(), delay);
        }
    });
}

#[test]
fn a_sleep_takes_its_deadline_when_it_is_made() {
    virtual_loop().block_on(async {
        let (start, nap) = (Instant::now(), sleep(ms(10)));
        advance(ms(4));
        assert_eq!(nap.deadline(), start + ms(10));
        nap.await;
        assert_eq!(start.elapsed(), ms(10));
    });
}

#[test]
fn a_sleep_completes_only_after_its_own_macrotask() {
    virtual_loop().block_on(async {
        for delay in [Duration::ZERO, ms(1)] {
            let mut nap = sleep(delay);
            assert!(poll!(&mut nap).is_pending());
            advance(ms(5));
            yield_microtask().await;
            assert!(poll!(&mut nap).is_pending());
            yield_now().await;
            assert!(poll!(&mut nap).is_ready());
        }
    });
}

#[test]
fn a_thousand_timers_with_one_deadline_fire_in_order() {
    watchdog(|| {
        for builder in [EventLoop::builder(), EventLoop::builder().virtual_time()] {
            let (event_loop, log) = (builder.build().unwrap(), Log::new());
            let deadline = Instant::now() + ms(20);
            for number in 0..1000 {
                let push = log.pusher(number);
                spawn(async move {
                    sleep_until(deadline).await;
                    push();
                });
            }
            event_loop.run();
            assert_eq!(log.take(), (0..1000).collect::<Vec<_>>());
        }
    });
}

#[test]
fn a_reset_moves_a_waiting_sleep_either_way_and_revives_a_finished_one() {
    virtual_loop().block_on(async {
        for (first, second) in [(100, 5), (5, 100)] {
            let (start, mut nap) = (Instant::now(), sleep(ms(first)));
            assert!(poll!(&mut nap).is_pending());
            nap.reset(start + ms(second));
            (&mut nap).await;
            assert_eq!(start.elapsed(), ms(second));
            nap.reset(start + ms(200));
            nap.await;
            assert_eq!(start.elapsed(), ms(200));
        }
    });
}

#[test]
fn a_reset_sleep_wakes_its_task_with_no_further_poll() {
    let (event_loop, start) = (virtual_loop(), Instant::now());
    let nap = Rc::new(RefCell::new(sleep(ms(100))));
    let awaited = nap.clone();
    set_timeout(ms(1), move || nap.borrow_mut().reset(start + ms(5)));
    event_loop.block_on(poll_fn(|cx| Pin::new(&mut *awaited.borrow_mut()).poll(cx)));
    assert_eq!((start.elapsed(), counters().polls), (ms(5), 2));
}

#[test]
fn a_duration_too_long_to_represent_never_fires() {
    watchdog(|| {
        for builder in [EventLoop::builder(), EventLoop::builder().virtual_time()] {
            let builder = builder.starvation(Duration::MAX, OnStarvation::Panic);
            let builder = builder.long_turn(Duration::MAX);
            let (event_loop, log) = (builder.build().unwrap(), Log::new());
            event_loop.block_on(async {
                set_timeout(Duration::MAX, log.pusher("timeout"));
                let ticks = log.clone();
                set_interval(Duration::MAX, move |_| ticks.push("interval"));
                // The sleep comes after it, or a slow machine could end that before the loop is idle.
                let (idled, has_idled) = oneshot::channel();
                request_idle_callback_with_timeout(Duration::MAX, |_| idled.send(()).unwrap());
                let far = Instant::now() + Duration::MAX;
                let tasks = [
                    spawn(sleep(Duration::MAX)),
                    spawn(sleep_until(far)),
                    spawn(async { _ = timeout(Duration::MAX, pending::<()>()).await }),
                    spawn(async move { _ = timeout_at(far, pending::<()>()).await }),
                    spawn(async { _ = interval(Duration::MAX).tick().await }),
                ];
                has_idled.await.unwrap();
                sleep(ms(5)).await;
                assert!(!tasks.iter().any(|task| task.is_finished()));
                // This future's first poll, the idle callback and the sleep; and one poll of each task.
                assert_eq!((counters().turns, counters().polls), (3, 8));
            });
            assert_eq!(log.take(), [""; 0]);
        }
    });
}

#[test]
fn the_end_of_virtual_time_fires_every_timer_but_an_endless_one() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    set_timeout(Duration::MAX, log.pusher("endless")).unref();
    set_timeout(Duration::from_secs(1 << 30), log.pusher("far"));
    advance(Duration::MAX);
    event_loop.run();
    assert_eq!(log.take(), ["far"]);
}

#[test]
fn advancing_the_clock_runs_nothing() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    set_timeout(ms(1), log.pusher("timer"));
    advance(ms(2));
    log.push("advanced");
    event_loop.run();
    assert_eq!(log.take(), ["advanced", "timer"]);
}

#[test]
fn the_virtual_clock_does_not_jump_over_a_blocking_job() {
    watchdog(|| {
        virtual_loop().block_on(async {
            let loop_thread = ThreadWatch::current();
            let job = spawn_blocking(move || loop_thread.until_asleep());
            assert!(timeout(Duration::from_secs(100), job).await.is_ok());
        });
    });
}

#[test]
fn run_stays_for_a_timer_only_while_it_is_referenced() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    set_timeout(ms(1), log.pusher("unreferenced, early")).unref();
    set_timeout(ms(2), log.pusher("referenced"));
    set_timeout(ms(3), log.pusher("unreferenced, late")).unref();
    let mut by_hand = sleep(ms(4));
    assert!(poll_with(Waker::noop(), &mut by_hand).is_pending());
    event_loop.run();
    assert_eq!(log.take(), ["unreferenced, early", "referenced"]);
}

#[test]
fn a_loop_of_zero_delays_lets_a_real_timer_in() {
    watchdog(|| {
        fn again() {
            set_immediate(again);
        }
        block_on(async {
            again();
            spawn(async {
                loop {
                    sleep(Duration::ZERO).await;
                }
            });
            let start = Instant::now();
            sleep(ms(5)).await;
            assert!(start.elapsed() >= ms(5));
        });
    });
}

#[test]
fn instants_convert_to_and_from_those_of_std() {
    let now = std::time::Instant::now();
    for instant in [now, now + ms(1234), now - ms(1)] {
        assert_eq!(std::time::Instant::from(Instant::from(instant)), instant);
    }
    assert_eq!(Instant::now().checked_add(Duration::MAX), None);
}

#[test]
fn a_sleep_has_elapsed_from_its_macrotask_until_it_is_reset() {
    virtual_loop().block_on(async {
        let mut short = sleep(ms(1));
        assert!(futures::poll!(&mut short).is_pending() && !short.is_elapsed());
        sleep(ms(2)).await;
        assert!(short.is_elapsed());
        short.reset(Instant::now() + ms(1));
        assert!(!short.is_elapsed());
        (&mut short).await;
        assert!(short.is_elapsed());
    });
}

#[test]
fn a_timeout_gives_its_future_back() {
    virtual_loop().block_on(async {
        let mut limited = timeout(ms(1), sleep(ms(5)));
        assert!((&mut limited).await.is_err());
        let deadline = limited.get_ref().deadline() + ms(1);
        limited.get_mut().reset(deadline);
        limited.into_inner().await;
        assert_eq!(Instant::now(), deadline);
    });
}
