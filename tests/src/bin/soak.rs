//! Runs random programs with every mishap, each on a new loop, for a number of seconds.
//!
//! It fails if a program breaks a rule or hangs, or if memory or descriptors grow. Linux only.
//!
//! ```text
//! cargo run --release -p microtick-tests --bin soak -- SECONDS [FIRST_SEED]
//! ```

use std::time::{Duration, Instant};
use std::{env, fs, process};

use microtick_tests::stress::{Settings, Tally, run_program};
use microtick_tests::watchdog;

const PHASES: u32 = 10;
/// The allocator's arenas and the pool of blocking threads settle over the first phases.
const WARM_UP_PHASES: u32 = 3;
const NOISE_KIB: u64 = 2048;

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
            seed += 1;
        }
        let (kib, open) = (resident_kib(), open_descriptors());
        println!("up to seed {seed}: {total:?}, {kib} KiB resident, {open} descriptors");
        assert_eq!(open, descriptors, "descriptors leak");
        if phase <= WARM_UP_PHASES {
            warm_kib = warm_kib.max(kib);
        }
        assert!(kib <= warm_kib + NOISE_KIB, "memory grows");
    }
}

fn open_descriptors() -> usize {
    fs::read_dir("/proc/self/fd")
        .expect("Linux's /proc")
        .count()
}

fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("Linux's /proc");
    let field = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    let number = field.and_then(|field| field.split_whitespace().next()?.parse().ok());
    number.expect("the status has the resident size")
}
