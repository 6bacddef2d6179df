//! `fs::replace` under complete searches with power cuts, crashes and disk errors.

use std::path::Path;

use microtick::sim::{self, Machine};
use microtick::{Explorer, JoinHandle, fs};
use microtick_tests::ms;

use crate::disk::{listing, search, store};
use crate::support::outcomes;

/// It spans several sectors, so that a write can be torn.
fn new() -> String {
    "new ".repeat(300)
}

/// What `a` holds. It fails for a part of either file.
fn contents(disk: &Path) -> &'static str {
    match std::fs::read_to_string(disk.join("a")).ok() {
        None => "none",
        Some(text) if text == "old" => "old",
        Some(text) if text == "newer" => "newer",
        Some(text) if text == new() => "new",
        Some(text) => panic!("a part of a file: {text:?}"),
    }
}

fn has_draft(disk: &Path) -> bool {
    listing(disk).contains(".tmp=")
}

fn save(store: &Machine, disk: &Path, text: String) -> JoinHandle<std::io::Result<()>> {
    store.spawn(fs::replace(disk.join("a"), text))
}

/// How the save stood when the power went, and what it left.
fn cut_at_any_moment(search: Explorer, has_old: bool) -> Vec<(&'static str, &'static str)> {
    outcomes(search, async || {
        let (store, disk) = store().await;
        has_old.then(|| std::fs::write(disk.join("a"), "old").unwrap());
        let saving = save(&store, &disk, new());
        sim::any_moment(ms(1)).await;
        store.power_cut();
        let state = match saving.await {
            Ok(Ok(())) => "saved",
            Ok(Err(_)) => "failed",
            Err(_) if has_draft(&disk) => "cut off, with a draft",
            Err(_) => "cut off",
        };
        (state, contents(&disk))
    })
}

#[test]
fn a_power_cut_at_any_moment_leaves_the_old_file_or_the_new() {
    for (has_old, old) in [(true, "old"), (false, "none")] {
        let expected = [
            ("cut off", "new"),
            ("cut off", old),
            ("cut off, with a draft", old),
            ("saved", "new"),
        ];
        assert_eq!(cut_at_any_moment(search(4), has_old), expected);
    }
}

#[test]
fn a_power_cut_leaves_a_whole_file_on_a_disk_that_fails_too() {
    let found = cut_at_any_moment(search(4).disk_errors(true), true);
    assert!(found.contains(&("failed", "old")) && found.contains(&("failed", "new")));
    assert!(
        found
            .iter()
            .all(|it| it.1 == "new" || it.1 == "old" && it.0 != "saved")
    );
}

#[test]
fn an_error_at_any_step_is_returned_and_leaves_no_draft() {
    let found = outcomes(search(2).disk_errors(true), async || {
        let (store, disk) = store().await;
        std::fs::write(disk.join("a"), "old").unwrap();
        let result = save(&store, &disk, new()).await.unwrap();
        assert!(!has_draft(&disk));
        (result.is_ok(), contents(&disk))
    });
    assert_eq!(found, [(false, "new"), (false, "old"), (true, "new")]);
}

#[test]
fn the_save_after_a_crash_removes_the_draft_and_is_durable() {
    let found = outcomes(search(3), async || {
        let (store, disk) = store().await;
        save(&store, &disk, new());
        sim::any_moment(ms(1)).await;
        store.restart();
        let had_draft = has_draft(&disk);
        save(&store, &disk, "newer".into()).await.unwrap().unwrap();
        store.power_cut();
        (had_draft, listing(&disk))
    });
    assert_eq!(found, [false, true].map(|it| (it, "a=newer".to_owned())));
}

#[test]
#[cfg(unix)]
fn the_later_of_two_wins_however_long_each_step_takes_even_through_a_link() {
    for first in ["a", "link"] {
        let found = outcomes(crate::support::simulator().exhaustive(2), async || {
            let (store, disk) = store().await;
            std::os::unix::fs::symlink("a", disk.join("link")).unwrap();
            let earlier = store.spawn(fs::replace(disk.join(first), new()));
            let later = save(&store, &disk, "newer".into());
            earlier.await.unwrap().and(later.await.unwrap()).unwrap();
            assert!(!has_draft(&disk));
            store.power_cut();
            contents(&disk)
        });
        assert_eq!(found, ["newer"]);
    }
}
