//! The programs under microtick, with its default settings.

extern crate real as microtick;

#[path = "../measure.rs"]
mod measure;

use std::cell::Cell;
use std::time::Duration;

use cpu_time::ProcessTime;
use measure::{Fault, Planted, Simulator, Test};
use microtick::Explorer;

struct Microtick;

impl Simulator for Microtick {
    const SETTINGS: &[&str] = &["random", "exhaustive"];

    fn can_inject(_: Fault) -> bool {
        true
    }

    fn run(runs: u64, test: &dyn Fn() -> Test) -> u64 {
        let report = Explorer::new().simulate().runs(runs).check(test);
        report.unwrap().runs()
    }

    /// The time ends when the run after the first failure begins, since the peers do not shrink.
    fn search(bug: &Planted, setting: usize, _: u64) -> (bool, Duration) {
        let search = Explorer::new()
            .simulate()
            .datagram_loss(bug.needs == Fault::Loss);
        let search = match Self::SETTINGS[setting] {
            "random" => search.runs(100_000),
            _ => search.exhaustive(bug.deviations),
        };
        let (start, has_passed, mut time) = (ProcessTime::now(), &Cell::new(true), None);
        let result = search.check(|| {
            if !has_passed.replace(false) {
                time.get_or_insert_with(|| start.elapsed());
            }
            async move {
                (bug.test)(false).await;
                has_passed.set(true);
            }
        });
        let time = time.unwrap_or_else(|| start.elapsed());
        let is_found = result.is_err_and(|failure| failure.to_string().contains(bug.symptom));
        (is_found, time)
    }
}

fn main() {
    measure::main::<Microtick>();
}
