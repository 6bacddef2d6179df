//! Planted bugs that a search must find, and the example `store`, which has three of them.

#![cfg(not(loom))]

mod bugs;
#[path = "../../examples/store/client.rs"]
mod client;
mod disks;
mod programs;
#[path = "../../examples/store/recovery.rs"]
mod recovery;
#[path = "../../examples/store/replica.rs"]
mod replica;
#[path = "../../examples/store/scenarios.rs"]
mod scenarios;

use bugs::{Fault, GALLERY, Planted};
use microtick::Explorer;

/// With fewer moments than the default, to keep a debug build quick. The example tries the default.
fn simulation() -> Explorer {
    Explorer::new().simulate().moments(2)
}

fn explorer(bug: &Planted) -> Explorer {
    simulation().datagram_loss(bug.needs == Fault::Loss)
}

#[track_caller]
fn assert_passes<F: Future<Output = ()>>(name: &str, search: Explorer, test: impl FnMut() -> F) {
    match search.check(test) {
        Ok(report) => assert!(report.is_complete(), "{name}: {report}"),
        Err(failure) => panic!("{name}: {failure}"),
    }
}

#[track_caller]
fn assert_is_found(bug: &Planted, search: Explorer) {
    let Err(failure) = search.check(|| (bug.test)(false)) else {
        panic!("{} was not found", bug.name);
    };
    let story = format!("{}: {failure}", bug.name);
    assert_eq!(failure.deviations(), bug.deviations, "{story}");
    assert!(story.contains(bug.symptom), "{story}");
}

#[test]
fn each_bug_passes_the_plain_run_and_every_run_with_too_few_deviations() {
    for bug in GALLERY {
        let search = explorer(bug).exhaustive(bug.deviations - 1);
        assert_passes(bug.name, search, || (bug.test)(false));
    }
}

#[test]
fn random_runs_find_each_bug_and_shrink_it_to_its_fewest_deviations() {
    for bug in GALLERY {
        assert_is_found(bug, explorer(bug).runs(2000));
    }
}

#[test]
fn an_exhaustive_search_finds_each_bug() {
    for bug in GALLERY {
        assert_is_found(bug, explorer(bug).exhaustive(bug.deviations));
    }
}

#[test]
fn each_right_version_passes_that_search() {
    for bug in GALLERY {
        let search = explorer(bug).exhaustive(bug.deviations);
        assert_passes(bug.name, search, || (bug.test)(true));
    }
}

#[test]
fn the_store_survives_a_restart_of_every_replica() {
    let search = simulation().exhaustive(1);
    assert_passes("all restart", search, || scenarios::all_restart(None));
}

#[test]
fn the_store_recovers_after_one_way_cuts() {
    let search = simulation().exhaustive(1);
    assert_passes("one way", search, || recovery::cuts_go_one_way(None));
}

#[test]
fn the_store_survives_many_deviations_with_lost_and_doubled_datagrams() {
    let search = simulation().runs(20);
    let search = search.datagram_loss(true).datagram_duplication(true);
    search.run(|| scenarios::leader_crashes(None));
    search.run(|| scenarios::all_restart(None));
    search.run(|| scenarios::leader_is_cut_off(None));
    search.run(|| scenarios::leader_is_replaced(None));
    search.run(|| recovery::cuts_go_one_way(None));
}
