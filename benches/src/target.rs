//! What microtick is held to.

use std::fmt;

use crate::runtimes::Name;
use crate::table::Row;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    /// The best peer's figure is at least this many times ours.
    TimesBest(f64),
    /// tokio's figure is at least this many times ours.
    TimesTokio(f64),
    /// Our figure is at most this many bytes.
    AtMost(f64),
}

impl Target {
    /// `None` if the run lacks a figure that the target needs.
    pub(crate) fn is_met(self, row: &Row) -> Option<bool> {
        let ours = row.median(Name::Microtick)?;
        Some(match self {
            Self::TimesBest(times) => row.ratio()? >= times,
            Self::TimesTokio(times) => row.median(Name::Tokio)? / ours >= times,
            Self::AtMost(limit) => ours <= limit,
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimesBest(times) => write!(f, "{times}×"),
            Self::TimesTokio(times) => write!(f, "{times}× tokio"),
            Self::AtMost(bytes) => write!(f, "{bytes} B"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Target::{AtMost, TimesBest, TimesTokio};
    use super::*;

    #[test]
    fn each_target_compares_with_its_own_yardstick() {
        let row = Row::example(&[
            (Name::Microtick, Some(10.0)),
            (Name::Tokio, Some(100.0)),
            (Name::Smol, Some(20.0)),
        ]);
        for met in [TimesBest(2.0), TimesTokio(10.0), AtMost(10.0)] {
            assert_eq!(met.is_met(&row), Some(true), "{met}");
        }
        for missed in [TimesBest(2.1), TimesTokio(10.1), AtMost(9.9)] {
            assert_eq!(missed.is_met(&row), Some(false), "{missed}");
        }
    }

    #[test]
    fn a_skipped_peer_is_not_beaten() {
        let row = Row::example(&[(Name::Microtick, Some(10.0)), (Name::Tokio, None)]);
        assert_eq!(TimesBest(1.0).is_met(&row), None);
        assert_eq!(TimesTokio(1.0).is_met(&row), None);
    }
}
