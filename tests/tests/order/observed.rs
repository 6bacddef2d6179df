//! A random program does exactly the same whether or not anything watches its loop.

// Only Linux is known to deliver on loopback within the call that sends.
#![cfg(target_os = "linux")]

use std::time::Duration;

use microtick::inspect::Recorder;
use microtick::{Builder, EventLoop};
use microtick_tests::stress::{Settings, Tally, run_program_on};
use microtick_tests::watchdog;

const HOUR: Duration = Duration::from_secs(3600);

/// Compares the whole trace of each program with that on a loop which `configure` and `on_start` have
/// given an observer.
fn assert_unchanged<T: 'static>(configure: fn(Builder) -> Builder, on_start: fn() -> T) {
    let mut total = Tally::default();
    for seed in 0..30 {
        let settings = Settings {
            seed,
            steps: 200,
            threads: 0,
            has_mishaps: seed % 2 == 0,
        };
        let ((tally, bare), (_, observed)) = watchdog(move || {
            let builder = || EventLoop::builder().virtual_time();
            let bare = run_program_on(builder(), settings, || {});
            (
                bare,
                run_program_on(configure(builder()), settings, on_start),
            )
        });
        let alike = bare
            .iter()
            .zip(&observed)
            .take_while(|(a, b)| a == b)
            .count();
        assert_eq!(
            bare.get(alike),
            observed.get(alike),
            "seed {seed}, step {alike}"
        );
        total.sockets += tally.sockets;
        total.channels += tally.channels;
        total.files += tally.files;
    }
    assert!(
        total.sockets.min(total.channels).min(total.files) > 10,
        "{total:?}"
    );
}

#[test]
fn a_recorder_changes_no_program() {
    assert_unchanged(|builder| builder, Recorder::start);
}

#[test]
fn timing_each_turn_changes_no_program() {
    assert_unchanged(|builder| builder.long_turn(HOUR), || {});
}

#[test]
fn a_watchdog_changes_no_program() {
    assert_unchanged(|builder| builder.watchdog(HOUR), || {});
}

#[cfg(feature = "tracing")]
#[test]
fn spans_change_no_program() {
    assert_unchanged(
        |builder| builder,
        || {
            let format = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
            tracing::subscriber::set_default(format.with_writer(std::io::sink).finish())
        },
    );
}
