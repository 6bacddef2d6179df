//! The bugs of the example `wal`, which only a power cut shows.

#[path = "../../examples/wal/scenarios.rs"]
mod scenarios;
#[path = "../../examples/wal/store.rs"]
mod store;

use std::time::Duration;

use microtick::Explorer;
use store::Bug;

use crate::assert_passes;

/// The store makes one call at a time, so delays would only multiply the runs.
fn simulation() -> Explorer {
    Explorer::new().simulate().max_delay(Duration::ZERO)
}

/// Both kinds of search find it, and tell it in `deviations`. The exhaustive one tries fewer first.
#[track_caller]
fn assert_is_found(search: Explorer, test: impl AsyncFn(), deviations: u32, parts: &[&str]) {
    for search in [search.clone().exhaustive(deviations), search.runs(2000)] {
        let failure = search.check(|| test()).unwrap_err();
        let story = failure.to_string();
        assert_eq!(failure.deviations(), deviations, "{story}");
        for part in parts {
            assert!(story.contains(part), "{part:?} is not in:\n{story}");
        }
        assert!(!story.contains("microtick-0"), "{story}");
    }
}

#[test]
fn a_forgotten_sync_is_found() {
    let test = async || scenarios::power_fails(Some(Bug::ForgottenSync)).await;
    let write = "the `write` of 612 bytes at offset 0 of \"log\" on store was not synced, and was";
    assert_is_found(simulation(), test, 1, &[write]);
}

#[test]
fn a_rename_with_no_sync_of_its_directory_is_found() {
    let test = async || scenarios::power_fails(Some(Bug::UnsyncedRename)).await;
    let rename = "the rename of \"snapshot.new\" to \"snapshot\"";
    let parts = ["put was lost", rename, "its directory was not synced"];
    assert_is_found(simulation(), test, 1, &parts);
}

#[test]
fn a_torn_record_is_found() {
    let test = async || scenarios::power_fails(Some(Bug::TornRecord)).await;
    let write = "the `write` of 612 bytes at offset 0 of \"log\" on store";
    let parts = ["that nobody put", write, "torn after 512 bytes"];
    assert_is_found(simulation(), test, 2, &parts);
}

#[test]
fn an_ignored_failed_sync_is_found() {
    let test = async || scenarios::disk_fails(Some(Bug::IgnoredError), 1).await;
    let parts = ["put was lost", "`sync_data` of \"log\" on store failed"];
    assert_is_found(simulation().disk_errors(true), test, 2, &parts);
}

#[test]
fn the_log_survives_a_power_cut_at_any_moment() {
    let search = simulation().exhaustive(3);
    assert_passes("power fails", search, || scenarios::power_fails(None));
}

#[test]
fn the_log_survives_a_disk_that_fails() {
    // The example tries two deviations with all three puts, which is slow in a debug build.
    for (puts, deviations) in [(1, 2), (3, 1)] {
        let search = simulation().disk_errors(true).exhaustive(deviations);
        assert_passes("disk fails", search, || scenarios::disk_fails(None, puts));
    }
}

#[test]
fn the_log_survives_crashes_errors_delays_and_power_cuts_together() {
    let search = Explorer::new().simulate().disk_errors(true).runs(50);
    search.run(|| scenarios::power_fails_after_a_crash(None));
}
