//! Compares microtick's simulation with turmoil and madsim. docs/performance.md has the method.
//!
//! Each simulator has a binary of its own, because madsim replaces functions of the C library.

use std::collections::BTreeMap;
use std::env;
use std::process::{Command, ExitCode};

const SIMULATORS: [&str; 3] = ["microtick", "turmoil", "madsim"];
/// The rows before the bugs'.
const RATES: usize = 3;

/// For each simulator and setting, what was done in all rounds, and in how many seconds.
type Row = [BTreeMap<String, (f64, f64)>; 3];

fn main() -> ExitCode {
    let (rounds, millis) = match env::args().nth(1).as_deref() {
        None => (5, 80),
        Some("--quick") => (1, 0),
        Some(_) => {
            eprintln!("usage: microtick-simulators [--quick]");
            return ExitCode::from(2);
        }
    };
    let mut rows = Vec::new();
    for round in 0..rounds {
        for turn in 0..SIMULATORS.len() {
            measure((round + turn) % SIMULATORS.len(), round, millis, &mut rows);
        }
    }
    for (title, rows, is_rate) in [
        ("A second of CPU", &rows[..RATES], true),
        ("CPU time to find", &rows[RATES..], false),
    ] {
        println!(
            "| {title} | {} | Lead over the better peer |",
            SIMULATORS.join(" | ")
        );
        println!("|---|--:|--:|--:|--:|");
        for (name, row) in rows {
            print_row(name, row, is_rate);
        }
        println!();
    }
    ExitCode::SUCCESS
}

fn measure(simulator: usize, round: usize, millis: u64, rows: &mut Vec<(String, Row)>) {
    let name = format!("on-{}{}", SIMULATORS[simulator], env::consts::EXE_SUFFIX);
    let mut command = Command::new(env::current_exe().unwrap().with_file_name(&name));
    let output = command
        .args([round.to_string(), millis.to_string()])
        .output();
    let output = output.expect("`cargo build` makes each simulator's binary");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{name} failed: {errors}");
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let [name, setting, count, seconds] = Vec::from_iter(line.split('\t'))[..] else {
            panic!("not a measurement: {line}");
        };
        let index = rows
            .iter()
            .position(|row| row.0 == name)
            .unwrap_or_else(|| {
                rows.push((name.to_owned(), Row::default()));
                rows.len() - 1
            });
        let total = rows[index].1[simulator].entry(setting.into()).or_default();
        total.0 += count.parse::<f64>().unwrap();
        total.1 += seconds.parse::<f64>().unwrap();
    }
}

fn print_row(name: &str, row: &Row, is_rate: bool) {
    let best = row.each_ref().map(|settings| {
        let rates = settings
            .iter()
            .map(|(setting, (count, seconds))| (count / seconds, setting));
        rates.max_by(|a, b| a.0.total_cmp(&b.0))
    });
    let cells = best.map(|best| match best {
        None => "cannot".to_owned(),
        Some((0.0, _)) => "not found".to_owned(),
        Some((rate, _)) if is_rate => format!("{rate:.0}"),
        Some((rate, setting)) => format!("{:.2} ms ({setting})", 1e3 / rate),
    });
    let [ours, turmoil, madsim] = best.map(|best| best.map_or(0.0, |(rate, _)| rate));
    let lead = match turmoil.max(madsim) {
        0.0 => String::new(),
        peer => format!("{:.1}×", ours / peer),
    };
    println!("| {name} | {} | {lead} |", cells.join(" | "));
}
