//! Markdown tables, padded so that they also read well in a terminal.

use super::{quantity, times};
use crate::growth::{self, Growth};
use crate::regressions::Change;
use crate::runtimes::Name;
use crate::speedup::Speedup;
use crate::statistics::Summary;
use crate::table::Row;
use crate::workloads::Unit;

pub(crate) fn comparison(runtimes: &[Name], rows: &[Row]) -> String {
    by_runtime(runtimes, &["Ratio", "Rounds"], rows, |row| {
        let mut line = figures(row.workload.title.to_owned(), runtimes, row, |summary| {
            with_spread(summary, row.workload.unit)
        });
        let ratio = row.ratio().map(with_margin);
        let rounds = row.figures().next().map(|(_, all)| all.len().to_string());
        line.extend([ratio, rounds].map(Option::unwrap_or_default));
        line
    })
}

fn with_spread(figure: Summary, unit: Unit) -> String {
    let median = quantity(figure.median, unit);
    format!("{median} ±{:.0}%", figure.spread * 100.0)
}

fn with_margin(ratio: Summary) -> String {
    format!("{} ±{:.2}", times(ratio.median), ratio.margin)
}

pub(crate) fn instructions(runtimes: &[Name], rows: &[Row]) -> String {
    by_runtime(runtimes, &["Ratio"], rows, |row| {
        let name = format!("`{}`", row.workload.name);
        let mut line = figures(name, runtimes, row, |count| format!("{:.0}", count.median));
        line.push(
            row.ratio()
                .map(|ratio| times(ratio.median))
                .unwrap_or_default(),
        );
        line
    })
}

/// A table with a column for each runtime, and under it the reason for each skipped cell.
fn by_runtime(
    runtimes: &[Name],
    last_columns: &[&str],
    rows: &[Row],
    line: impl Fn(&Row) -> Vec<String>,
) -> String {
    let mut header = vec!["Workload".to_owned()];
    header.extend(runtimes.iter().map(Name::to_string));
    header.extend(last_columns.iter().map(ToString::to_string));
    let mut text = grid(header, rows.iter().map(line));
    for row in rows {
        for (runtime, reason) in row.skipped() {
            text += &format!("\nSkipped {runtime} on `{}`: {reason}\n", row.workload.name);
        }
    }
    text
}

/// The label, and each runtime's figure.
fn figures(
    label: String,
    runtimes: &[Name],
    row: &Row,
    show: impl Fn(Summary) -> String,
) -> Vec<String> {
    let mut line = vec![label];
    for runtime in runtimes {
        line.push(match row.cells.iter().find(|(name, _)| name == runtime) {
            Some((_, Ok(figures))) => show(Summary::of(figures)),
            Some((_, Err(_))) => "skipped".to_owned(),
            None => String::new(),
        });
    }
    line
}

pub(crate) fn changes(changes: &[Change]) -> String {
    let header = ["Workload", "Base", "This build", "Change"];
    let lines = changes.iter().map(|change| {
        vec![
            format!("`{}`", change.workload.name),
            format!("{:.1}", change.before),
            format!("{:.1}", change.after),
            format!("{:+.2}%", (change.after / change.before - 1.0) * 100.0),
        ]
    });
    grid(header.map(String::from).into(), lines)
}

pub(crate) fn speedups(rows: &[Speedup]) -> String {
    let header = ["Workload", "Base", "This build", "Ratio", "Rounds"];
    let lines = rows.iter().map(|row| {
        vec![
            row.workload.title.to_owned(),
            with_spread(Summary::of(&row.before), row.workload.unit),
            with_spread(Summary::of(&row.after), row.workload.unit),
            with_margin(Summary::of_ratios(&row.before, &row.after)),
            row.after.len().to_string(),
        ]
    });
    grid(header.map(String::from).into(), lines)
}

pub(crate) fn growth(rows: &[Growth]) -> String {
    let header = [
        "Operation",
        "Size",
        "Instructions",
        "Growth",
        "Bytes an item",
        "Growth",
    ];
    let lines = rows.iter().map(|row| {
        let mut line = vec![
            row.case.title.to_owned(),
            format!("{} → {}", row.sizes[0], row.sizes[1]),
        ];
        for [small, large] in [row.instructions, row.bytes] {
            let times = large / small;
            line.push(format!("{small:.0} → {large:.0}"));
            let verdict = if times <= growth::LIMIT {
                "met"
            } else {
                "missed"
            };
            line.push(format!("{times:.2}×: {verdict}"));
        }
        line
    });
    grid(header.map(String::from).into(), lines)
}

/// The first column is set to the left, and the rest to the right.
fn grid(header: Vec<String>, body: impl Iterator<Item = Vec<String>>) -> String {
    let mut lines = vec![header];
    lines.extend(body);
    let widths: Vec<_> = (0..lines[0].len())
        .map(|column| {
            lines
                .iter()
                .map(|line| line[column].chars().count())
                .fold(0, usize::max)
        })
        .collect();
    let rule = widths
        .iter()
        .enumerate()
        .map(|(column, &width)| match column {
            0 => "-".repeat(width),
            _ => format!("{:->width$}", ":"),
        });
    lines.insert(1, rule.collect());

    let mut text = String::new();
    for line in lines {
        for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
            text += &match column {
                0 => format!("| {cell:<width$} |"),
                _ => format!(" {cell:>width$} |"),
            };
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::Name::{Compio, Microtick, Smol, Tokio};
    use super::*;

    #[test]
    fn the_table_tells_a_skipped_peer_from_one_that_lacks_the_workload() {
        let row = Row::example(&[
            (Microtick, Some(10.0)),
            (Tokio, Some(39.99)),
            (Compio, None),
        ]);
        let expected = "\
| Workload                            |   microtick |       tokio | smol |  compio |       Ratio | Rounds |
| ----------------------------------- | ----------: | ----------: | ---: | ------: | ----------: | -----: |
| Spawn and join, in batches of 1,000 | 10.0 ns ±0% | 40.0 ns ±0% |      | skipped | 3.99× ±0.00 |      1 |

Skipped compio on `spawn`: no ring
";
        assert_eq!(
            comparison(&[Microtick, Tokio, Smol, Compio], &[row]),
            expected
        );
    }
}
