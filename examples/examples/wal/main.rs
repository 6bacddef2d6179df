//! A write-ahead log with snapshots, checked under power cuts and a disk that fails.
//!
//! ```text
//! cargo run --example wal                     # every run with up to two deviations passes
//! cargo run --example wal -- forgotten-sync   # or unsynced-rename, torn-record, ignored-error: a story
//! cargo run --release --example wal -- 3      # every run with up to three
//! ```

mod scenarios;
mod store;

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use microtick::{Explorer, Failure};
use store::Bug;

fn main() -> ExitCode {
    let (mut bug, mut deviations) = (None, 2);
    for argument in env::args().skip(1) {
        match (argument.as_str(), argument.parse()) {
            ("forgotten-sync", _) => bug = Some(Bug::ForgottenSync),
            ("unsynced-rename", _) => bug = Some(Bug::UnsyncedRename),
            ("torn-record", _) => bug = Some(Bug::TornRecord),
            ("ignored-error", _) => bug = Some(Bug::IgnoredError),
            (_, Ok(number)) => deviations = number,
            _ => {
                eprintln!(
                    "usage: wal [forgotten-sync | unsynced-rename | torn-record | ignored-error] \
                     [DEVIATIONS]"
                );
                return ExitCode::from(2);
            }
        }
    }
    // The store makes one call at a time and has no timer, so a slow call would change nothing.
    let search = Explorer::new().simulate().max_delay(Duration::ZERO);
    match check(bug, search.exhaustive(deviations)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            println!("{failure}");
            ExitCode::FAILURE
        }
    }
}

fn check(bug: Option<Bug>, search: Explorer) -> Result<(), Failure> {
    let report = search.check(|| scenarios::power_fails(bug))?;
    println!("the power fails: {report}");
    let report = search.check(|| scenarios::power_fails_after_a_crash(bug))?;
    println!("the power fails after a crash: {report}");
    let search = search.disk_errors(true);
    let report = search.check(|| scenarios::disk_fails(bug, 3))?;
    println!("the disk fails: {report}");
    Ok(())
}
