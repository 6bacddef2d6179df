//! Markdown tables, padded so that they also read well in a terminal.

use super::{quantity, times};
use crate::growth::{self, Growth};
use crate::runtimes::Name;
use crate::statistics::Summary;
use crate::table::Row;

pub(crate) fn comparison(runtimes: &[Name], rows: &[Row]) -> String {
    by_runtime(runtimes, &["Ratio", "Must", "Aim"], rows, comparison_line)
}

pub(crate) fn instructions(runtimes: &[Name], rows: &[Row]) -> String {
    by_runtime(runtimes, &["Ratio"], rows, |row| {
        let name = format!("`{}`", row.workload.name);
        figures(name, row, |count| format!("{:.0}", count.median))
    })
}

/// A table with a column for each runtime, and under it the reason for each skipped cell.
fn by_runtime(
    runtimes: &[Name],
    last_columns: &[&str],
    rows: &[Row],
    line: fn(&Row) -> Vec<String>,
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

/// The label, each runtime's figure and the ratio.
fn figures(label: String, row: &Row, show: impl Fn(&Summary) -> String) -> Vec<String> {
    let mut line = vec![label];
    line.extend(row.cells.iter().map(|(_, cell)| match cell {
        Ok(summary) => show(summary),
        Err(_) => "skipped".to_owned(),
    }));
    line.push(row.ratio().map(times).unwrap_or_default());
    line
}

fn comparison_line(row: &Row) -> Vec<String> {
    let mut line = figures(row.workload.title.to_owned(), row, |summary| {
        let median = quantity(summary.median, row.workload.unit());
        format!("{median} ±{:.0}%", summary.spread * 100.0)
    });
    line.extend(match row.workload.must_and_aim {
        Some(targets) => targets.map(|target| format!("{target}: {}", verdict(target.is_met(row)))),
        None => Default::default(),
    });
    line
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
            line.push(format!(
                "{times:.2}×: {}",
                verdict(Some(times <= growth::LIMIT))
            ));
        }
        line
    });
    grid(header.map(String::from).into(), lines)
}

fn verdict(met: Option<bool>) -> &'static str {
    match met {
        Some(true) => "met",
        Some(false) => "missed",
        None => "unknown",
    }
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
    use super::Name::{Compio, Microtick, Tokio};
    use super::*;

    #[test]
    fn the_table_shows_losses_and_names_skipped_peers() {
        let row = Row::example(&[
            (Microtick, Some(10.0)),
            (Tokio, Some(39.99)),
            (Compio, None),
        ]);
        let expected = "\
| Workload                            |   microtick |       tokio |  compio | Ratio |    Must |        Aim |
| ----------------------------------- | ----------: | ----------: | ------: | ----: | ------: | ---------: |
| Spawn and join, in batches of 1,000 | 10.0 ns ±0% | 40.0 ns ±0% | skipped | 3.99× | 2×: met | 4×: missed |

Skipped compio on `spawn`: no ring
";
        assert_eq!(comparison(&[Microtick, Tokio, Compio], &[row]), expected);
    }
}
