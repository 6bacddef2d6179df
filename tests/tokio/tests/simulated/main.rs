//! tokio's large crates, unchanged, in a simulation: under every default deviation, crashes and partitions.

#![cfg(target_os = "linux")]

#[path = "../crates/doubler.rs"]
mod doubler;
mod grpc;
mod web;

use std::time::Duration;

use microtick::Explorer;
use microtick::sim::{self, Machine};
use tokio::time::sleep;

sim::intercept_libc!();

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// `talk` must succeed in random runs, and in each run with one deviation.
#[track_caller]
fn check_on_a_whole_network(start: fn() -> Machine, talk: impl AsyncFn() -> Outcome) {
    let test = || async {
        start();
        talk().await.unwrap();
    };
    Explorer::new().tokio().run(test);
    let report = Explorer::new().tokio().exhaustive(1).check(test).unwrap();
    assert!(report.is_complete() && report.runs() > 10, "{report}");
}

/// `talk` may fail while the server restarts, loses power or is cut off, but must succeed afterwards.
#[track_caller]
fn check_with_faults(start: fn() -> Machine, talk: impl AsyncFn() -> Outcome) {
    let test = |fault: u32| {
        let talk = &talk;
        async move {
            let (server, test) = (start(), Machine::current());
            let harm = async {
                sim::any_moment(ms(100)).await;
                match fault {
                    0 => server.crash(),
                    1 => server.power_cut(),
                    _ => sim::partition(&server, &test),
                }
                sleep(ms(3000)).await;
                sim::heal(&server, &test);
                if !server.is_up() {
                    server.restart();
                }
            };
            _ = tokio::join!(tokio::time::timeout(ms(20_000), talk()), harm);
            sim::calm();
            talk().await.unwrap();
        }
    };
    for fault in 0..3 {
        Explorer::new().tokio().runs(40).run(|| test(fault));
        // With no delay and no short read, each deviation is a moment for the fault.
        let moments = Explorer::new()
            .tokio()
            .max_delay(Duration::ZERO)
            .short_io(false);
        assert!(moments.exhaustive(1).check(|| test(fault)).unwrap().runs() > 5);
    }
}

type Outcome = Result<(), Box<dyn std::error::Error>>;
