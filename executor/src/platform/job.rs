//! What the pool knows of a blocking job.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// What the process's exit does about a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AtExit {
    /// Nothing, because the job only reads.
    Abandon,
    /// It waits for the job, if that has begun.
    FinishIfBegun,
    /// It waits for the job, which holds output that was accepted and so cannot be cancelled.
    Finish,
}

#[derive(Clone)]
#[cfg_attr(loom, expect(dead_code, reason = "a model's process does not exit"))]
pub(crate) struct JobInfo {
    pub(crate) location: &'static Location<'static>,
    pub(crate) at_exit: AtExit,
    /// The longest that the exit waits.
    pub(crate) grace_period: Duration,
    pub(crate) is_cancelled: Arc<AtomicBool>,
}
