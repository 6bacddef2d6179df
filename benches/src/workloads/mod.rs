//! What a workload is, and how one is found and started. [`ALL`] lists those of the table.

/// The runs of the workload `module::function::<R>(size, length)`, on the listed runtimes or else on
/// all. `+ run` adds the plain `epoll` loop that does the same.
macro_rules! on {
    ([$($(#[$only:meta])? $runtime:ident),+], $needs:ident, $module:ident::$function:ident $(+ $floor:path)?) => {
        &[
            $($(#[$only])? (crate::runtimes::Name::$runtime, |size, length| {
                use crate::runtimes::{Needs, $runtime};
                let workload = $module::$function::<$runtime>(size, length);
                crate::workloads::in_task::<$runtime>(Needs::$needs, workload)
            }),)+
            $((crate::runtimes::Name::Epoll, $floor),)?
        ]
    };
    ($needs:ident, $($workload:tt)+) => {
        on!(
            [
                Microtick,
                #[cfg(feature = "full")] Tokio,
                #[cfg(feature = "full")] Smol,
                #[cfg(feature = "full")] Compio,
                #[cfg(feature = "full")] Runite
            ],
            $needs,
            $($workload)+
        )
    };
}

/// The runs of the workload `channels::function::<C>(size, length)`, on each runtime that has
/// channels.
macro_rules! on_channels {
    ($function:ident) => {
        on_channels!(
            $function,
            Microtick,
            #[cfg(feature = "full")] Tokio,
            #[cfg(feature = "full")] Smol,
            #[cfg(feature = "full")] Futures
        )
    };
    ($function:ident, $($(#[$only:meta])? $runtime:ident),+) => {
        &[$($(#[$only])? (crate::runtimes::Name::$runtime, |size, length| {
            use crate::runtimes::$runtime;
            channels::in_task::<$runtime>(channels::$function::<$runtime>(size, length))
        }),)+]
    };
}

/// The runs of a workload on tokio's sockets: with tokio as microtick's guest, and on tokio alone.
#[cfg(feature = "full")]
macro_rules! on_tokios_sockets {
    ($module:ident::$function:ident) => {
        on_tokios_sockets!($module::$function, Microtick: Guest, Tokio: Tokio)
    };
    ($module:ident::$function:ident, $($name:ident: $runtime:ident),+) => {
        &[$((crate::runtimes::Name::$name, |size, length| {
            use crate::runtimes::{Needs, $runtime};
            let workload = $module::$function::<$runtime>(size, length);
            crate::workloads::in_task::<$runtime>(Needs::Io, workload)
        }),)+]
    };
}

/// The runs of the line filter between `streams::pipes` or `streams::files`, on microtick and on std.
#[cfg(feature = "full")]
macro_rules! on_streams {
    ($redirect:ident, buffered: $buffered:literal) => {
        on_streams!($redirect, $buffered, Microtick, Std)
    };
    ($redirect:ident, $buffered:literal, $($runtime:ident),+) => {
        &[$((crate::runtimes::Name::$runtime, |lines, _| {
            let runtime = crate::runtimes::Name::$runtime;
            let filter = crate::filter::Filter { runtime, buffered: $buffered };
            streams::measure(filter, streams::$redirect, lines)
        }),)+]
    };
}

mod channels;
mod epoll;
#[cfg(feature = "full")]
mod http;
mod list;
mod net;
mod partner;
#[cfg(feature = "full")]
mod streams;
#[cfg(feature = "full")]
mod system;
mod tasks;
mod timers;
mod waiters;

use std::io;

pub(crate) use self::list::ALL;
pub(crate) use self::waiters::WAITERS;
use crate::meter::{Length, Outcome, Reading, with_peak_memory};
use crate::runtimes::{Name, Needs, Runtime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Nanoseconds,
    Bytes,
}

/// Starts a runtime on this thread, and measures it at a size.
pub(crate) type Run = fn(u64, Length) -> io::Result<Outcome>;

/// One row of a table.
#[derive(Debug)]
pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    /// How many tasks, pairs, timers or connections there are, or else operations in a batch.
    pub(crate) size: u64,
    /// A runtime that is not here gets an empty cell.
    runs: &'static [(Name, Run)],
    pub(crate) unit: Unit,
    /// Whether the loop's own work, and not a wait, sets the figure.
    pub(crate) is_cpu_bound: bool,
    /// How often the table measures each runtime.
    pub(crate) rounds: usize,
    /// How long one of those measurements repeats its batch.
    pub(crate) millis: u64,
}

impl Workload {
    /// What a row has, unless it says otherwise.
    const USUAL: Self = Self {
        name: "",
        title: "",
        size: 1,
        runs: &[],
        unit: Unit::Nanoseconds,
        is_cpu_bound: true,
        rounds: 61,
        millis: 20,
    };

    pub(crate) fn run_on(&self, runtime: Name) -> Option<Run> {
        let (_, run) = self.runs.iter().find(|(name, _)| *name == runtime)?;
        Some(*run)
    }

    /// Those of `runtimes` that can run this.
    pub(crate) fn among(&self, runtimes: &[Name]) -> Vec<Name> {
        let can_run = |runtime: &Name| self.run_on(*runtime).is_some();
        runtimes.iter().copied().filter(can_run).collect()
    }
}

/// Finds a workload by its exact name.
pub(crate) fn named(name: &str) -> Result<&'static Workload, String> {
    let known = || ALL.iter().chain(WAITERS.as_flattened());
    known()
        .find(|workload| workload.name == name)
        .ok_or_else(|| unknown(known().map(|workload| workload.name)))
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

/// Most peers wake the future given to `block_on` by a slower path than a task, so the workload
/// runs as a task.
fn in_task<R: Runtime>(
    needs: Needs,
    workload: impl Future<Output = io::Result<Reading>> + 'static,
) -> io::Result<Outcome> {
    R::block_on(needs, with_peak_memory(async { R::spawn(workload).await }))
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
