//! `host::pump`, as a game loop calls it.

use std::panic;
use std::sync::mpsc;
use std::time::Duration;

use microtick::host::{Pumped, pump};
use microtick::time::{self, Instant, set_timeout, sleep};
use microtick::{EventLoop, Handle, queue_microtask, set_immediate, spawn, spawn_blocking};
use microtick_tests::{Log, ms, watchdog};

use crate::toolkit::{AMPLE, HOUR, flood, hosted, spawn_reader};

#[test]
fn a_pump_never_waits_for_a_timer_a_socket_or_a_job() {
    watchdog(|| {
        let _event_loop = EventLoop::new().unwrap();
        let (_release, released) = mpsc::channel::<()>();
        let (reader, _peer) = spawn_reader();
        let job = spawn_blocking(move || _ = released.recv());
        let tasks = [reader, job, spawn(sleep(HOUR))];
        for _ in 0..2 {
            assert_eq!(pump(AMPLE), Pumped::Idle);
        }
        assert!(!tasks.iter().any(|task| task.is_finished()));
    });
}

#[test]
fn a_pump_runs_turns_until_nothing_is_ready() {
    let _event_loop = EventLoop::new().unwrap();
    let log = Log::new();
    let (micro, late) = (log.pusher("its microtask"), log.pusher("queued meanwhile"));
    set_immediate(|| {
        set_immediate(late);
        queue_microtask(micro);
    });
    set_immediate(log.pusher("second"));
    queue_microtask(log.pusher("pending"));
    assert_eq!(pump(AMPLE), Pumped::Idle);
    assert_eq!(
        log.take(),
        ["pending", "its microtask", "second", "queued meanwhile"]
    );
}

#[test]
fn no_budget_still_runs_one_whole_turn() {
    let _event_loop = EventLoop::new().unwrap();
    let log = Log::new();
    let micro = log.pusher("first's microtask");
    set_immediate(|| queue_microtask(micro));
    set_immediate(log.pusher("second"));
    assert_eq!(pump(Duration::ZERO), Pumped::More);
    assert_eq!(log.take(), ["first's microtask"]);
    assert_eq!(pump(Duration::ZERO), Pumped::Idle);
    assert_eq!(log.take(), ["second"]);
}

#[test]
fn a_pump_stops_after_the_turn_that_spends_the_budget() {
    let _event_loop = EventLoop::builder().virtual_time().build().unwrap();
    let log = Log::new();
    for turn in 0..5 {
        let note = log.pusher(turn);
        set_immediate(|| {
            time::advance(HOUR);
            note();
        });
    }
    assert_eq!(pump(HOUR * 5 / 2), Pumped::More);
    assert_eq!(log.take(), [0, 1, 2]);
}

#[test]
fn a_pump_never_makes_a_virtual_clock_jump() {
    let _event_loop = EventLoop::builder().virtual_time().build().unwrap();
    let (log, start) = (Log::new(), Instant::now());
    set_timeout(ms(1), log.pusher("timer"));
    assert_eq!(pump(AMPLE), Pumped::Idle);
    assert_eq!((log.take(), Instant::now()), (vec![], start));
    time::advance(ms(1));
    pump(AMPLE);
    assert_eq!(log.take(), ["timer"]);
}

#[test]
fn a_flood_on_a_virtual_clock_spends_the_budget_in_real_time() {
    watchdog(|| {
        let _event_loop = EventLoop::builder().virtual_time().build().unwrap();
        flood();
        assert_eq!(pump(ms(1)), Pumped::More);
    });
}

#[test]
fn with_no_helper_a_pump_looks_for_io_itself() {
    watchdog(|| {
        let _event_loop = EventLoop::new().unwrap();
        let (reader, mut peer) = spawn_reader();
        pump(AMPLE);
        peer.send();
        assert_eq!(pump(Duration::ZERO), Pumped::Idle);
        assert!(reader.is_finished());
    });
}

const ZERO_DELAY_LOOPS: [fn(); 4] = [flood, sleep_for_ever, immediates_for_ever, posts_for_ever];

fn sleep_for_ever() {
    spawn(async {
        loop {
            sleep(Duration::ZERO).await;
        }
    });
}

fn immediates_for_ever() {
    set_immediate(immediates_for_ever);
}

fn posts_for_ever() {
    assert!(Handle::current().post(posts_for_ever).is_ok());
}

#[test]
fn under_a_zero_delay_loop_a_pump_returns_and_serves_a_socket() {
    for start in ZERO_DELAY_LOOPS {
        watchdog(move || {
            let _event_loop = EventLoop::new().unwrap();
            let (reader, mut peer) = spawn_reader();
            start();
            assert_eq!(pump(ms(1)), Pumped::More);
            peer.send();
            // The socket queues behind the loop's one macrotask.
            for _ in 0..2 {
                assert_eq!(pump(Duration::ZERO), Pumped::More);
            }
            assert!(reader.is_finished());
        });
    }
}

#[test]
fn under_a_zero_delay_loop_a_hosted_pump_returns_and_serves_a_socket() {
    for start in ZERO_DELAY_LOOPS {
        hosted(move |toolkit| {
            let (reader, mut peer) = spawn_reader();
            start();
            toolkit.sleep();
            assert_eq!(pump(ms(1)), Pumped::More);
            peer.send();
            toolkit.finish(&reader);
            toolkit.finish(&spawn(sleep(ms(5))));
        });
    }
}

#[test]
fn with_no_loop_a_pump_names_the_remedy() {
    let payload = panic::catch_unwind(|| pump(AMPLE)).unwrap_err();
    let message = payload.downcast_ref::<String>().unwrap();
    assert!(
        message.starts_with("`host::pump` needs an event loop"),
        "{message}"
    );
    assert!(message.contains("create an `EventLoop` first"), "{message}");
}
