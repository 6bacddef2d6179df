//! `fs::replace` on real files. The simulation's suite cuts the power.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, thread};

use futures::FutureExt;
use microtick::{Diagnostic, EventLoop, block_on, fs};
use microtick_tests::{reporting_loop, watchdog};

use crate::support::{run, wait_until};

fn names(directory: &Path) -> Vec<String> {
    let entries = directory.read_dir().unwrap().map(Result::unwrap);
    let mut names = Vec::from_iter(entries.map(|it| it.file_name().into_string().unwrap()));
    names.sort();
    names
}

fn text(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn it_creates_or_replaces_a_file_of_any_name_and_leaves_nothing_else() {
    run(async || {
        let longest = "é".repeat(if cfg!(unix) { 127 } else { 60 });
        for name in ["a", ".hidden", &longest] {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join(name);
            for contents in ["a long first text", "short", ""] {
                fs::replace(&path, contents).await.unwrap();
                assert_eq!(text(&path), contents);
                assert_eq!(names(directory.path()), [name]);
            }
        }
    });
}

#[test]
fn it_removes_the_draft_of_a_killed_save_that_overlapped_another() {
    run(async || {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join(".a.2.microtick.tmp"), "half").unwrap();
        fs::replace(directory.path().join("a"), "whole")
            .await
            .unwrap();
        assert_eq!(names(directory.path()), ["a"]);
    });
}

#[test]
fn what_is_no_file_is_an_error_that_leaves_nothing() {
    run(async || {
        let directory = tempfile::tempdir().unwrap();
        let error = async |path: &Path| fs::replace(path, "text").await.unwrap_err().kind();
        let inside = |name| directory.path().join(name);
        assert_eq!(error(directory.path()).await, ErrorKind::IsADirectory);
        assert_eq!(error(&inside("missing/a")).await, ErrorKind::NotFound);
        assert_eq!(error(Path::new("")).await, ErrorKind::InvalidInput);
        error(&inside("missing/")).await;
        error(&inside("missing/.")).await;
        assert_eq!(names(directory.path()), [""; 0]);
        #[cfg(target_os = "linux")]
        assert_eq!(
            error(&crate::support::fifo(&directory)).await,
            ErrorKind::InvalidInput
        );
    });
    let error = fs::replace("a", "text")
        .now_or_never()
        .unwrap()
        .unwrap_err();
    assert!(error.to_string().contains("needs an event loop"), "{error}");
}

