//! How the cost of one operation, and memory, change when there is ten times as much to keep.

use std::io;

use crate::child::Measurement;
use crate::meter::Length;
use crate::runtimes::Name;
use crate::workloads;

/// The most that a cost for one operation or item may grow between the two sizes.
pub(crate) const LIMIT: f64 = 1.3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    pub(crate) workload: &'static str,
    pub(crate) title: &'static str,
    /// The smaller size. The larger is ten times this.
    size: u64,
}

/// Every case that `runtime` can run.
pub(crate) fn cases(runtime: Name) -> Vec<Case> {
    let waiters = workloads::WAITERS
        .as_flattened()
        .iter()
        .map(|workload| Case {
            workload: workload.name,
            title: workload.title,
            size: workload.size / 10,
        });
    let can_run = |case: &Case| {
        let workload = workloads::named(case.workload).expect("each case names a workload");
        workload.run_on(runtime).is_some()
    };
    CASES
        .iter()
        .copied()
        .chain(waiters)
        .filter(can_run)
        .collect()
}

const CASES: &[Case] = &[
    Case {
        workload: "spawn",
        title: "Spawn and join, all in one batch",
        size: 100_000,
    },
    Case {
        workload: "wake-self",
        title: "Wake, among tasks that all do",
        size: 100_000,
    },
    Case {
        workload: "idle",
        title: "Spawn a task that stays idle",
        size: 100_000,
    },
    Case {
        workload: "timer-cancel",
        title: "Set and cancel, behind live timers",
        size: 100_000,
    },
    Case {
        workload: "timer-fire",
        title: "Spawn, sleep and finish",
        size: 100_000,
    },
    Case {
        workload: "echo-local",
        title: "Echo, beside idle connections",
        size: 500,
    },
];

/// Each array holds the value at the smaller size, then at the larger.
#[derive(Debug)]
pub(crate) struct Growth {
    pub(crate) case: Case,
    pub(crate) sizes: [u64; 2],
    /// For one operation.
    pub(crate) instructions: [f64; 2],
    /// For one task, timer or connection.
    pub(crate) bytes: [f64; 2],
}

impl Case {
    /// Measures at the case's sizes, each divided by `shrink`.
    pub(crate) fn measure(self, runtime: Name, shrink: u64) -> io::Result<Growth> {
        let workload = workloads::named(self.workload).map_err(io::Error::other)?;
        let sizes = [self.size / shrink, self.size / shrink * 10];
        let [small, large] = sizes.map(|size| {
            let measurement = Measurement {
                workload,
                runtime,
                size,
                length: Length::Batches(1),
            };
            let instructions = measurement.count_instructions(None)?;
            // Under callgrind the process's memory would be mostly callgrind's own.
            let bytes = measurement.run_in_child()?.peak_bytes;
            io::Result::Ok((instructions, bytes as f64 / size as f64))
        });
        let (small, large) = (small?, large?);
        Ok(Growth {
            case: self,
            sizes,
            instructions: [small.0, large.0],
            bytes: [small.1, large.1],
        })
    }
}
