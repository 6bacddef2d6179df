//! Compares microtick's simulation with turmoil and madsim. benches/README.md has the method.
//!
//! Each simulator has a binary of its own, because madsim replaces functions of the C library.

use std::collections::BTreeMap;
use std::env;
use std::process::{Command, ExitCode, Stdio};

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
    compare_stock_tokio(rounds);
    ExitCode::SUCCESS
}

/// Each row has its clients, their requests and the runs, and what it counts in one run.
fn compare_stock_tokio(rounds: usize) {
    println!(
        "| A tokio program, in a second of CPU | microtick | turmoil | Lead |\n|---|--:|--:|--:|"
    );
    for (name, [clients, requests, runs], count) in [
        ("messages, 1 client, 10 runs", [1, 16_000, 10], 32_000),
        ("messages, 16 clients, 10 runs", [16, 1_000, 10], 32_000),
        ("messages, 16 clients, 100 runs", [16, 1_000, 100], 32_000),
        ("runs of a short test", [1, 5, 300], 1),
    ] {
        let mut seconds = [0.0; 2];
        for turn in 0..2 * rounds {
            let output = Command::new(env::current_exe().unwrap().with_file_name("stock-tokio"))
                .arg(SIMULATORS[turn % 2])
                .args([clients, requests, runs].map(|it: u64| it.to_string()))
                .stderr(Stdio::inherit())
                .output();
            let text = String::from_utf8(output.unwrap().stdout).unwrap();
            seconds[turn % 2] += text.trim().parse::<f64>().expect("it prints its time");
        }
        let [ours, turmoil] = seconds.map(|it| (count * runs * rounds as u64) as f64 / it);
        println!(
            "| {name} | {ours:.0} | {turmoil:.0} | {:.2}× |",
            ours / turmoil
        );
    }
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
