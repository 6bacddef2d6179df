//! Measures microtick beside its peers, on Linux. `benches/README.md` gives the method.

mod child;
#[cfg(feature = "full")]
mod filter;
mod growth;
mod instructions;
mod meter;
mod regressions;
mod report;
mod runtimes;
mod speedup;
mod statistics;
mod table;
mod workloads;

use std::io;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum};

use crate::child::Measurement;
use crate::meter::Length;
use crate::regressions::Change;
use crate::report::{markdown, svg, write};
use crate::runtimes::Name;
use crate::speedup::Speedup;
use crate::table::{Plan, Row};
use crate::workloads::Workload;

/// Caps every workload's size in a quick run.
const QUICK_SIZE: u64 = 5000;

/// Measures microtick beside its peers.
#[derive(Parser)]
enum Command {
    /// Compare the runtimes, in alternating rounds
    Table(TableOptions),
    /// Compare the runtimes' instructions for one operation, with callgrind
    Instructions(InstructionsOptions),
    /// Count instructions and memory at two sizes, with callgrind
    Growth(GrowthOptions),
    /// Fail if microtick takes too many more instructions here than in another build
    Regressions(RegressionsOptions),
    /// Compare microtick's time here and in another build, in alternating rounds
    Speedup(BuildOptions),
    /// Run one workload on one runtime in this process, for a profiler
    Run(RunOptions),
    /// Copy standard input to standard output in upper case, as the `filter` workloads do
    #[cfg(feature = "full")]
    Filter(filter::Filter),
}

