//! `sim::disk`, power cuts and disk errors. `disk_model` checks the undoing itself at random.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::{AsyncWriteExt, FutureExt};
use microtick::fs::{self, File};
use microtick::sim::{self, Machine};
use microtick::time::{sleep, timeout};
use microtick::{Explorer, spawn, spawn_blocking};
use microtick_tests::ms;

use crate::support::{assert_has, outcomes, output_with, plain, simulator, story};

/// A search with no delays.
pub(crate) fn search(deviations: u32) -> Explorer {
    simulator().max_delay(Duration::ZERO).exhaustive(deviations)
}

/// The machine `store`, and its disk.
pub(crate) async fn store() -> (Machine, PathBuf) {
    let machine = sim::machine("store", || async {});
    let disk = machine.spawn(async { sim::disk() }).await.unwrap();
    (machine, disk)
}

async fn sync_directory(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    options.read(true);
    #[cfg(windows)]
    options.write(true).custom_flags(0x0200_0000);
    options.open(path).await?.sync_all().await
}

/// As `a=text d/ d/b=text`.
pub(crate) fn listing(directory: &Path) -> String {
    let mut items = Vec::new();
    for entry in directory.read_dir().unwrap().map(Result::unwrap) {
        let (name, path) = (entry.file_name().into_string().unwrap(), entry.path());
        if let Ok(target) = path.read_link() {
            items.push(format!("{name}->{}", target.display()));
        } else if path.is_dir() {
            items.push(format!("{name}/"));
            let inside = listing(&path);
            items.extend(inside.split_whitespace().map(|it| format!("{name}/{it}")));
        } else {
            let text = std::fs::read_to_string(path).unwrap();
            items.push(format!("{name}={}", text.replace('\0', "0")));
        }
    }
    items.sort();
    items.join(" ")
}

/// Each disk that a power cut can leave after `change`, which begins with a durable `a=old`.
#[track_caller]
fn survivors(search: Explorer, change: impl AsyncFn(&Path) -> io::Result<()>) -> Vec<String> {
    outcomes(search, async || {
        let (store, disk) = store().await;
        std::fs::write(disk.join("a"), "old").unwrap();
        let result = change(&disk).await;
        store.power_cut();
        listing(&disk) + if result.is_ok() { "" } else { " failed" }
    })
}

async fn append_to(path: PathBuf) -> io::Result<File> {
    File::options().append(true).open(path).await
}

#[test]
fn a_disk_is_empty_at_first_is_kept_across_restarts_and_goes_with_its_run() {
    let disks = RefCell::new(Vec::new());
    plain(async || {
        let (store, disk) = store().await;
        assert_eq!(listing(&disk), "");
        assert_ne!(sim::disk(), disk);
        fs::create_dir(disk.join("d")).await.unwrap();
        fs::write(disk.join("d/a"), "text").await.unwrap();
        let mut read_only = fs::metadata(disk.join("d")).await.unwrap().permissions();
        read_only.set_readonly(cfg!(unix));
        fs::set_permissions(disk.join("d"), read_only)
            .await
            .unwrap();
        store.power_cut();
        assert!(!store.is_up());
        store.restart();
        assert_eq!(store.spawn(async { sim::disk() }).await.unwrap(), disk);
        assert_eq!(
            (listing(&disk), listing(&sim::disk())),
            ("d/ d/a=text".into(), "".into())
        );
        disks.borrow_mut().push(disk);
    });
    assert!(disks.take().iter().all(|it| !it.parent().unwrap().exists()));
}

#[test]
fn unsynced_writes_are_lost_from_some_point_on() {
    let found = survivors(search(3), async |disk| {
        let mut file = append_to(disk.join("a")).await?;
        file.write_all(b"1").await?;
        file.try_clone().await?.sync_data().await?;
        file.write_all(b"2").await?;
        file.write_all(b"3").await
    });
    assert_eq!(found, ["a=old1", "a=old12", "a=old123"]);
}

#[test]
fn a_write_is_torn_at_each_sector_of_its_file() {
    let found = survivors(search(2), async |disk| {
        append_to(disk.join("a"))
            .await?
            .write_all(&[b'x'; 1100])
            .await
    });
    let lengths = Vec::from_iter(found.iter().map(|it| it.len() - "a=".len()));
    assert_eq!(lengths, [3, 512, 1024, 1103]);
}

