//! What a blocking job shares with its loop and with the process's exit.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// How long an end waits before it says what it is waiting for.
pub(crate) const SILENT_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(crate) struct JobFlags {
    /// Asks a job that can stop early to do so.
    pub(crate) is_cancelled: AtomicBool,
    /// Keeps a job that has not begun from running.
    pub(crate) is_aborted: AtomicBool,
}

/// How long a loop's end and the process's exit may wait for that loop's work, both together.
pub(crate) struct GracePeriod {
    /// `Duration::MAX` if there is no limit.
    pub(crate) limit: Duration,
    spent: Mutex<Duration>,
}

impl GracePeriod {
    pub(crate) fn new(limit: Duration) -> Self {
        let spent = Mutex::default();
        Self { limit, spent }
    }

    #[cfg_attr(loom, expect(dead_code, reason = "a model's process does not exit"))]
    pub(crate) fn left(&self) -> Duration {
        let spent = self.spent.lock().expect("nothing panics under the lock");
        self.limit.saturating_sub(*spent)
    }

    pub(crate) fn spend(&self, time: Duration) {
        *self.spent.lock().expect("nothing panics under the lock") += time;
    }
}

/// What gives a job its thread. The number says how many jobs were started before it.
pub(crate) type JobRunner = fn(u64, Box<dyn FnOnce() + Send>) -> std::io::Result<()>;

/// A blocking job that has no thread yet, because a simulation chooses when it runs.
#[cfg(all(feature = "sim", not(loom)))]
pub(crate) struct HeldJob {
    /// tokio does not say where its jobs come from.
    pub(crate) location: Option<&'static std::panic::Location<'static>>,
    /// It cannot begin until some earlier job has ended.
    pub(crate) is_gated: bool,
    /// Gives it to the runner. The sender is dropped once the job has posted its end.
    pub(crate) start:
        Box<dyn FnOnce(std::sync::mpsc::Sender<()>, JobRunner) -> std::io::Result<()>>,
}
