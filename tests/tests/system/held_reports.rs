//! `io::hold_reports`. It holds for the whole process, so each test has one of its own.

use std::process::Command;
use std::{env, panic, thread};

use microtick::io::{HeldReports, hold_reports};
use microtick::{block_on, spawn, yield_now};
use microtick_tests::watchdog;

const RESTORED: &str = "the terminal is restored\n";

fn hold() -> HeldReports {
    hold_reports(|| eprint!("{RESTORED}"))
}

/// Runs `test` in a new process, and gives its standard error before and after [`RESTORED`].
fn around_restoring(test: fn(), check: impl FnOnce(&str, &str)) {
    const VARIABLE: &str = "MICROTICK_TEST_HELD";
    if env::var_os(VARIABLE).is_some() {
        return watchdog(test);
    }
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .envs([(VARIABLE, "1"), ("RUST_BACKTRACE", "0")])
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(stderr.matches(RESTORED).count(), 1, "{stderr}");
    let (before, after) = stderr.split_once(RESTORED).unwrap();
    check(before, after);
}

#[track_caller]
fn assert_in_order(mut text: &str, parts: &[&str]) {
    for part in parts {
        let Some((_, rest)) = text.split_once(part) else {
            panic!("no {part:?} in {text:?}");
        };
        text = rest;
    }
}

fn fail_a_task() {
    block_on(async {
        spawn(async { panic!("in a task") });
        yield_now().await;
    });
}

#[test]
fn reports_and_panics_come_in_order_once_the_terminal_is_restored() {
    let test = || {
        panic::set_hook(Box::new(|_| eprintln!("the earlier hook")));
        let held = hold();
        fail_a_task();
        thread::spawn(|| panic!("on a thread")).join().unwrap_err();
        drop(held);
        fail_a_task();
    };
    around_restoring(test, |before, after| {
        assert_eq!(before, "");
        let task = ["held_reports.rs", "in a task", "microtick: ", "in a task"];
        assert_in_order(after, &task);
        assert_in_order(after, &["in a task", "on a thread", "hook", "microtick: "]);
        assert_eq!(after.matches("the earlier hook").count(), 1);
    });
}

#[test]
fn a_panic_that_unwinds_through_the_guard_is_shown() {
    let test = || {
        block_on(async {
            let _held = hold();
            panic!("in main");
        })
    };
    around_restoring(test, |before, after| {
        assert_eq!(before, "");
        assert!(after.contains("in main"), "{after}");
    });
}

#[test]
fn an_exit_restores_the_terminal_and_loses_nothing() {
    let test = || {
        let _held = hold();
        fail_a_task();
        // On Unix that is std's.
        let exit: fn(i32) -> ! = if cfg!(unix) {
            std::process::exit
        } else {
            microtick::process::exit
        };
        exit(0);
    };
    around_restoring(test, |before, after| {
        assert_eq!(before, "");
        assert_in_order(after, &["in a task", "microtick: "]);
    });
}

#[test]
fn a_panic_that_aborts_restores_the_terminal_and_loses_nothing() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("the second");
        }
    }
    let test = || {
        let (_held, _bomb) = (hold(), Bomb);
        panic!("the first");
    };
    around_restoring(test, |before, after| {
        assert_eq!(before, "");
        assert_in_order(after, &["the first", "the second"]);
    });
}

#[test]
fn reports_wait_for_the_last_holder() {
    let test = || {
        let (first, _last) = (hold_reports(|| {}), hold());
        fail_a_task();
        drop(first);
    };
    around_restoring(test, |before, after| {
        assert_eq!(before, "");
        assert!(after.contains("in a task"), "{after}");
    });
}

#[test]
fn a_flood_of_reports_is_counted_past_the_limit() {
    let test = || {
        let held = hold();
        (0..1003).for_each(|_| drop(panic::catch_unwind(|| panic!("again"))));
        let count = held.count();
        drop(held);
        eprintln!("counted {count}");
    };
    around_restoring(test, |_, after| {
        assert_eq!(after.matches("again").count(), 1000);
        assert_in_order(after, &["3 more reports were left out", "counted 1003"]);
    });
}