#[test]
#[cfg(unix)]
fn it_keeps_permissions_and_owner_and_gives_a_new_file_the_usual_ones() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    run(async || {
        let directory = tempfile::tempdir().unwrap();
        let [path, usual] = ["a", "usual"].map(|name| directory.path().join(name));
        let access = |path: &Path| {
            path.metadata()
                .map(|it| (it.mode(), it.uid(), it.gid()))
                .unwrap()
        };
        std::fs::write(&usual, "").unwrap();
        fs::replace(&path, "new").await.unwrap();
        assert_eq!(access(&path), access(&usual));
        // Only root may do this.
        _ = chown(&path, Some(12), Some(34));
        for mode in [0o600, 0o666, 0o444, 0o4750] {
            std::fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
            let before = access(&path);
            fs::replace(&path, mode.to_string()).await.unwrap();
            assert_eq!((access(&path), text(&path)), (before, mode.to_string()));
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn it_keeps_the_attributes_and_the_access_list_as_a_write_in_place_does() {
    use std::os::unix::fs::MetadataExt;

    // The owner may read, user 12 may also write, and the group and others have nothing.
    let entries = [(1, 4, !0), (2, 6, 12), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
    let entries = entries.map(|(tag, permissions, id)| [tag | permissions << 16, id]);
    let words = [2].into_iter().chain(entries.concat());
    let list = Vec::from_iter(words.flat_map(u32::to_le_bytes));
    run(async move || {
        let directory = tempfile::tempdir().unwrap();
        let [listed, plain] = ["listed", "plain"].map(|name| directory.path().join(name));
        let access = |path: &Path| {
            let value = |name| (xattr::get(path, &name).unwrap(), name);
            let mut attributes = Vec::from_iter(xattr::list(path).unwrap().map(value));
            attributes.sort();
            (path.metadata().unwrap().mode(), attributes)
        };
        for path in [&listed, &plain] {
            std::fs::write(path, "old").unwrap();
            xattr::set(path, "user.tags", b"red").unwrap();
        }
        // On ext4 this leaves no room for a list, not even for a moment.
        xattr::set(&plain, "user.large", &[7; 4000]).unwrap();
        xattr::set(&listed, "system.posix_acl_access", &list).unwrap();
        // Each draft inherits this, and must not pass it to a file that had none.
        xattr::set(directory.path(), "system.posix_acl_default", &list).unwrap();
        for path in [&listed, &plain] {
            let before = access(path);
            fs::replace(path, "new").await.unwrap();
            assert_eq!((access(path), text(path)), (before, "new".into()));
        }
    });
}

#[test]
#[cfg(target_os = "macos")]
fn it_keeps_the_access_list_and_leaves_no_draft_if_that_forbids_removal() {
    let add = |entry: &str, path: &Path| {
        let status = Command::new("chmod").args(["+a", entry]).arg(path).status();
        assert!(status.unwrap().success());
    };
    let entries = |path: &Path| {
        let output = Command::new("ls").arg("-le").arg(path).output().unwrap();
        let listing = String::from_utf8(output.stdout).unwrap();
        Vec::from_iter(listing.lines().skip(1).map(str::to_owned))
    };
    run(async move || {
        let directory = tempfile::tempdir().unwrap();
        let [listed, plain] = ["listed", "plain"].map(|name| directory.path().join(name));
        for path in [&listed, &plain] {
            std::fs::write(path, "old").unwrap();
        }
        add("everyone deny execute", &listed);
        // Each draft inherits this, and must not pass it to a file that had none.
        add("everyone allow read,file_inherit", directory.path());
        for (path, count) in [(&listed, 1), (&plain, 0)] {
            let before = entries(path);
            fs::replace(path, "new").await.unwrap();
            assert_eq!((before.len(), text(path)), (count, "new".into()));
            assert_eq!(entries(path), before);
        }
        add("everyone deny delete", &listed);
        let saved = fs::replace(&listed, "newer").await;
        // Root may remove it all the same.
        assert_eq!(text(&listed), if saved.is_ok() { "newer" } else { "new" });
        assert_eq!(names(directory.path()), ["listed", "plain"]);
        _ = Command::new("chmod").arg("-N").arg(&listed).status();
    });
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn it_syncs_the_file_system_if_the_directory_cannot_be_read() {
    use seccompiler::{SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, SeccompCondition, SeccompRule};

    use crate::support::refuse;

    microtick_tests::in_child_process(|| {
        let directory = tempfile::tempdir().unwrap();
        let save = || block_on(fs::replace(directory.path().join("a"), "new"));
        // Root may read any directory, so its mode would not do.
        let to_read = SeccompCondition::new(2, Dword, Eq, libc::O_CLOEXEC as u64).unwrap();
        let to_read = vec![SeccompRule::new(vec![to_read]).unwrap()];
        refuse(
            [(libc::SYS_openat, to_read)],
            libc::EACCES,
            seccompiler::apply_filter_all_threads,
        );
        save().unwrap();
        refuse(
            [(libc::SYS_syncfs, Vec::new())],
            libc::EIO,
            seccompiler::apply_filter_all_threads,
        );
        assert_eq!(save().unwrap_err().raw_os_error(), Some(libc::EIO));
    });
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn it_removes_a_killed_draft_that_it_may_write_but_not_read() {
    use seccompiler::{
        SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq, SeccompCondition, SeccompRule,
    };

    use crate::support::refuse;

    microtick_tests::in_child_process(|| {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join(".a.0.microtick.tmp"), "half").unwrap();
        // Root may read any file, so its mode would not do.
        let mask = MaskedEq((libc::O_ACCMODE | libc::O_NOFOLLOW) as u64);
        let to_read = SeccompCondition::new(2, Dword, mask, libc::O_NOFOLLOW as u64).unwrap();
        let to_read = vec![SeccompRule::new(vec![to_read]).unwrap()];
        refuse(
            [(libc::SYS_openat, to_read)],
            libc::EACCES,
            seccompiler::apply_filter_all_threads,
        );
        block_on(fs::replace(directory.path().join("a"), "whole")).unwrap();
        assert_eq!(names(directory.path()), ["a"]);
    });
}

#[test]
#[cfg(unix)]
fn it_follows_links_even_to_a_file_that_is_missing() {
    use std::os::unix::fs::symlink;

    run(async || {
        let directory = tempfile::tempdir().unwrap();
        let inside = |name| directory.path().join(name);
        std::fs::create_dir(inside("d")).unwrap();
        for (target, link) in [("d/second", "first"), ("a", "d/second"), ("loop", "loop")] {
            symlink(target, inside(link)).unwrap();
        }
        for contents in ["created", "replaced"] {
            fs::replace(inside("first"), contents).await.unwrap();
            assert_eq!(text(inside("d/a")), contents);
        }
        assert!(fs::replace(inside("loop"), "text").await.is_err());
        assert!(
            ["first", "d/second", "loop"]
                .map(inside)
                .iter()
                .all(|it| it.is_symlink())
        );
        assert_eq!(names(&inside("d")), ["a", "second"]);
    });
}

#[test]
fn saves_that_are_dropped_go_on_in_order_and_a_later_read_waits_for_them() {
    run(async || {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a");
        for length in [4 << 20, 1000, 3] {
            assert!(
                fs::replace(&path, "x".repeat(length))
                    .now_or_never()
                    .is_none()
            );
        }
        assert_eq!(fs::read_to_string(&path).await.unwrap(), "xxx");
        assert_eq!(names(directory.path()), ["a"]);
    });
}

#[test]
fn the_error_of_a_dropped_save_is_reported_once() {
    watchdog(|| {
        let (event_loop, reports) = reporting_loop(EventLoop::builder());
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("missing/a");
        assert!(fs::replace(&path, "text").now_or_never().is_none());
        event_loop.run();
        let reports = reports.take();
        assert!(
            matches!(&reports[..], [Diagnostic::LostWrite { path: Some(it), .. }] if *it == path)
        );
    });
}

#[test]
fn names_that_differ_in_case_end_as_with_one_write_after_the_other() {
    run(async || {
        // The first save is the slower, so the second overtakes it.
        let (first, second) = ("x".repeat(4 << 20), "later");
        for _ in 0..8 {
            let directories = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let [saved, written] = (directories.each_ref())
                .map(|it| ["notes", "NOTES"].map(|name| it.path().join(name)));
            let earlier = fs::replace(saved[0].clone(), &first);
            futures::try_join!(earlier, fs::replace(saved[1].clone(), second)).unwrap();
            std::fs::write(&written[0], &first).unwrap();
            std::fs::write(&written[1], second).unwrap();
            let length = |path| text(path).len();
            assert_eq!(saved.map(length), written.map(length));
        }
    });
}

#[test]
#[cfg(windows)]
fn it_waits_for_a_reader_that_forbids_the_rename_but_not_for_ever() {
    use std::os::windows::fs::OpenOptionsExt;

    const SHARE_READ: u32 = 1;
    run(async || {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a");
        std::fs::write(&path, "old").unwrap();
        let mut options = std::fs::File::options();
        let reader = options
            .read(true)
            .share_mode(SHARE_READ)
            .open(&path)
            .unwrap();
        fs::replace(&path, "refused").await.unwrap_err();
        assert_eq!(text(&path), "old");
        assert_eq!(names(directory.path()), ["a"]);

        microtick::time::set_timeout(microtick_tests::ms(200), move || drop(reader));
        fs::replace(&path, "new").await.unwrap();
        assert_eq!(text(&path), "new");
    });
}

const LENGTH: usize = 300_000;
const PATH_VARIABLE: &str = "MICROTICK_TEST_SAVES_TO";

#[track_caller]
fn assert_whole(path: &Path) -> u8 {
    let bytes = std::fs::read(path).unwrap();
    assert!(bytes == vec![bytes[0]; LENGTH + usize::from(bytes[0])]);
    bytes[0]
}

/// Two processes save at once, so each also meets the other's drafts, live and abandoned.
#[test]
fn killed_processes_leave_a_whole_file_and_no_pile_of_drafts() {
    let version = |number: u8| vec![number; LENGTH + usize::from(number)];
    if let Some(path) = env::var_os(PATH_VARIABLE) {
        // It is killed long before the end, unless the test has gone.
        for number in (1..=255).cycle().take(10_000) {
            block_on(fs::replace(&path, version(number))).unwrap();
        }
        return;
    }
    let name = thread::current().name().unwrap().to_owned();
    watchdog(move || {
        let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let (path, mut has_left_draft) = (directory.path().join("a"), false);
        let mut saver = Command::new(env::current_exe().unwrap());
        saver
            .args([&name, "--exact"])
            .env(PATH_VARIABLE, &path)
            .stdout(Stdio::null());
        for _ in 0..25 {
            std::fs::write(&path, version(0)).unwrap();
            let mut children = [(); 2].map(|()| saver.spawn().unwrap());
            wait_until(|| assert_whole(&path) != 0 || children[0].try_wait().unwrap().is_some());
            for mut child in children {
                thread::sleep(std::time::Duration::from_micros(random.u64(..5000)));
                assert!(child.try_wait().unwrap().is_none(), "a save has failed");
                child.kill().and_then(|()| child.wait()).unwrap();
                assert_whole(&path);
            }
            let names = names(directory.path());
            assert!(names.len() <= 5, "{names:?}");
            has_left_draft |= names.len() > 1;
        }
        assert!(has_left_draft, "no kill came during a save");
    });
}