#[derive(Args)]
struct CommonOptions {
    /// Only the workloads whose names start with one of these
    workloads: Vec<String>,
    /// Only check that everything runs: the figures mean nothing
    #[arg(long)]
    quick: bool,
    /// Also write the table to this file
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

#[derive(Args)]
struct RuntimeFilter {
    /// Only these runtimes, separated by commas
    #[arg(long, value_delimiter = ',')]
    runtimes: Vec<Name>,
}

#[derive(Args)]
struct TableOptions {
    #[command(flatten)]
    common: CommonOptions,
    #[command(flatten)]
    filter: RuntimeFilter,
    /// How often each runtime is measured, instead of each workload's own number
    #[arg(long, conflicts_with = "quick")]
    rounds: Option<NonZeroUsize>,
    /// How long one measurement lasts, instead of each workload's own time
    #[arg(long, conflicts_with = "quick")]
    millis: Option<u64>,
    /// Write a chart to this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

#[derive(Args)]
struct InstructionsOptions {
    #[command(flatten)]
    common: CommonOptions,
    #[command(flatten)]
    filter: RuntimeFilter,
    /// Keep callgrind's profiles in this directory, as WORKLOAD.RUNTIME
    #[arg(long, value_name = "DIRECTORY")]
    profiles: Option<PathBuf>,
}

#[derive(Args)]
struct GrowthOptions {
    #[command(flatten)]
    common: CommonOptions,
    /// The runtime to measure
    #[arg(long, default_value = "microtick")]
    runtime: Name,
}

#[derive(Args)]
struct RegressionsOptions {
    #[command(flatten)]
    build: BuildOptions,
    /// The factor by which a count may grow
    #[arg(long, default_value = "1.02")]
    limit: f64,
}

#[derive(Args)]
struct BuildOptions {
    /// This program, built against the microtick to compare with
    base: PathBuf,
    #[arg(required = true, value_parser = workloads::named)]
    workloads: Vec<&'static Workload>,
}

#[derive(Args)]
struct RunOptions {
    #[arg(value_parser = workloads::named)]
    workload: &'static Workload,
    runtime: Name,
    /// How many tasks, timers or connections, instead of the table's number
    #[arg(long)]
    size: Option<NonZeroU64>,
    /// Repeat for this long
    #[arg(long, default_value = "1000")]
    millis: u64,
    /// Repeat this many times instead, for counts that can be compared
    #[arg(long, conflicts_with = "millis")]
    batches: Option<NonZeroU64>,
}

fn main() -> ExitCode {
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build; use `cargo run --release` for real figures");
    }
    let result = match Command::parse() {
        Command::Table(options) => compare(options),
        Command::Instructions(options) => count(options),
        Command::Growth(options) => grow(options),
        Command::Regressions(options) => count_builds(options),
        Command::Speedup(options) => time_builds(options),
        Command::Run(options) => run(options),
        #[cfg(feature = "full")]
        Command::Filter(filter) => filter.run_here(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn compare(options: TableOptions) -> io::Result<()> {
    let common = options.common;
    let selected = workloads::select(workloads::ALL, |workload| workload.name, &common.workloads)?;
    let runtimes = options.filter.selected();
    let plan = if common.quick {
        Plan {
            runtimes,
            rounds: Some(1),
            millis: Some(10),
            largest_size: QUICK_SIZE,
        }
    } else {
        Plan {
            runtimes,
            rounds: options.rounds.map(NonZeroUsize::get),
            millis: options.millis,
            largest_size: u64::MAX,
        }
    };

    let mut rows = Vec::new();
    for workload in selected {
        eprintln!("Measuring {}", workload.name);
        rows.push(plan.measure(workload));
    }
    common.publish("Medians", &markdown::comparison(&plan.runtimes, &rows))?;
    if let Some(path) = options.svg {
        write(&path, &svg::chart(&rows))?;
    }
    require_microtick(&rows)
}

fn count(options: InstructionsOptions) -> io::Result<()> {
    let common = options.common;
    let all: Vec<_> = workloads::ALL
        .iter()
        .filter(|workload| workload.is_cpu_bound)
        .collect();
    let runtimes = options.filter.selected();
    let largest_size = if common.quick {
        QUICK_SIZE
    } else {
        instructions::LARGEST_SIZE
    };
    let profiles = options.profiles.as_deref();
    let mut rows = Vec::new();
    for workload in workloads::select(&all, |workload| workload.name, &common.workloads)? {
        eprintln!("Measuring {}", workload.name);
        rows.push(instructions::count(
            workload,
            &runtimes,
            largest_size,
            profiles,
        ));
    }
    let caption = "Instructions in user space for one operation, counted by callgrind";
    common.publish(caption, &markdown::instructions(&runtimes, &rows))?;
    require_microtick(&rows)
}

/// A loss to a peer is a result, not a failure: only microtick being unable to run is one.
fn require_microtick(rows: &[Row]) -> io::Result<()> {
    if rows
        .iter()
        .flat_map(Row::skipped)
        .any(|(runtime, _)| runtime == Name::Microtick)
    {
        return Err(io::Error::other("microtick could not run every workload"));
    }
    Ok(())
}

fn grow(GrowthOptions { common, runtime }: GrowthOptions) -> io::Result<()> {
    let shrink = if common.quick { 100 } else { 1 };
    let mut rows = Vec::new();
    let cases = growth::cases(runtime);
    for case in workloads::select(&cases, |case| case.workload, &common.workloads)? {
        eprintln!("Measuring {}", case.workload);
        rows.push(case.measure(runtime, shrink)?);
    }
    let caption = format!(
        "Growth of {runtime}, against a limit of {}×,",
        growth::LIMIT
    );
    common.publish(&caption, &markdown::growth(&rows))
}

fn count_builds(RegressionsOptions { build, limit }: RegressionsOptions) -> io::Result<()> {
    let measure = |workload| Change::measure(workload, &build.base);
    let changes = build.workloads.iter().copied().map(measure);
    let changes = changes.collect::<io::Result<Vec<_>>>()?;
    print!("{}", markdown::changes(&changes));
    regressions::judge(&changes, limit)
}

fn time_builds(build: BuildOptions) -> io::Result<()> {
    let measure = |workload| Speedup::measure(workload, &build.base);
    let speedups = build.workloads.iter().copied().map(measure);
    let table = markdown::speedups(&speedups.collect::<io::Result<Vec<_>>>()?);
    print!("Medians on {}.\n\n{table}", report::machine()?);
    Ok(())
}

fn run(options: RunOptions) -> io::Result<()> {
    let measurement = Measurement {
        workload: options.workload,
        runtime: options.runtime,
        size: options.size.map_or(options.workload.size, NonZeroU64::get),
        length: match options.batches {
            Some(batches) => Length::Batches(batches.get()),
            None => Length::Time(Duration::from_millis(options.millis)),
        },
    };
    measurement.run_here()
}

impl RuntimeFilter {
    /// In the order of the table's columns.
    fn selected(&self) -> Vec<Name> {
        let wanted = |name: &Name| self.runtimes.is_empty() || self.runtimes.contains(name);
        Name::value_variants()
            .iter()
            .copied()
            .filter(wanted)
            .collect()
    }
}

impl CommonOptions {
    /// Prints first, so that a file that cannot be written does not lose the run.
    fn publish(&self, caption: &str, table: &str) -> io::Result<()> {
        let text = if self.quick {
            format!("A quick run at reduced sizes: the figures mean nothing.\n\n{table}")
        } else {
            format!("{caption} on {}.\n\n{table}", report::machine()?)
        };
        print!("{text}");
        self.markdown
            .as_ref()
            .map_or(Ok(()), |path| write(path, &text))
    }
}
