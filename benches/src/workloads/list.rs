//! The rows of the table.
//!
//! `.ci/instructions` builds this crate against the released microtick, without the feature `full`.
//! So a row that needs a newer API, a feature of microtick or a peer goes behind that feature.

use super::{Unit, Workload, channels, epoll, net, tasks, timers};
#[cfg(feature = "full")]
use super::{http, streams, system};

/// The kernel sets most of such a figure, so the runtimes are a few percent apart. Many short rounds
/// tell them apart better than few long ones, because the machine drifts less within a round.
const CLOSE: Workload = Workload {
    is_cpu_bound: false,
    rounds: 81,
    millis: 50,
    ..Workload::USUAL
};

pub(crate) const ALL: &[Workload] = &[
    Workload {
        name: "spawn",
        title: "Spawn and join, in batches of 1,000",
        size: 1000,
        runs: on!(Tasks, tasks::spawn_and_join),
        ..Workload::USUAL
    },
    Workload {
        name: "wake-self",
        title: "100 tasks waking themselves",
        size: 100,
        runs: on!(Tasks, tasks::wake_themselves),
        ..Workload::USUAL
    },
    Workload {
        name: "wake-pairs",
        title: "50 pairs waking each other",
        size: 50,
        runs: on!(Tasks, tasks::wake_in_pairs),
        ..Workload::USUAL
    },
    Workload {
        name: "timer-cancel",
        title: "Set, poll and cancel a timer behind 100,000",
        size: 100_000,
        runs: on!(Timers, timers::set_and_cancel),
        ..Workload::USUAL
    },
    Workload {
        name: "timer-cancel-first",
        title: "Set, poll and cancel a timer before 100,000",
        size: 100_000,
        runs: on!(Timers, timers::cancel_first),
        ..Workload::USUAL
    },
    Workload {
        name: "timer-cancel-among",
        title: "Set, poll and cancel a timer among 100,000",
        size: 100_000,
        runs: on!(Timers, timers::cancel_among),
        ..Workload::USUAL
    },
    Workload {
        name: "timer-fire",
        title: "CPU for each of 500,000 sleeping tasks",
        size: 500_000,
        runs: on!(Timers, timers::many_sleepers),
        rounds: 11,
        ..Workload::USUAL
    },
    Workload {
        name: "timer-lateness",
        title: "Median lateness of a 1 ms sleep",
        size: 10,
        runs: on!(Timers, timers::lateness),
        is_cpu_bound: false,
        rounds: 21,
        millis: 100,
        ..Workload::USUAL
    },
    Workload {
        name: "yield-1",
        title: "Macrotask yield, 1 task",
        size: 1,
        runs: on!(Io, tasks::yield_to_loop),
        ..Workload::USUAL
    },
    Workload {
        name: "yield-100",
        title: "Macrotask yield, 100 tasks",
        size: 100,
        runs: on!(Io, tasks::yield_to_loop),
        ..Workload::USUAL
    },
    Workload {
        name: "echo-1",
        title: "TCP echo, 1 connection",
        size: 1,
        runs: on!(Io, net::echo_to_thread + epoll::echo_to_thread),
        ..CLOSE
    },
    Workload {
        name: "echo-256",
        title: "TCP echo, 256 connections",
        size: 256,
        runs: on!(Io, net::echo_to_thread + epoll::echo_to_thread),
        ..CLOSE
    },
    Workload {
        name: "echo-4096",
        title: "TCP echo, 4,096 busy connections",
        size: 4096,
        runs: on!(Io, net::echo_to_thread + epoll::echo_to_thread),
        // One batch takes 50 ms, and connecting takes longer.
        rounds: 25,
        millis: 300,
        ..CLOSE
    },
    Workload {
        name: "echo-local",
        title: "TCP echo, both ends on one loop",
        size: 1,
        runs: on!(Io, net::echo_to_task + epoll::echo_locally),
        rounds: 41,
        millis: 50,
        ..Workload::USUAL
    },
    #[cfg(feature = "full")]
    Workload {
        name: "hyper",
        title: "hyper under wrk, 64 connections",
        size: 64,
        runs: on!(Io, http::time_for_each_request),
        rounds: 41,
        millis: 300,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "hyper-p99",
        title: "hyper under wrk, 99th percentile of latency",
        size: 64,
        runs: on!(Io, http::tail_latency),
        rounds: 41,
        millis: 300,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "guest-axum",
        title: "tokio as guest: axum under wrk, 64 connections",
        size: 64,
        runs: on_tokios_sockets!(http::axum),
        rounds: 41,
        millis: 300,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "guest-echo-256",
        title: "tokio as guest: echo, 256 connections",
        size: 256,
        runs: on_tokios_sockets!(net::echo_to_thread),
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "guest-echo-local",
        title: "tokio as guest: echo, both ends on one loop",
        size: 1,
        runs: on_tokios_sockets!(net::echo_to_task),
        rounds: 41,
        millis: 50,
        ..Workload::USUAL
    },
    Workload {
        name: "thread",
        title: "Round trip with another thread",
        size: 100,
        runs: on!(Tasks, tasks::round_trip_with_thread),
        ..CLOSE
    },
    Workload {
        name: "channel-bounded",
        title: "Channel of 64 between two tasks",
        size: 64,
        runs: on_channels!(bounded),
        ..Workload::USUAL
    },
    Workload {
        name: "channel-unbounded",
        title: "Unbounded channel, in bursts of 1,000",
        size: 1000,
        runs: on_channels!(unbounded),
        ..Workload::USUAL
    },
    Workload {
        name: "channel-fan-in",
        title: "100 tasks sending on a channel of 16",
        size: 100,
        runs: on_channels!(fan_in),
        ..Workload::USUAL
    },
    Workload {
        name: "channel-ping-pong",
        title: "Two tasks trading messages",
        size: 1,
        runs: on_channels!(ping_pong),
        ..Workload::USUAL
    },
    Workload {
        name: "channel-thread",
        title: "Channel of 1,024 from a thread",
        size: 1024,
        runs: on_channels!(from_thread),
        is_cpu_bound: false,
        ..Workload::USUAL
    },
    #[cfg(feature = "full")]
    Workload {
        name: "file-blocks",
        title: "Reading a file of 64 MiB, 64 KiB at a time",
        size: 1024,
        runs: on!([Microtick, Tokio], Tasks, system::read_in_blocks),
        rounds: 21,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "file-small-blocks",
        title: "Reading a file of 64 MiB, 4 KiB at a time",
        size: 16_384,
        runs: on!([Microtick, Tokio], Tasks, system::read_in_small_blocks),
        rounds: 21,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "file-whole",
        title: "Reading a file of 64 MiB whole, for each 64 KiB",
        size: 1024,
        runs: on!([Microtick, Tokio], Tasks, system::read_whole),
        rounds: 21,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "file-write-small",
        title: "Writing and flushing 4 KiB of a file",
        size: 4096,
        runs: on!([Microtick, Tokio], Tasks, system::write_small_blocks),
        rounds: 21,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "file-write-large",
        title: "Writing and flushing 1 MiB of a file",
        size: 16,
        runs: on!([Microtick, Tokio], Tasks, system::write_large_blocks),
        rounds: 21,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "filter-pipes",
        title: "Line filter between pipes",
        size: 100_000,
        runs: on_streams!(pipes, buffered: false),
        rounds: 21,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "filter-pipes-buffered",
        title: "Line filter between pipes, with a BufWriter",
        size: 1_000_000,
        runs: on_streams!(pipes, buffered: true),
        rounds: 21,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "filter-files",
        title: "Line filter between files",
        size: 100_000,
        runs: on_streams!(files, buffered: false),
        rounds: 21,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "filter-files-buffered",
        title: "Line filter between files, with a BufWriter",
        size: 1_000_000,
        runs: on_streams!(files, buffered: true),
        rounds: 21,
        ..CLOSE
    },
    #[cfg(feature = "full")]
    Workload {
        name: "children",
        title: "Starting and waiting for 1,000 children",
        size: 1000,
        runs: on!([Microtick, Tokio], Io, system::start_children),
        rounds: 11,
        ..CLOSE
    },
    Workload {
        name: "idle",
        title: "Memory for each of a million idle tasks",
        size: 1_000_000,
        runs: on!(Tasks, tasks::idle_bytes),
        unit: Unit::Bytes,
        is_cpu_bound: false,
        rounds: 7,
        ..Workload::USUAL
    },
];