#[test]
fn replacing_a_file_is_safe_only_with_both_syncs() {
    let replace = |syncs_file: bool, syncs_directory: bool| {
        survivors(search(3), async move |disk| {
            let mut file = File::create(disk.join("b")).await?;
            file.write_all(b"new").await?;
            if syncs_file {
                file.sync_all().await?;
            }
            fs::rename(disk.join("b"), disk.join("a")).await?;
            if syncs_directory {
                sync_directory(disk).await?;
            }
            Ok(())
        })
    };
    assert_eq!(replace(true, true), ["a=new"]);
    assert_eq!(replace(false, true), ["a=", "a=new"]);
    assert_eq!(replace(true, false), ["a=new", "a=old", "a=old b=new"]);
}

#[test]
fn a_new_directory_needs_a_sync_of_its_parent() {
    let found = survivors(search(2), async |disk| {
        fs::DirBuilder::new().create(disk.join("d")).await?;
        File::create_new(disk.join("d/b")).await?;
        sync_directory(&disk.join("d")).await
    });
    assert_eq!(found, ["a=old", "a=old d/ d/b="]);
}

#[test]
fn a_removed_file_comes_back_with_what_was_written_to_it_while_it_was_open() {
    let found = survivors(search(2), async |disk| {
        let mut file = append_to(disk.join("a")).await?;
        fs::remove_file(disk.join("a")).await?;
        file.write_all(b"er").await
    });
    assert_eq!(found, ["", "a=old", "a=older"]);
}

#[test]
fn a_power_cut_after_a_crash_still_loses_what_the_crash_kept() {
    let found = outcomes(search(1), async || {
        let (store, disk) = store().await;
        std::fs::write(disk.join("a"), "old").unwrap();
        store
            .spawn(fs::write(disk.join("a"), "new"))
            .await
            .unwrap()
            .unwrap();
        store.crash();
        assert_eq!(listing(&disk), "a=new");
        store.power_cut();
        let after = listing(&disk);
        store.power_cut();
        assert_eq!(listing(&disk), after, "what survives once is durable");
        after
    });
    assert_eq!(found, ["a=", "a=new", "a=old"]);
}

#[test]
fn a_power_cut_leaves_other_disks_alone_and_after_calm_its_own() {
    let found = outcomes(search(2), async || {
        let (store, disk) = store().await;
        fs::write(sim::disk().join("a"), "test").await.unwrap();
        store.power_cut();
        fs::write(disk.join("a"), "store").await.unwrap();
        sim::calm();
        store.power_cut();
        [listing(&sim::disk()), listing(&disk)]
    });
    assert_eq!(found, [["a=test", "a=store"]]);
}

#[test]
fn a_change_by_std_counts_as_synced() {
    let found = survivors(search(3), async |disk| {
        fs::write(disk.join("a"), "newer").await?;
        std::fs::write(disk.join("a"), "std")?;
        fs::create_dir(disk.join("d")).await?;
        File::create(disk.join("d/b")).await?;
        std::fs::rename(disk.join("d"), disk.join("e"))
    });
    assert_eq!(found, ["a=std e/ e/b="]);
}

#[cfg(unix)]
#[test]
fn a_file_that_std_has_opened_is_at_risk_too() {
    let found = survivors(search(1), async |disk| {
        let file = append_to(disk.join("a")).await?.into_std().await?;
        File::from_std(file).write_all(b"er").await
    });
    assert_eq!(found, ["a=old", "a=older"]);
}

#[cfg(unix)]
#[test]
fn a_file_that_syncs_each_write_loses_none() {
    let found = survivors(search(1), async |disk| {
        let (mut options, flags) = (File::options(), rustix::fs::OFlags::SYNC.bits());
        options.append(true).custom_flags(flags as i32);
        options.open(disk.join("a")).await?.write_all(b"er").await
    });
    assert_eq!(found, ["a=older"]);
}

#[cfg(unix)]
#[test]
fn symbolic_links_are_undone_and_followed() {
    let found = survivors(search(1), async |disk| {
        std::os::unix::fs::symlink("a", disk.join("l"))?;
        append_to(disk.join("l")).await?.write_all(b"er").await?;
        fs::remove_file(disk.join("l")).await?;
        fs::symlink("b", disk.join("m")).await?;
        File::create(disk.join("m")).await.map(drop)
    });
    let expected = [
        "a=old b= m->b",
        "a=older b=",
        "a=older b= l->a m->b",
        "a=older b= m->b",
        "a=older m->b",
    ];
    assert_eq!(found, expected);
}

