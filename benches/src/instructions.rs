//! Counts each runtime's instructions for one operation, which a busy machine hardly disturbs.

use std::path::Path;

use crate::child::Measurement;
use crate::meter::Length;
use crate::runtimes::Name;
use crate::table::Row;
use crate::workloads::Workload;

/// Caps every workload's size, so that a count takes seconds.
pub(crate) const LARGEST_SIZE: u64 = 100_000;

const BATCHES: u64 = 3;

pub(crate) fn measurement(
    workload: &'static Workload,
    runtime: Name,
    largest_size: u64,
) -> Measurement {
    Measurement {
        workload,
        runtime,
        size: workload.size.min(largest_size),
        length: Length::Batches(BATCHES),
    }
}

/// Leaves each runtime's profile in the directory `profiles`, if one is given.
pub(crate) fn count(
    workload: &'static Workload,
    runtimes: &[Name],
    largest_size: u64,
    profiles: Option<&Path>,
) -> Row {
    let cells = workload.among(runtimes).into_iter().map(|runtime| {
        let profile = profiles.map(|path| path.join(format!("{}.{runtime}", workload.name)));
        let count =
            measurement(workload, runtime, largest_size).count_instructions(profile.as_deref());
        (runtime, count.map(|count| vec![count]))
    });
    Row {
        workload,
        cells: cells.collect(),
    }
}
