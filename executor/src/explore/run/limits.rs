//! What a run may do. Some defaults depend on whether it is simulated.

use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub(in crate::explore) struct Limits {
    pub(in crate::explore) is_simulated: bool,
    pub(in crate::explore) max_lateness: Option<Duration>,
    pub(in crate::explore) time_limit: Option<Duration>,
    pub(in crate::explore) patience: Option<Duration>,
    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) network: crate::explore::sim::Faults,
}

impl Limits {
    pub(in crate::explore) const DEFAULT: Self = Self {
        is_simulated: false,
        max_lateness: None,
        time_limit: None,
        patience: None,
        #[cfg(all(feature = "sim", not(loom)))]
        network: crate::explore::sim::Faults::DEFAULT,
    };

    fn either(&self, simulated: Duration, otherwise: Duration) -> Duration {
        if self.is_simulated {
            simulated
        } else {
            otherwise
        }
    }

    pub(super) fn max_lateness(&self) -> Duration {
        (self.max_lateness).unwrap_or(self.either(Duration::ZERO, Duration::from_millis(100)))
    }

    pub(super) fn time_limit(&self) -> Duration {
        (self.time_limit).unwrap_or(self.either(Duration::from_secs(60 * 60), Duration::MAX))
    }

    pub(super) fn patience_with_threads(&self) -> Duration {
        (self.patience).unwrap_or(self.either(Duration::ZERO, PATIENCE))
    }

    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) fn patience_with_jobs(&self) -> Duration {
        self.patience.unwrap_or(PATIENCE)
    }
}
