//! The workloads and their targets. Each is written once, for any [`Runtime`].

mod net;
mod partner;
mod tasks;
mod timers;

use std::io;

use crate::meter::{Length, Memory, Outcome, Reading};
use crate::runtimes::{Needs, Runtime, wake_self};
use crate::target::Target::{self, AtMost, TimesBest, TimesTokio};

/// The code that a workload runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Job {
    SpawnAndJoin,
    WakeSelf,
    WakeInPairs,
    SetAndCancel,
    ManySleepers,
    Lateness,
    Yield,
    EchoToThread,
    EchoToTask,
    Hyper,
    RoundTrip,
    IdleBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Nanoseconds,
    Bytes,
}

/// One row of the table.
#[derive(Debug)]
pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    job: Job,
    /// How many tasks, pairs, timers or connections there are, or else operations in a batch.
    pub(crate) size: u64,
    pub(crate) must_and_aim: Option<[Target; 2]>,
}

pub(crate) const ALL: &[Workload] = &[
    Workload {
        name: "spawn",
        title: "Spawn and join, in batches of 1,000",
        job: Job::SpawnAndJoin,
        size: 1000,
        must_and_aim: Some([TimesBest(2.0), TimesBest(4.0)]),
    },
    Workload {
        name: "wake-self",
        title: "100 tasks waking themselves",
        job: Job::WakeSelf,
        size: 100,
        must_and_aim: Some([TimesBest(1.8), TimesBest(4.0)]),
    },
    Workload {
        name: "wake-pairs",
        title: "50 pairs waking each other",
        job: Job::WakeInPairs,
        size: 50,
        must_and_aim: Some([TimesBest(1.8), TimesBest(4.0)]),
    },
    Workload {
        name: "timer-cancel",
        title: "Set, poll and cancel a timer behind 100,000",
        job: Job::SetAndCancel,
        size: 100_000,
        must_and_aim: Some([TimesBest(1.3), TimesBest(2.5)]),
    },
    Workload {
        name: "timer-fire",
        title: "CPU for each of 500,000 sleeping tasks",
        job: Job::ManySleepers,
        size: 500_000,
        must_and_aim: Some([TimesBest(1.5), TimesBest(3.0)]),
    },
    Workload {
        name: "timer-lateness",
        title: "Median lateness of a 1 ms sleep",
        job: Job::Lateness,
        size: 10,
        must_and_aim: Some([TimesTokio(10.0), TimesBest(1.0)]),
    },
    Workload {
        name: "yield-1",
        title: "Macrotask yield, 1 task",
        job: Job::Yield,
        size: 1,
        must_and_aim: Some([TimesBest(1.0), TimesBest(3.0)]),
    },
    Workload {
        name: "yield-100",
        title: "Macrotask yield, 100 tasks",
        job: Job::Yield,
        size: 100,
        must_and_aim: Some([TimesBest(1.0), TimesBest(3.0)]),
    },
    Workload {
        name: "echo-1",
        title: "TCP echo, 1 connection",
        job: Job::EchoToThread,
        size: 1,
        must_and_aim: Some([TimesBest(0.95), TimesBest(1.2)]),
    },
    Workload {
        name: "echo-256",
        title: "TCP echo, 256 connections",
        job: Job::EchoToThread,
        size: 256,
        must_and_aim: Some([TimesBest(0.95), TimesBest(1.2)]),
    },
    Workload {
        name: "echo-4096",
        title: "TCP echo, 4,096 busy connections",
        job: Job::EchoToThread,
        size: 4096,
        must_and_aim: None,
    },
    Workload {
        name: "echo-local",
        title: "TCP echo, both ends on one loop",
        job: Job::EchoToTask,
        size: 1,
        must_and_aim: None,
    },
    Workload {
        name: "hyper",
        title: "hyper under wrk, 64 connections",
        job: Job::Hyper,
        size: 64,
        must_and_aim: Some([TimesBest(0.95), TimesBest(1.2)]),
    },
    Workload {
        name: "thread",
        title: "Round trip with another thread",
        job: Job::RoundTrip,
        size: 100,
        must_and_aim: Some([TimesBest(0.95), TimesBest(1.2)]),
    },
    Workload {
        name: "idle",
        title: "Memory for each of a million idle tasks",
        job: Job::IdleBytes,
        size: 1_000_000,
        must_and_aim: Some([TimesBest(1.0), AtMost(64.0)]),
    },
];

/// Finds a workload by its exact name.
pub(crate) fn named(name: &str) -> Result<&'static Workload, String> {
    ALL.iter()
        .find(|workload| workload.name == name)
        .ok_or_else(|| unknown(ALL.iter().map(|workload| workload.name)))
}

