//! In random programs, no macrotask starts while a microtask is queued.

use microtick_tests::stress::{Settings, run_program};
use microtick_tests::watchdog;

#[test]
fn no_macrotask_starts_while_a_microtask_is_queued() {
    let mut microtasks = 0;
    for seed in 0..150 {
        let settings = Settings {
            seed,
            steps: 150,
            threads: 2,
            has_mishaps: false,
        };
        let tally = watchdog(move || run_program(settings));
        assert!(tally.macrotasks > 0);
        microtasks += tally.microtasks;
    }
    assert!(microtasks > 0, "the rule was never put to the test");
}

#[test]
fn microtasks_go_first_amid_aborts_panics_resets_and_a_loop_dropped_halfway() {
    let mut microtasks = 0;
    for seed in 0..150 {
        let settings = Settings {
            seed,
            steps: 150,
            threads: 4,
            has_mishaps: true,
        };
        let tally = watchdog(move || run_program(settings));
        assert!(tally.macrotasks > 0);
        microtasks += tally.microtasks;
    }
    assert!(microtasks > 0, "the rule was never put to the test");
}