#[cfg(unix)]
#[test]
fn a_read_only_file_is_undone_and_keeps_its_permissions_and_its_count_of_links() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let found = outcomes(search(1), async || {
        let (store, disk) = store().await;
        let (a, b) = (disk.join("a"), disk.join("b"));
        std::fs::write(&a, "old").unwrap();
        fs::write(&a, "new").await.unwrap();
        fs::set_permissions(&a, fs::Permissions::from_mode(0o400))
            .await
            .unwrap();
        fs::hard_link(&a, &b).await.unwrap();
        fs::remove_file(&b).await.unwrap();
        assert_eq!(a.metadata().unwrap().nlink(), 1);
        store.power_cut();
        assert_eq!(a.metadata().unwrap().mode() & 0o777, 0o400);
        (listing(&disk), a.metadata().unwrap().nlink())
    });
    let expected = [("a=", 1), ("a=new", 1), ("a=new b=new", 2), ("a=old", 1)];
    assert_eq!(
        found,
        expected.map(|(text, links)| (text.to_owned(), links))
    );
}

#[test]
fn a_disk_is_a_file_system_of_its_own() {
    let outside = tempfile::tempdir().unwrap();
    plain(async || {
        let (_, disk) = store().await;
        fs::write(disk.join("a"), "text").await.unwrap();
        for other in [sim::disk(), outside.path().to_owned()] {
            let error = fs::rename(disk.join("a"), other.join("a"))
                .await
                .unwrap_err();
            assert_eq!(error.kind(), ErrorKind::CrossesDevices);
        }
        let error = fs::remove_dir_all(&disk).await.unwrap_err();
        assert_has(
            &error.to_string(),
            &["`sim::disk()` itself cannot be removed"],
        );
        assert_eq!(listing(&disk), "a=text");
    });
}

#[test]
fn a_power_cut_after_a_change_outside_the_disk_says_so_and_undoes_nothing() {
    let outside = tempfile::tempdir().unwrap();
    let story = story(search(1), async || {
        let (store, _) = store().await;
        let write = fs::write(outside.path().join("notes"), "text");
        store.spawn(write).await.unwrap().unwrap();
        store.power_cut();
    });
    let call = "`fs::write` of \"notes\" in a temporary directory";
    assert_has(
        &story,
        &[
            "outside `sim::disk()`, which is never undone",
            call,
            file!(),
        ],
    );
    assert!(!story.contains(outside.path().file_name().unwrap().to_str().unwrap()));
    assert_eq!(listing(outside.path()), "notes=text");
}

#[test]
fn a_power_cut_after_a_change_to_the_tests_own_disk_says_so() {
    let story = story(search(0), async || {
        let ((store, _), path) = (store().await, sim::disk().join("a"));
        store.spawn(fs::write(path, "text")).await.unwrap().unwrap();
        store.power_cut();
    });
    let parts = [
        "`fs::write` of \"a\" on test",
        "Call `sim::disk()` on store itself",
    ];
    assert_has(&story, &parts);
}

#[test]
fn a_power_cut_does_not_mind_reads_failed_calls_or_other_machines_outside_the_disk() {
    let outside = tempfile::tempdir().unwrap();
    plain(async || {
        let ((store, disk), path) = (store().await, outside.path().to_owned());
        fs::write(path.join("notes"), "text").await.unwrap();
        let calls = store.spawn(async move {
            fs::create_dir_all(&path).await.unwrap();
            fs::remove_file(path.join("missing")).await.unwrap_err();
            fs::copy(path.join("notes"), sim::disk().join("a"))
                .await
                .unwrap();
            #[cfg(unix)]
            fs::write("/dev/null", "text").await.unwrap();
        });
        calls.await.unwrap();
        store.power_cut();
        assert_eq!(listing(&disk), "a=text");
    });
}

#[test]
fn the_machine_test_cannot_lose_power() {
    let story = story(search(0), async || Machine::current().power_cut());
    assert_has(&story, &["`test` cannot lose power", "`sim::machine`"]);
}

#[test]
fn disk_errors_are_off_by_default_and_stay_inside_disks() {
    let outside = tempfile::tempdir().unwrap();
    let write = async |directory: &Path| fs::write(directory.join("a"), "text").await.is_ok();
    assert_eq!(
        outcomes(search(1), async || write(&sim::disk()).await),
        [true]
    );
    let search = search(1).disk_errors(true);
    assert_eq!(
        outcomes(search, async || write(outside.path()).await),
        [true]
    );
}

