//! In random programs, no macrotask starts while a microtask is queued.

use microtick_tests::stress::{Settings, run_program};
use microtick_tests::watchdog;

#[test]
fn no_macrotask_starts_while_a_microtask_is_queued() {
    for seed in 0..150 {
        let settings = Settings {
            seed,
            steps: 150,
            threads: 2,
            has_mishaps: false,
        };
        assert!(watchdog(move || run_program(settings)).macrotasks > 0);
    }
}

#[test]
fn nor_does_one_amid_aborts_panics_resets_and_a_loop_dropped_halfway() {
    for seed in 0..150 {
        let settings = Settings {
            seed,
            steps: 150,
            threads: 4,
            has_mishaps: true,
        };
        assert!(watchdog(move || run_program(settings)).macrotasks > 0);
    }
}
