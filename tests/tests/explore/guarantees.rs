//! What holds in every run, so that a failure is always the program's.

use std::sync::mpsc;
use std::time::Duration;

use microtick::time::{Instant, interval, set_timeout, sleep, timeout};
use microtick::{
    EventLoop, Explorer, Handle, Priority, explore, post_task, queue_microtask, set_immediate,
    spawn, spawn_blocking, yield_now,
};
use microtick_tests::{Log, ThreadWatch, ms, watchdog};

use crate::outcomes;

#[test]
fn a_timer_is_never_early_nor_later_than_the_limit() {
    let delays = Log::new();
    Explorer::new().max_lateness(ms(7)).run(|| async {
        let start = Instant::now();
        for due in (0..20).map(|step| Duration::from_micros(step * 731)) {
            let delays = delays.clone();
            set_timeout(due, move || {
                delays.push(start.elapsed().checked_sub(due).expect("it is early"));
            });
        }
        for _ in 0..100 {
            yield_now().await;
        }
        sleep(ms(1000)).await;
    });
    let delays = delays.take();
    assert_eq!(delays.len(), 100 * 20);
    assert_eq!(delays.iter().min(), Some(&ms(0)));
    assert!((ms(6)..=ms(7)).contains(delays.iter().max().unwrap()));
}

#[test]
fn each_source_keeps_its_order() {
    let orders = outcomes(100, async || {
        let (sender, receiver) = mpsc::channel();
        for number in 0..5 {
            let note = |source| {
                let sender = sender.clone();
                move || sender.send((source, number)).unwrap()
            };
            set_timeout(ms(0), note("timers due now"));
            set_timeout(ms(1), note("timers due later"));
            set_immediate(note("callbacks"));
            Handle::current().post(note("posts")).unwrap();
        }
        sleep(ms(1000)).await;
        receiver.try_iter().collect::<Vec<_>>()
    });
    assert!(orders.len() > 50, "only {} orders", orders.len());
    for mut order in orders {
        order.sort_by_key(|(source, _)| *source);
        let numbers: Vec<_> = order.iter().map(|(_, number)| *number).collect();
        assert_eq!(numbers, [0, 1, 2, 3, 4].repeat(4));
    }
}

#[test]
fn priorities_keep_their_order() {
    let orders = outcomes(100, async || {
        let log = Log::new();
        post_task(Priority::Background, log.pusher(3));
        post_task(Priority::UserVisible, log.pusher(2));
        post_task(Priority::UserBlocking, log.pusher(1));
        sleep(ms(1000)).await;
        log.take()
    });
    assert_eq!(orders, [[1, 2, 3]]);
}

#[test]
fn checkpoints_are_whole_and_in_order() {
    let orders = outcomes(100, async || {
        let log = Log::new();
        let chain = |name| {
            let log = log.clone();
            move || {
                let (second, third) = (log.pusher((name, 2)), log.pusher((name, 3)));
                spawn(async {
                    second();
                    queue_microtask(third);
                });
                log.push((name, 1));
            }
        };
        set_timeout(ms(0), chain('a'));
        set_timeout(ms(1), chain('b'));
        set_immediate(chain('c'));
        sleep(ms(1000)).await;
        log.take()
    });
    assert!(orders.len() >= 3, "{orders:?}");
    for turn in orders.iter().flat_map(|order| order.chunks(3)) {
        assert_eq!(turn, [1, 2, 3].map(|step| (turn[0].0, step)));
    }
}

#[test]
fn an_interval_is_never_ahead_of_its_grid() {
    explore(100, || async {
        let (start, mut ticks) = (Instant::now(), interval(ms(30)));
        for tick in 1..=10 {
            ticks.tick().await;
            assert!(start.elapsed() >= tick * ms(30));
        }
    });
}

#[test]
fn the_clock_waits_for_a_blocking_job() {
    explore(20, || async {
        let loop_thread = ThreadWatch::current();
        let job = spawn_blocking(move || loop_thread.until_asleep());
        timeout(ms(1), job).await.unwrap().unwrap();
    });
}

#[test]
fn the_longest_durations_are_harmless() {
    watchdog(|| {
        Explorer::new().max_lateness(Duration::MAX).run(|| async {
            set_timeout(Duration::MAX, || panic!("it fired"));
            for _ in 0..10 {
                sleep(ms(1)).await;
            }
        });
    });
}

#[test]
fn a_later_loop_is_exact_again() {
    explore(10, || sleep(ms(1)));
    let event_loop = EventLoop::builder().virtual_time().build().unwrap();
    event_loop.block_on(async {
        let start = Instant::now();
        for _ in 0..20 {
            sleep(ms(1)).await;
        }
        assert_eq!(start.elapsed(), ms(20));
    });
}

#[cfg(unix)]
#[test]
fn a_seed_gives_one_order_with_sockets_however_slow_the_turns() {
    let orders = |turn: Duration| {
        let orders = Log::new();
        explore(2, || async {
            let (ours, peer) = microtick::net::UnixStream::pair().unwrap();
            let reader = spawn(async move { ours.readable().await });
            let mut turns = 0;
            while !reader.is_finished() {
                yield_now().await;
                turns += 1;
                if turns == 3 {
                    peer.try_write(&[0]).unwrap();
                    std::thread::sleep(turn);
                }
            }
            orders.push(turns);
        });
        orders.take()
    };
    assert_eq!(orders(ms(0)), orders(ms(3)));
}
