//! A process that is stopped, as by Ctrl-Z, has had no long turn.

#![cfg(unix)]

use std::process::Command;
use std::time::Duration;

use microtick::time::{set_timeout, sleep};
use microtick::{Builder, EventLoop};
use microtick_tests::{in_child_process, ms};

/// A loop does that when it first waits. On a busy machine a real sleep may be over before then.
fn install_the_handler() {
    let event_loop = EventLoop::builder().virtual_time().build().unwrap();
    event_loop.block_on(async { sleep(ms(1)).await });
}

/// What a process writes to standard error if, while a timer waits, a task runs a shell's `script`.
fn stderr_after(builder: fn() -> Builder, script: &'static str) -> Option<String> {
    let output = in_child_process(move || {
        install_the_handler();
        builder().build().unwrap().block_on(async {
            set_timeout(Duration::from_secs(3600), || {});
            assert!(
                Command::new("sh")
                    .args(["-c", script])
                    .status()
                    .unwrap()
                    .success()
            );
        });
    })?;
    Some(String::from_utf8(output.stderr).unwrap())
}

const STOP: &str = "kill -STOP $PPID; sleep 2.5; kill -CONT $PPID";

#[test]
fn a_stop_is_not_reported_as_a_long_turn() {
    stderr_after(EventLoop::builder, STOP).inspect(|text| assert_eq!(text, ""));
}

#[test]
fn a_stop_is_not_reported_by_a_threshold_or_the_watchdog() {
    let builder = || {
        EventLoop::builder()
            .long_turn(ms(2_000))
            .watchdog(ms(2_000))
    };
    stderr_after(builder, STOP).inspect(|text| assert_eq!(text, ""));
}

#[test]
fn a_call_that_blocks_as_long_as_a_stop_is_reported() {
    let builder = || EventLoop::builder().watchdog(ms(500));
    if let Some(text) = stderr_after(builder, "sleep 2.5") {
        assert!(
            text.contains("long turn") && text.contains("watchdog"),
            "{text}"
        );
    }
}

#[test]
fn a_long_turn_after_an_earlier_stop_is_reported() {
    let output = in_child_process(|| {
        install_the_handler();
        let stop = Command::new("sh")
            .args(["-c", "kill -STOP $PPID; kill -CONT $PPID"])
            .status();
        assert!(stop.unwrap().success());
        microtick::block_on(async {
            sleep(ms(100)).await;
            set_timeout(Duration::from_secs(3600), || {});
            std::thread::sleep(ms(1_200));
        });
    });
    if let Some(output) = output {
        assert!(
            String::from_utf8(output.stderr)
                .unwrap()
                .contains("long turn")
        );
    }
}
