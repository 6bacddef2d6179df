//! What a run may do. Some defaults depend on whether it is simulated.

use std::time::Duration;

const MAX_LATENESS: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(10);
const SIMULATED_TIME_LIMIT: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::explore) struct Limits {
    pub(in crate::explore) is_simulated: bool,
    pub(in crate::explore) is_isolated: bool,
    pub(in crate::explore) has_tokio: bool,
    /// Set in the process of an isolated run.
    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) process: Option<&'static dyn crate::explore::sim::Process>,
    pub(in crate::explore) max_lateness: Option<Duration>,
    pub(in crate::explore) time_limit: Option<Duration>,
    pub(in crate::explore) patience: Option<Duration>,
    /// The real time at which the run is cut off.
    pub(in crate::explore) cut_off: Option<std::time::Instant>,
    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) network: crate::explore::sim::Faults,
    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) disk_errors: bool,
}

impl Limits {
    /// The `setting`, or else the default for this kind of run.
    fn or(&self, setting: Option<Duration>, simulated: Duration, otherwise: Duration) -> Duration {
        match setting {
            Some(setting) => setting,
            None if self.is_simulated => simulated,
            None => otherwise,
        }
    }

    pub(super) fn max_lateness(&self) -> Duration {
        self.or(self.max_lateness, Duration::ZERO, MAX_LATENESS)
    }

    pub(in crate::explore) fn time_limit(&self) -> Duration {
        self.or(self.time_limit, SIMULATED_TIME_LIMIT, Duration::MAX)
    }

    pub(super) fn patience_with_threads(&self) -> Duration {
        // An isolated run can have no thread of its own.
        self.or(
            self.patience.filter(|_| !self.is_isolated),
            Duration::ZERO,
            PATIENCE,
        )
    }

    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) fn patience_with_jobs(&self) -> Duration {
        self.patience.unwrap_or(PATIENCE)
    }
}
