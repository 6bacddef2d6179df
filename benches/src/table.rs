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
    /// Instead of each workload's own.
    pub(crate) rounds: Option<usize>,
    /// Instead of each workload's own.
    pub(crate) millis: Option<u64>,
    /// Caps every workload's size.
    pub(crate) largest_size: u64,
}

/// A runtime's figure in each round, or why it was skipped.
pub(crate) type Cell = io::Result<Vec<f64>>;

#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) workload: &'static Workload,
    /// Only for the runtimes that have the workload.
    pub(crate) cells: Vec<(Name, Cell)>,
}

impl Plan {
    pub(crate) fn measure(&self, workload: &'static Workload) -> Row {
        let rounds = self.rounds.unwrap_or(workload.rounds);
        let time = Duration::from_millis(self.millis.unwrap_or(workload.millis));
        let cells = alternate(&workload.among(&self.runtimes), rounds, |runtime| {
            let measurement = Measurement {
                workload,
                runtime,
                size: workload.size.min(self.largest_size),
                length: Length::Time(time),
            };
            Ok(measurement.run_in_child()?.reading.figure)
        });
        Row { workload, cells }
    }
}

/// Each round has another order, so that no runtime always follows the same one, whose sockets and
/// rings the kernel may still be clearing up. A runtime that fails once is out, and keeps none of its
/// figures.
pub(crate) fn alternate<R: Copy>(
    runtimes: &[R],
    rounds: usize,
    mut measure: impl FnMut(R) -> io::Result<f64>,
) -> Vec<(R, Cell)> {
    let mut cells: Vec<_> = runtimes
        .iter()
        .map(|&name| (name, Ok(Vec::new())))
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        let mut order: Vec<_> = cells.iter_mut().collect();
        random.shuffle(&mut order);
        for (runtime, cell) in order {
            let Ok(figures) = cell else { continue };
            match measure(*runtime) {
                Ok(figure) => figures.push(figure),
                Err(error) => *cell = Err(error),
            }
        }
    }
    cells
}

impl Row {
    /// The runtimes that were not skipped, and their figures.
    pub(crate) fn figures(&self) -> impl Iterator<Item = (Name, &[f64])> {
        self.cells
            .iter()
            .filter_map(|(name, cell)| Some((*name, cell.as_deref().ok()?)))
    }

    /// The best peer's figure over microtick's. Each round gives a ratio, so that what the machine's
    /// speed does between rounds cancels out.
    pub(crate) fn ratio(&self) -> Option<Summary> {
        let (_, ours) = self.figures().find(|(name, _)| *name == Name::Microtick)?;
        let peers = self.figures().filter(|(name, _)| name.is_peer());
        let ratios = peers.map(|(_, theirs)| Summary::of_ratios(theirs, ours));
        ratios.min_by(|a, b| a.median.total_cmp(&b.median))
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
            let figures = median.map(|median| vec![median]);
            figures.ok_or_else(|| io::Error::other("no ring"))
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
    use super::Name::{Epoll, Microtick, Smol, Tokio};
    use super::*;

    #[test]
    fn each_round_measures_every_runtime_and_each_gets_to_follow_each() {
        let (all, mut order) = ([Microtick, Tokio, Smol], Vec::new());
        alternate(&all, 21, |runtime| {
            order.push(runtime);
            Ok(1.0)
        });
        assert_eq!(order.len(), 63);
        for runtime in all {
            assert!(order.chunks(3).all(|round| round.contains(&runtime)));
            assert!(
                all.iter()
                    .all(|&next| order.windows(2).any(|pair| pair == [runtime, next]))
            );
        }
    }

    #[test]
    fn a_runtime_that_failed_is_left_out() {
        let mut tries = 0;
        let cells = alternate(&[Microtick, Smol], 3, |runtime| {
            tries += usize::from(runtime == Smol);
            match (runtime, tries) {
                (Smol, 2) => Err(io::Error::other("crashed")),
                _ => Ok(1.0),
            }
        });
        let rounds: Vec<_> = cells
            .into_iter()
            .map(|(_, cell)| Some(cell.ok()?.len()))
            .collect();
        assert_eq!((rounds, tries), (vec![Some(3), None], 2));
    }

    #[test]
    fn the_ratio_pairs_the_rounds_and_takes_the_best_peer_but_not_the_floor() {
        let mut row = Row::example(&[]);
        row.cells = vec![
            (Microtick, Ok(vec![1.0, 10.0, 100.0])),
            (Tokio, Ok(vec![3.0, 30.0, 300.0])),
            (Smol, Ok(vec![2.0, 50.0, 200.0])),
            (Epoll, Ok(vec![1.0, 1.0, 1.0])),
        ];
        assert_eq!(row.ratio().unwrap().median, 2.0);
    }
}
