//! Seeds, replays, and each way for a run to fail.

use std::cell::Cell;
use std::env;
use std::future::pending;
use std::process::Command;

use futures::channel::oneshot;
use microtick::time::{Instant, set_timeout, sleep, timeout};
use microtick::{EventLoop, Explorer, explore, set_immediate, spawn, yield_microtask};
use microtick_tests::{Log, OnDrop, ThreadWatch, ms, watchdog};

use crate::failure;

/// Each run's order and timing, as text. It has enough timers to fill a bucket of the timer queue.
fn histories(runs: u64) -> Vec<String> {
    let histories = Log::new();
    explore(runs, || async {
        let (log, start) = (Log::new(), Instant::now());
        for number in 0..100 {
            let timer_log = log.clone();
            set_timeout(ms(number), move || {
                timer_log.push((number, start.elapsed()))
            });
            set_immediate(log.pusher((number, ms(0))));
        }
        sleep(ms(1000)).await;
        histories.push(format!("history: {:?}", log.take()));
    });
    histories.take()
}

/// Runs the test `name` in a new process with the seed set, and returns all that it printed.
fn output_with_seed(name: &str, seed: &str) -> String {
    let output = Command::new(env::current_exe().unwrap())
        .args([name, "--exact", "--nocapture"])
        .env("MICROTICK_SEED", seed)
        .output()
        .unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

const REPLAYING_TEST: &str = "reporting::the_variable_replays_exactly_one_run";

#[test]
fn the_variable_replays_exactly_one_run() {
    let histories = histories(8);
    if env::var_os("MICROTICK_SEED").is_some() {
        return println!("\n{}", histories.join("\n"));
    }
    assert_ne!(histories[0], histories[7]);
    for seed in [0, 7] {
        let output = output_with_seed(REPLAYING_TEST, &seed.to_string());
        let replayed = output.lines().filter(|line| line.starts_with("history"));
        assert_eq!(replayed.collect::<Vec<_>>(), [&histories[seed]]);
    }
}

#[test]
fn a_seed_that_is_no_number_is_refused() {
    let output = output_with_seed(REPLAYING_TEST, "seven");
    assert!(output.contains("MICROTICK_SEED is \"seven\""), "{output}");
    assert!(output.contains("1 failed"), "{output}");
}

#[test]
fn the_first_failure_ends_the_search_and_gives_its_seed() {
    let runs = Cell::new(0);
    let message = failure(|| {
        explore(100, || async {
            assert!(runs.replace(runs.get() + 1) != 4, "planted");
        });
    });
    assert_eq!(runs.get(), 5);
    assert_eq!(
        message,
        "the run with seed 4 failed: planted\nreplay it with MICROTICK_SEED=4"
    );
}

#[test]
fn a_panic_that_nobody_collects_fails_the_run() {
    let plants: [fn(); 3] = [
        || drop(spawn(async { panic!("planted") })),
        || _ = set_timeout(ms(1), || panic!("planted")),
        || {
            let bomb = OnDrop::new(|| panic!("planted"));
            set_timeout(ms(60_000), || drop(bomb));
        },
    ];
    for plant in plants {
        let message = failure(|| {
            explore(1, || async {
                plant();
                sleep(ms(1000)).await;
            });
        });
        assert!(message.contains("seed 0 failed: planted"), "{message}");
    }
}

#[test]
fn starvation_fails_the_run() {
    let spin = || async {
        set_timeout(ms(1), || {});
        loop {
            yield_microtask().await;
        }
    };
    let message = watchdog(move || failure(|| explore(1, spin)));
    assert!(message.contains("with_priority"), "{message}");
    assert!(message.contains(file!()), "{message}");
}

#[test]
fn a_run_that_never_ends_fails_with_its_seed() {
    let hang_if_late = || async {
        if timeout(ms(11), sleep(ms(10))).await.is_err() {
            pending::<()>().await;
        }
    };
    // Nothing here waits for a thread or a socket, so no patience is too short.
    let explorer = Explorer::new().patience(ms(1));
    let message = watchdog(move || failure(|| explorer.run(hang_if_late)));
    assert!(message.contains("the test is stuck"), "{message}");
    assert!(message.contains("for 1ms"), "{message}");
    assert!(message.contains("MICROTICK_SEED="), "{message}");
}

#[test]
fn a_run_that_waits_for_a_thread_is_not_stuck() {
    explore(3, || async {
        let (sender, receiver) = oneshot::channel();
        let loop_thread = ThreadWatch::current();
        std::thread::spawn(move || {
            loop_thread.until_asleep();
            sender.send(7)
        });
        assert_eq!(receiver.await, Ok(7));
    });
}

#[test]
fn misuse_is_refused() {
    assert!(failure(|| explore(0, || async {})).contains("zero runs"));
    let _event_loop = EventLoop::new().unwrap();
    assert!(failure(|| explore(1, || async {})).contains("has one already"));
}
