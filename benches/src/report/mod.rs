//! Turns a run into Markdown and SVG.

pub(crate) mod markdown;
pub(crate) mod svg;

use std::path::Path;
use std::{fs, io, thread};

use crate::workloads::Unit;

/// The processor and kernel that the figures belong to.
pub(crate) fn machine() -> io::Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'))
        .map_or(std::env::consts::ARCH, |(_, model)| model.trim());
    let cores = thread::available_parallelism()?;
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    Ok(format!("{model}, {cores} cores, Linux {}", kernel.trim()))
}

/// Writes a file, making its directory if need be.
pub(crate) fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

/// Rounded down, so that a ratio just short of 1 does not seem to reach it.
fn times(ratio: f64) -> String {
    format!("{:.2}×", (ratio * 100.0).floor() / 100.0)
}

/// A figure to three significant digits, in the unit that suits it.
fn quantity(figure: f64, unit: Unit) -> String {
    let (value, symbol) = match unit {
        Unit::Bytes => (figure, "B"),
        Unit::Nanoseconds if figure >= 999.5e3 => (figure / 1e6, "ms"),
        Unit::Nanoseconds if figure >= 999.5 => (figure / 1e3, "µs"),
        Unit::Nanoseconds => (figure, "ns"),
    };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {symbol}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_keep_three_digits_where_they_round_up() {
        let shown = [4.321, 9.999, 99.96, 999.6, 43_210.0, 1.08e6]
            .map(|figure| quantity(figure, Unit::Nanoseconds));
        assert_eq!(
            shown,
            [
                "4.32 ns", "10.0 ns", "100 ns", "1.00 µs", "43.2 µs", "1.08 ms"
            ]
        );
    }
}
