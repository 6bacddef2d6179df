//! Seeded random programs that check the ordering rules as they run.
//!
//! A program's choices follow from its seed and from the order in which its steps run, which
//! threads and the real clock can change. A lost wake shows as a hang, so run it under a watchdog.

mod ledger;
mod steps;
mod system;
mod workers;

use std::net::TcpListener;
use std::rc::Rc;
use std::time::Duration;

use microtick::{Builder, Diagnostic, EventLoop, yield_now};

use self::steps::Program;
use self::workers::Workers;
use crate::reporting_loop;

/// Which program to run.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Decides the steps, and whether the clock is virtual.
    pub seed: u64,
    /// How many tasks and callbacks to start.
    pub steps: u32,
    /// How many threads wake and post. With none, a program on the virtual clock repeats exactly.
    pub threads: usize,
    /// Adds aborts, panics and resets, and sometimes drops the loop halfway.
    pub has_mishaps: bool,
}

/// How much was checked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Each found the microtask queue empty.
    pub macrotasks: u64,
    /// Each was the oldest in the queue.
    pub microtasks: u64,
    /// Each came from another thread, and none was lost.
    pub remote_wakes: u64,
    /// Each gave all of its messages, in order.
    pub channels: u64,
    /// Each gave a byte, or was reset.
    pub sockets: u64,
    /// Each was read back, or dropped in the middle of a write.
    pub files: u64,
    /// Each echoed its input, or was dropped while it ran.
    pub children: u64,
}

/// One run of a task or callback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The state of the program's random numbers, which depends on the order of all earlier steps.
    pub random: u64,
    /// Since the start, on the loop's clock.
    pub time: Duration,
    /// How many turns and polls have started, but for those that files and jobs took.
    pub turns_and_polls: u64,
}

/// Runs one program on a loop of its own, and panics if it breaks a rule.
pub fn run_program(settings: Settings) -> Tally {
    let builder = match settings.seed % 2 {
        0 => EventLoop::builder(),
        _ => EventLoop::builder().virtual_time(),
    };
    run_program_on(builder, settings, || {}).0
}

/// As [`run_program`], on the loop of `builder`. What `on_start` gives is kept until that has gone.
pub fn run_program_on<T>(
    builder: Builder,
    settings: Settings,
    on_start: impl FnOnce() -> T,
) -> (Tally, Vec<Step>) {
    let seed = settings.seed;
    let (event_loop, reports) = reporting_loop(builder);
    let _kept = on_start();
    let workers = Workers::start(settings.threads);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let program = Program::start(settings, workers.queues(), listener);

    if settings.has_mishaps && seed.is_multiple_of(3) {
        event_loop.block_on(async {
            for _ in 0..=seed % 20 {
                yield_now().await;
            }
        });
    } else {
        event_loop.run();
        assert_eq!(program.unfinished(), 0, "seed {seed}: `run` left work");
    }
    program.drop_join_handles();
    drop(event_loop);
    program.stop();

    let mut panics = 0;
    for report in reports.take() {
        match report {
            Diagnostic::Panic { message, .. } if message == steps::PLANNED => panics += 1,
            // A busy machine can stall any turn or job.
            Diagnostic::Starvation { .. }
            | Diagnostic::StalledClock { .. }
            | Diagnostic::LongTurn { .. }
            | Diagnostic::ClockHeldByJobs { .. } => {}
            report => panic!("seed {seed}: {report}"),
        }
    }
    assert_eq!(panics, program.planned_panics(), "seed {seed}");
    assert_eq!(Rc::strong_count(&program), 1, "seed {seed}: a step leaked");
    (program.tally(), program.take_trace())
}