#[test]
fn a_write_fails_outright_or_halfway() {
    let found = outcomes(search(1).disk_errors(true), async || {
        let path = sim::disk().join("a");
        std::fs::write(&path, "old").unwrap();
        let result = async {
            fs::write(&path, "1234").await?;
            append_to(path).await?.write_all(b"5678").await
        };
        let error = result.await.err().map(|error| error.kind());
        assert_eq!(error.is_none(), listing(&sim::disk()) == "a=12345678");
        assert!(error.is_none_or(|kind| kind == ErrorKind::StorageFull));
        listing(&sim::disk())
    });
    assert_eq!(found, ["a=12", "a=1234", "a=123456", "a=12345678", "a=old"]);
}

#[test]
fn each_change_to_a_name_can_fail_and_then_has_no_effect() {
    let found = outcomes(search(1).disk_errors(true), async || {
        let at = |name| sim::disk().join(name);
        let result = async {
            fs::create_dir(at("d")).await?;
            File::create(at("a")).await?;
            fs::hard_link(at("a"), at("b")).await?;
            fs::rename(at("a"), at("c")).await?;
            fs::remove_dir(at("d")).await
        };
        (result.await.is_ok(), listing(&sim::disk()))
    });
    let failed = ["", "a= b= d/", "a= d/", "b= c= d/", "d/"].map(|it| (false, it.to_owned()));
    assert_eq!(found, [&failed[..], &[(true, "b= c=".to_owned())]].concat());
}

#[test]
fn a_failed_sync_is_mended_by_writing_again_and_not_by_syncing_again() {
    let retry = |writes_again: bool| {
        let found = survivors(search(2).disk_errors(true), async move |disk| {
            let open = || File::options().write(true).open(disk.join("a"));
            let mut file = open().await?;
            file.write_all(b"newer").await?;
            if file.sync_all().await.is_err() {
                if writes_again {
                    open().await?.write_all(b"newer").await?;
                }
                file.sync_all().await?;
            }
            Ok(())
        });
        Vec::from_iter(found.into_iter().filter(|it| !it.ends_with("failed")))
    };
    assert_eq!(retry(false), ["a=newer", "a=old00"]);
    assert_eq!(retry(true), ["a=newer"]);
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[test]
fn a_crashed_machines_destructors_write_nothing() {
    fn saves_on_drop(path: PathBuf) -> impl Send {
        OnDrop(move || {
            _ = fs::write(&path, "polled").now_or_never();
            spawn(fs::write(path.clone(), "spawned"));
            let path = path.clone();
            spawn_blocking(|| std::fs::write(path, "blocking"));
        })
    }
    let outside = tempfile::tempdir().unwrap();
    for stop in [Machine::crash, Machine::power_cut] {
        plain(async || {
            let ((store, disk), path) = (store().await, outside.path().to_owned());
            let stopper = store.clone();
            store.spawn(async move {
                let _in_a_task =
                    [sim::disk(), path.clone()].map(|it| saves_on_drop(it.join("task")));
                let in_a_job = saves_on_drop(path.join("job"));
                spawn_blocking(|| drop(in_a_job));
                stop(&stopper);
                std::future::pending::<()>().await;
            });
            sleep(ms(10)).await;
            assert_eq!(listing(&disk) + &listing(outside.path()), "");
        });
    }
}

#[test]
fn a_crash_loses_what_stds_buffer_would_flush_on_drop_and_keeps_what_a_guard_would_remove() {
    for stop in [Machine::crash, Machine::power_cut] {
        plain(async || {
            let (store, disk) = store().await;
            store.spawn(async {
                let at = |name| sim::disk().join(name);
                let mut buffer = io::BufWriter::new(std::fs::File::create(at("a")).unwrap());
                buffer
                    .write_all(b"flushed")
                    .and_then(|()| buffer.flush())
                    .unwrap();
                buffer.write_all(b"buffered").unwrap();
                fs::write(at("lock"), "held").await.unwrap();
                let _guard = OnDrop(|| std::fs::rename(at("lock"), at("unlocked")).unwrap());
                std::future::pending::<()>().await;
            });
            sleep(ms(10)).await;
            stop(&store);
            assert_eq!(listing(&disk), "a=flushed lock=held");
        });
    }
}

#[test]
fn a_crash_puts_back_the_very_files_that_a_destructor_has_touched() {
    use std::fs::{hard_link, remove_dir_all, remove_file, rename, write};
    let destructors: [fn(&std::path::Path) -> io::Result<()>; 6] = [
        |disk| remove_file(disk.join("a")),
        |disk| remove_dir_all(disk),
        |disk| rename(disk.join("c"), disk.join("a")),
        |disk| rename(disk.join("a"), disk.join("c")),
        |disk| remove_file(disk.join("c")).and_then(|()| hard_link(disk.join("b"), disk.join("c"))),
        |disk| remove_file(disk.join("b")).and_then(|()| write(disk.join("b"), "1")),
    ];
    for destructor in destructors {
        for stop in [Machine::crash, Machine::power_cut] {
            plain(async || {
                let (store, disk) = store().await;
                write(disk.join("a"), "1").unwrap();
                write(disk.join("c"), "1").unwrap();
                hard_link(disk.join("a"), disk.join("b")).unwrap();
                #[cfg(unix)]
                let mut held = std::fs::File::open(disk.join("a")).unwrap();
                let path = disk.clone();
                store.spawn(async move {
                    let _guard = OnDrop(move || destructor(&path).unwrap());
                    std::future::pending::<()>().await;
                });
                sleep(ms(10)).await;
                stop(&store);
                write(disk.join("a"), "2").unwrap();
                assert_eq!(listing(&disk), "a=2 b=2 c=1");
                #[cfg(unix)]
                {
                    use std::os::unix::fs::MetadataExt;
                    assert_eq!(held.metadata().unwrap().nlink(), 2);
                    assert_eq!(io::read_to_string(&mut held).unwrap(), "2");
                }
            });
        }
    }
}

#[test]
fn a_story_names_each_call_round_a_crash_and_its_token_replays() {
    let test = async || {
        let (store, disk) = store().await;
        let saved = store.spawn(async {
            let at = |name| sim::disk().join(name);
            fs::create_dir(at("d")).await?;
            File::create(at("d/new")).await?.write_all(b"text").await?;
            fs::rename(at("d/new"), at("d/saved")).await
        });
        _ = timeout(ms(10), saved).await;
        store.crash();
        assert_ne!(listing(&disk), "d/ d/new=text");
    };
    let failure = simulator().exhaustive(1).check(test).unwrap_err();
    let (story, rename) = (failure.to_string(), "`rename` of \"d/new\" to \"d/saved\"");
    let done = "store had done `create_dir` of \"d\", `open` of \"d/new\", `write` of \"d/new\"";
    let slow = format!("{rename} on store from {}", file!());
    let never = format!("store never did {rename}");
    assert_has(&story, &[&slow, done, &never]);
    assert!(!story.contains("microtick-0"), "{story}");
    let replayed = simulator()
        .replay(&failure.token())
        .check(test)
        .unwrap_err();
    assert_has(&replayed.to_string(), &[&slow, done, &never]);
}

#[test]
#[ignore = "`a_crashed_machine_prints_nothing` runs it"]
fn child_that_prints_as_it_crashes() {
    let print = |text: &'static str| {
        _ = microtick::io::stdout()
            .write(text.as_bytes())
            .now_or_never()
    };
    plain(async || {
        let (store, _) = store().await;
        store.spawn(async move {
            print("while up\n");
            let _guard = OnDrop(|| print("while down\n"));
            std::future::pending::<()>().await;
        });
        sleep(ms(10)).await;
        store.crash();
    });
}

