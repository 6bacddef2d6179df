//! Runs random programs with every mishap, each on a new loop, for a number of seconds.
//!
//! It fails if a program breaks a rule or hangs, if memory or threads grow, or if a descriptor, a
//! child process or a thread is left behind. Linux only.
//!
//! ```text
//! MALLOC_ARENA_MAX=1 cargo run --release -p microtick-tests --bin soak -- SECONDS [FIRST_SEED]
//! ```

use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use microtick_tests::stress::{Settings, Tally, run_program};
use microtick_tests::watchdog;

const PHASES: u32 = 10;
/// The allocator's arenas and the pool of blocking threads settle over the first phases.
const WARM_UP_PHASES: u32 = 3;
const NOISE_KIB: u64 = 2048;
/// The pool has as many threads as there have lately been jobs at one time.
const NOISE_THREADS: usize = 64;
/// For what ends in the background: a dropped file's writes, a dropped child, and idle threads.
const PATIENCE: Duration = Duration::from_secs(60);

fn main() {
    let numbers: Result<Vec<u64>, _> = env::args().skip(1).map(|text| text.parse()).collect();
    let (seconds, mut seed) = match numbers.as_deref() {
        Ok(&[seconds]) => (seconds, 0),
        Ok(&[seconds, seed]) => (seconds, seed),
        _ => {
            eprintln!("usage: soak SECONDS [FIRST_SEED]");
            process::exit(2);
        }
    };
    let (descriptors, mut warm_kib, mut total) = (open_descriptors(), 0, Tally::default());
    let (first_threads, mut warm_threads) = (threads(), 0);
    for phase in 1..=PHASES {
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(seconds) / PHASES {
            let settings = Settings {
                seed,
                steps: 2000,
                threads: 4,
                has_mishaps: true,
            };
            let tally = watchdog(move || run_program(settings));
            total.macrotasks += tally.macrotasks;
            total.microtasks += tally.microtasks;
            total.remote_wakes += tally.remote_wakes;
            total.channels += tally.channels;
            total.sockets += tally.sockets;
            total.files += tally.files;
            total.children += tally.children;
            seed += 1;
        }
        settle("descriptors leak", || open_descriptors() == descriptors);
        settle("a child is left", || !has_children());
        let (kib, threads) = (resident_kib(), threads());
        println!("up to seed {seed}: {total:?}, {kib} KiB resident, {threads} threads");
        if phase <= WARM_UP_PHASES {
            warm_kib = warm_kib.max(kib);
            warm_threads = warm_threads.max(threads);
        }
        assert!(kib <= warm_kib + NOISE_KIB, "memory grows");
        assert!(threads <= warm_threads + NOISE_THREADS, "threads grow");
    }
    settle("a thread is left", || threads() == first_threads);
}

#[track_caller]
fn settle(failure: &str, is_settled: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_settled() {
        assert!(start.elapsed() < PATIENCE, "{failure}");
        thread::sleep(Duration::from_millis(10));
    }
}

fn entries(folder: &str) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).expect("Linux's /proc").flatten()
}

fn open_descriptors() -> usize {
    entries("/proc/self/fd").count()
}

fn threads() -> usize {
    entries("/proc/self/task").count()
}

/// Whether running or waiting to be reaped.
fn has_children() -> bool {
    let parent = format!("\nPPid:\t{}\n", process::id());
    let status = |entry: fs::DirEntry| fs::read_to_string(entry.path().join("status")).ok();
    let mut statuses = entries("/proc").filter_map(status);
    statuses.any(|status| status.contains(&parent))
}

fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("Linux's /proc");
    let field = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    let number = field.and_then(|field| field.split_whitespace().next()?.parse().ok());
    number.expect("the status has the resident size")
}
