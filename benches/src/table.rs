//! Measures every runtime on a workload, in alternating rounds.

use std::io;
use std::time::Duration;

use crate::child::Measurement;
use crate::meter::Length;
use crate::runtimes::Name;
use crate::statistics::Summary;
use crate::workloads::Workload;

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) runtimes: Vec<Name>,
    pub(crate) rounds: usize,
    pub(crate) time: Duration,
    /// Caps every workload's size.
    pub(crate) largest_size: u64,
}

#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) workload: &'static Workload,
    /// For each runtime, its figures or why it was skipped.
    pub(crate) cells: Vec<(Name, io::Result<Summary>)>,
}

impl Plan {
    /// The rounds of a workload whose measurements are long.
    pub(crate) fn long_rounds(&self) -> usize {
        self.rounds.div_ceil(3)
    }

    pub(crate) fn measure(&self, workload: &'static Workload) -> Row {
        let rounds = if workload.is_long() {
            self.long_rounds()
        } else {
            self.rounds
        };
        let cells = alternate(&self.runtimes, rounds, |runtime| {
            let measurement = Measurement {
                workload,
                runtime,
                size: workload.size.min(self.largest_size),
                length: Length::Time(self.time),
            };
            Ok(measurement.run_in_child()?.reading.figure)
        });
        Row { workload, cells }
    }
}

/// Each round starts one runtime further on, so that none always goes first. A runtime that fails
/// once is out, and keeps none of its figures.
fn alternate(
    runtimes: &[Name],
    rounds: usize,
    mut measure: impl FnMut(Name) -> io::Result<f64>,
) -> Vec<(Name, io::Result<Summary>)> {
    let mut samples: Vec<_> = runtimes.iter().map(|_| Ok(Vec::new())).collect();
    for round in 0..rounds {
        for index in (0..runtimes.len()).map(|place| (round + place) % runtimes.len()) {
            let Ok(figures) = &mut samples[index] else {
                continue;
            };
            match measure(runtimes[index]) {
                Ok(figure) => figures.push(figure),
                Err(error) => samples[index] = Err(error),
            }
        }
    }
    let summaries = samples
        .into_iter()
        .map(|figures| Ok(Summary::of(&figures?)));
    runtimes.iter().copied().zip(summaries).collect()
}

impl Row {
    pub(crate) fn medians(&self) -> impl Iterator<Item = (Name, f64)> {
        self.cells
            .iter()
            .filter_map(|(name, cell)| Some((*name, cell.as_ref().ok()?.median)))
    }

    pub(crate) fn median(&self, runtime: Name) -> Option<f64> {
        self.medians()
            .find_map(|(name, median)| (name == runtime).then_some(median))
    }

    /// The best peer's figure over microtick's.
    pub(crate) fn ratio(&self) -> Option<f64> {
        let peers = self.medians().filter(|(name, _)| *name != Name::Microtick);
        let best = peers.map(|(_, median)| median).reduce(f64::min)?;
        Some(best / self.median(Name::Microtick)?)
    }

    pub(crate) fn skipped(&self) -> impl Iterator<Item = (Name, &io::Error)> {
        self.cells
            .iter()
            .filter_map(|(name, cell)| Some((*name, cell.as_ref().err()?)))
    }

    /// A row of the first workload with these medians, where `None` is a skipped runtime.
    #[cfg(test)]
    pub(crate) fn example(medians: &[(Name, Option<f64>)]) -> Self {
        let cell = |median: Option<f64>| {
            let summary = median.map(|median| Summary::of(&[median]));
            summary.ok_or_else(|| io::Error::other("no ring"))
        };
        Self {
            workload: &crate::workloads::ALL[0],
            cells: medians
                .iter()
                .map(|&(name, median)| (name, cell(median)))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Name::{Microtick, Smol, Tokio};
    use super::*;

    #[test]
    fn rounds_rotate_and_leave_out_a_runtime_that_failed() {
        let mut order = Vec::new();
        let cells = alternate(&[Microtick, Tokio, Smol], 3, |runtime| {
            order.push(runtime);
            match order.len() {
                5 => Err(io::Error::other("crashed")),
                turn => Ok(turn as f64),
            }
        });
        assert_eq!(
            order,
            [
                Microtick, Tokio, Smol, Tokio, Smol, Microtick, Microtick, Tokio
            ]
        );
        let medians: Vec<_> = cells
            .into_iter()
            .map(|(_, cell)| Some(cell.ok()?.median))
            .collect();
        assert_eq!(medians, [Some(6.0), Some(4.0), None]);
    }
}