#[test]
fn a_crashed_machine_prints_nothing() {
    let output = output_with("disk::child_that_prints_as_it_crashes", &[]);
    assert_has(&output, &["while up", "1 passed"]);
    assert!(!output.contains("while down"), "{output}");
}

#[cfg(unix)]
#[test]
#[ignore = "`printing_megabytes_repeats_however_the_reader_keeps_up` runs it"]
fn child_that_prints_megabytes() {
    if std::env::var_os("PRINT_MEGABYTES").is_none() {
        return;
    }
    for is_nonblocking in [false, true] {
        rustix::io::ioctl_fionbio(io::stdout(), is_nonblocking).unwrap();
        for (length, count) in [(10_000, 200), (3_000_000, 1)] {
            simulator().runs(2).run(|| async {
                let (mut stdout, bytes) = (microtick::io::stdout(), vec![0; length]);
                for _ in 0..count {
                    stdout.write_all(&bytes).await.unwrap();
                }
                stdout.flush().await.unwrap();
            });
        }
    }
    rustix::io::ioctl_fionbio(io::stdout(), false).unwrap();
}

#[cfg(unix)]
#[test]
fn printing_megabytes_repeats_however_the_reader_keeps_up() {
    let output = output_with(
        "disk::child_that_prints_megabytes",
        &[("PRINT_MEGABYTES", "1")],
    );
    let text = String::from_iter(output.split('\0'));
    assert_has(&text, &["1 passed"]);
    // The first of the two runs is made twice.
    assert_eq!(output.len() - text.len(), 2 * 3 * 5_000_000);
}
