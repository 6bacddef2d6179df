//! Numbers that the loop keeps anyway.

use microtick_timers::driver as timers;

use crate::observe::view;
use crate::platform;
use crate::work::require_loop;

/// What this thread's loop has done and what it holds, from [`counters`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// How many macrotasks have started.
    pub turns: u64,
    /// How many polls of tasks have started.
    pub polls: u64,
    /// How many tasks have not ended, that of `block_on` included.
    pub tasks: usize,
    /// How many timers are pending or queued.
    pub timers: usize,
    /// How many sockets and other sources are open.
    pub sources: usize,
}

/// Reads the counters of this thread's loop, in constant time. It needs no recorder.
///
/// # Panics
///
/// If this thread has no event loop.
#[must_use]
#[track_caller]
pub fn counters() -> Counters {
    require_loop("`inspect::counters`");
    view(|view| Counters {
        turns: view.status().turns,
        polls: view.status().polls,
        tasks: view.task_count(),
        timers: timers::count(),
        sources: platform::io::count(),
    })
}
