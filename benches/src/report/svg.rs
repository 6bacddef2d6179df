//! A chart with a panel for each workload and a bar for each runtime.

use super::{quantity, times};
use crate::runtimes::Name;
use crate::statistics::Summary;
use crate::table::Row;

const COLUMNS: usize = 2;
const MARGIN: usize = 20;
const HEADING_HEIGHT: usize = 70;
const PANEL_WIDTH: usize = 410;
const LINE_HEIGHT: usize = 17;
const NAME_WIDTH: usize = 68;
const LONGEST_BAR: f64 = 260.0;

/// The chart paints its own background, so it stays readable on a page of the other scheme.
const STYLE: &str = "<style>
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 13px; font-weight: 600 }
.page { fill: #ffffff } .ours { fill: #0969da } .peer { fill: #8c959f }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 }
.page { fill: #0d1117 } .ours { fill: #4493f8 } .peer { fill: #6e7681 }
}
</style>";

pub(crate) fn chart(rows: &[Row]) -> String {
    let bars = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let panel_height = (bars + 2) * LINE_HEIGHT;
    let width = 2 * MARGIN + COLUMNS * PANEL_WIDTH;
    let height = HEADING_HEIGHT + rows.len().div_ceil(COLUMNS) * panel_height;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img">
<title>microtick beside its peers</title>
{STYLE}
<rect class="page" width="{width}" height="{height}" rx="6"/>
<text x="{MARGIN}" y="28">Longer is better: each bar is the best figure in its panel divided by the runtime's own. Labels are medians for one operation.</text>
<text x="{MARGIN}" y="45">A title ends with the best peer's figure divided by microtick's. Below 1×, microtick loses.</text>
"#
    );
    for (index, row) in rows.iter().enumerate() {
        let x = MARGIN + index % COLUMNS * PANEL_WIDTH;
        let y = HEADING_HEIGHT + index / COLUMNS * panel_height;
        svg += &format!("<g transform=\"translate({x} {y})\">\n{}</g>\n", panel(row));
    }
    svg + "</svg>\n"
}

fn panel(row: &Row) -> String {
    let best = row
        .figures()
        .map(|(_, figures)| Summary::of(figures).median)
        .fold(f64::INFINITY, f64::min);
    let ratio = row
        .ratio()
        .map(|ratio| format!(": {}", times(ratio.median)))
        .unwrap_or_default();
    let title = row.workload.title;
    let mut svg = format!("<text class=\"title\" y=\"8\">{title}{ratio}</text>\n");
    for (index, (runtime, cell)) in row.cells.iter().enumerate() {
        let (length, label) = match cell.as_deref().map(Summary::of) {
            Ok(summary) => (
                LONGEST_BAR * best / summary.median,
                quantity(summary.median, row.workload.unit),
            ),
            Err(_) => (0.0, "skipped".to_owned()),
        };
        let class = if *runtime == Name::Microtick {
            "ours"
        } else {
            "peer"
        };
        let top = (index + 1) * LINE_HEIGHT;
        let (baseline, label_x) = (top + 10, NAME_WIDTH as f64 + length + 6.0);
        svg += &format!(
            r#"<text y="{baseline}">{runtime}</text>
<rect class="{class}" x="{NAME_WIDTH}" y="{top}" width="{length:.1}" height="12"/>
<text x="{label_x:.1}" y="{baseline}">{label}</text>
"#
        );
    }
    svg
}

#[cfg(test)]
mod tests {
    use super::Name::{Compio, Microtick, Tokio};
    use super::*;

    #[test]
    fn a_runtime_that_takes_twice_as_long_gets_half_the_bar() {
        let svg = panel(&Row::example(&[
            (Microtick, Some(20.0)),
            (Tokio, Some(10.0)),
            (Compio, None),
        ]));
        let lengths: Vec<_> = svg
            .split("width=\"")
            .skip(1)
            .filter_map(|rest| rest.split('"').next())
            .collect();
        assert_eq!(lengths, ["130.0", "260.0", "0.0"]);
        assert!(svg.contains(": 0.50×</text>"), "{svg}");
    }
}