/// Keeps the `rows` whose names start with one of `prefixes`, or all if none is given.
pub(crate) fn select<'a, T>(
    rows: &'a [T],
    name: impl Fn(&T) -> &'static str,
    prefixes: &[String],
) -> io::Result<Vec<&'a T>> {
    let matches = |row: &T, prefix: &String| name(row).starts_with(prefix.as_str());
    if let Some(stray) = prefixes
        .iter()
        .find(|prefix| !rows.iter().any(|row| matches(row, prefix)))
    {
        let remedy = unknown(rows.iter().map(&name));
        return Err(io::Error::other(format!("`{stray}`: {remedy}")));
    }
    let wanted =
        |row: &&T| prefixes.is_empty() || prefixes.iter().any(|prefix| matches(row, prefix));
    Ok(rows.iter().filter(wanted).collect())
}

fn unknown<'a>(names: impl Iterator<Item = &'a str>) -> String {
    format!(
        "no such workload; choose from {}",
        names.collect::<Vec<_>>().join(", ")
    )
}

impl Workload {
    pub(crate) fn unit(&self) -> Unit {
        match self.job {
            Job::IdleBytes => Unit::Bytes,
            _ => Unit::Nanoseconds,
        }
    }

    /// Whether one measurement takes a second or so, however short a one is asked for.
    pub(crate) fn is_long(&self) -> bool {
        matches!(self.job, Job::ManySleepers | Job::Hyper | Job::IdleBytes)
    }

    /// Whether the loop's own work, and not a wait, sets the figure.
    pub(crate) fn is_cpu_bound(&self) -> bool {
        !matches!(
            self.job,
            Job::Lateness | Job::EchoToThread | Job::Hyper | Job::RoundTrip | Job::IdleBytes
        )
    }

    /// Starts the runtime `R` on this thread, and measures it.
    pub(crate) fn run<R: Runtime>(&self, size: u64, length: Length) -> io::Result<Outcome> {
        use Needs::{Io, Tasks, Timers};
        match self.job {
            Job::SpawnAndJoin => in_task::<R>(Tasks, tasks::spawn_and_join::<R>(size, length)),
            Job::WakeSelf => {
                in_task::<R>(Tasks, tasks::take_turns::<R, _>(size, length, wake_self))
            }
            Job::WakeInPairs => in_task::<R>(Tasks, tasks::wake_in_pairs::<R>(size, length)),
            Job::SetAndCancel => in_task::<R>(Timers, timers::set_and_cancel::<R>(size, length)),
            Job::ManySleepers => in_task::<R>(Timers, timers::many_sleepers::<R>(size)),
            Job::Lateness => in_task::<R>(Timers, timers::lateness::<R>(size, length)),
            Job::Yield => in_task::<R>(Io, tasks::yield_to_loop::<R>(size, length)),
            Job::EchoToThread => in_task::<R>(Io, net::echo_to_thread::<R>(size, length)),
            Job::EchoToTask => in_task::<R>(Io, net::echo_to_task::<R>(size, length)),
            Job::Hyper => in_task::<R>(Io, net::hyper_under_wrk::<R>(size, length)),
            Job::RoundTrip => in_task::<R>(Tasks, tasks::round_trip_with_thread(size, length)),
            Job::IdleBytes => in_task::<R>(Tasks, tasks::idle_bytes::<R>(size)),
        }
    }
}

/// Most peers wake the future given to `block_on` by a slower path than a task, so the workload
/// runs as a task.
fn in_task<R: Runtime>(
    needs: Needs,
    workload: impl Future<Output = io::Result<Reading>> + 'static,
) -> io::Result<Outcome> {
    let measured = async {
        let before = Memory::read()?.now;
        let reading = R::spawn(workload).await?;
        let peak_bytes = Memory::read()?.peak.saturating_sub(before);
        Ok(Outcome {
            reading,
            peak_bytes,
        })
    };
    R::block_on(needs, measured)
        .map_err(|error| io::Error::other(format!("cannot start: {error}")))?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(prefixes: &[&str]) -> io::Result<Vec<&'static str>> {
        let prefixes: Vec<_> = prefixes.iter().map(ToString::to_string).collect();
        let rows = select(ALL, |workload| workload.name, &prefixes)?;
        Ok(rows.iter().map(|workload| workload.name).collect())
    }

    #[test]
    fn prefixes_select_workloads_in_the_order_of_the_table() {
        assert_eq!(
            selected(&["idle", "wake"]).unwrap(),
            ["wake-self", "wake-pairs", "idle"]
        );
        assert_eq!(selected(&[]).unwrap().len(), ALL.len());
    }

    #[test]
    fn a_prefix_that_matches_nothing_is_refused_with_the_choices() {
        let error = selected(&["wake", "spwan"]).unwrap_err().to_string();
        assert!(error.starts_with("`spwan`: no such workload; choose from spawn, "));
    }
}
