//! Compares microtick's instruction counts in two builds of this program.

use std::path::Path;
use std::{env, io, thread};

use crate::instructions;
use crate::runtimes::Name;
use crate::workloads::Workload;

/// Instructions for one operation, in the base build and in this one.
#[derive(Debug)]
pub(crate) struct Change {
    pub(crate) workload: &'static Workload,
    pub(crate) before: f64,
    pub(crate) after: f64,
}

impl Change {
    /// Runs the two builds side by side, so that they meet the same load.
    pub(crate) fn measure(workload: &'static Workload, base: &Path) -> io::Result<Self> {
        let measurement =
            instructions::measurement(workload, Name::Microtick, instructions::LARGEST_SIZE);
        thread::scope(|scope| {
            let before = scope.spawn(|| measurement.count_instructions_in(base, None));
            let after = measurement.count_instructions_in(&env::current_exe()?, None)?;
            let before = before.join().expect("counting does not panic")?;
            Ok(Self {
                workload,
                before,
                after,
            })
        })
    }
}

/// Fails with the name of each workload whose count grew by more than the factor `limit`.
pub(crate) fn judge(changes: &[Change], limit: f64) -> io::Result<()> {
    let slower: Vec<_> = changes
        .iter()
        .filter(|change| change.after > change.before * limit)
        .map(|change| change.workload.name)
        .collect();
    if slower.is_empty() {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "over {limit} times the base's instructions: {}",
        slower.join(", ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::ALL;

    #[test]
    fn only_a_rise_past_the_limit_fails() {
        let change = |row: usize, after| Change {
            workload: &ALL[row],
            before: 1000.0,
            after,
        };
        assert!(judge(&[change(0, 1019.0), change(1, 500.0)], 1.02).is_ok());
        let error = judge(&[change(0, 1021.0), change(1, 500.0)], 1.02).unwrap_err();
        assert!(
            error.to_string().ends_with("instructions: spawn"),
            "{error}"
        );
    }
}
