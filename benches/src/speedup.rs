//! Compares microtick's time in two builds of this program.

use std::path::Path;
use std::time::Duration;
use std::{env, io};

use crate::child::Measurement;
use crate::meter::Length;
use crate::runtimes::Name;
use crate::table::alternate;
use crate::workloads::Workload;

/// The figure of each round, in the base build and in this one.
#[derive(Debug)]
pub(crate) struct Speedup {
    pub(crate) workload: &'static Workload,
    pub(crate) before: Vec<f64>,
    pub(crate) after: Vec<f64>,
}

impl Speedup {
    pub(crate) fn measure(workload: &'static Workload, base: &Path) -> io::Result<Self> {
        let measurement = Measurement {
            workload,
            runtime: Name::Microtick,
            size: workload.size,
            length: Length::Time(Duration::from_millis(workload.millis)),
        };
        let this = env::current_exe()?;
        let mut cells = alternate(&[base, &this], workload.rounds, |program| {
            Ok(measurement.run_in(program)?.reading.figure)
        });
        let mut next = || cells.remove(0).1;
        Ok(Self {
            workload,
            before: next()?,
            after: next()?,
        })
    }
}
