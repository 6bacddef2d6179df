//! The functions of `fs`, and directories.

use std::io::ErrorKind;

use futures::FutureExt;
use microtick::fs::{self, DirBuilder, File};
use tempfile::tempdir;

use crate::support::run;

#[test]
fn the_functions_do_what_stds_do() {
    run(async || {
        let directory = tempdir().unwrap();
        let at = |name| directory.path().join(name);
        assert_eq!(
            fs::create_dir(at("a/b")).await.unwrap_err().kind(),
            ErrorKind::NotFound
        );
        fs::create_dir_all(at("a/b")).await.unwrap();
        fs::write(at("a/one"), "text").await.unwrap();
        fs::copy(at("a/one"), at("two")).await.unwrap();
        fs::rename(at("two"), at("three")).await.unwrap();
        fs::hard_link(at("three"), at("four")).await.unwrap();
        let mut appending = File::options()
            .append(true)
            .open(at("three"))
            .await
            .unwrap();
        appending.write_all(b"!").await.unwrap();
        assert_eq!(fs::read_to_string(at("four")).await.unwrap(), "text!");
        assert_eq!(fs::read(at("a/one")).await.unwrap(), b"text");
        // Windows may keep the name of a file that is removed while it is open.
        drop(appending.into_std().await.unwrap());
        let taken = File::create_new(at("four")).await.unwrap_err();
        assert_eq!(taken.kind(), ErrorKind::AlreadyExists);
        let plain = std::fs::canonicalize(at("four")).unwrap();
        assert_eq!(fs::canonicalize(at("a/../four")).await.unwrap(), plain);
        fs::remove_dir(at("a")).await.unwrap_err();
        fs::remove_dir(at("a/b")).await.unwrap();
        fs::remove_dir_all(at("a")).await.unwrap();
        fs::remove_file(at("four")).await.unwrap();
        for (name, exists) in [
            ("a", false),
            ("two", false),
            ("three", true),
            ("four", false),
        ] {
            assert_eq!(fs::exists(at(name)).await.unwrap(), exists, "{name}");
        }
    });
}

#[test]
fn copy_says_how_much_it_copied() {
    run(async || {
        let directory = tempdir().unwrap();
        let at = |name| directory.path().join(name);
        fs::write(at("one"), "text").await.unwrap();
        assert_eq!(fs::copy(at("one"), at("two")).await.unwrap(), 4);
    });
}

#[cfg(unix)]
#[test]
fn links_modes_and_times_are_set_and_read_back() {
    use std::os::unix::fs::PermissionsExt;

    run(async || {
        let directory = tempdir().unwrap();
        let at = |name| directory.path().join(name);
        let mode = async |name| fs::metadata(at(name)).await.unwrap().permissions().mode() & 0o777;
        DirBuilder::new()
            .mode(0o700)
            .create(at("private"))
            .await
            .unwrap();
        let file = File::options()
            .write(true)
            .create(true)
            .mode(0o600)
            .open(at("file"))
            .await;
        let file = file.unwrap();
        assert_eq!((mode("private").await, mode("file").await), (0o700, 0o600));
        fs::symlink("file", at("link")).await.unwrap();
        assert_eq!(
            fs::read_link(at("link")).await.unwrap().to_str(),
            Some("file")
        );
        assert!(fs::symlink_metadata(at("link")).await.unwrap().is_symlink());
        fs::set_permissions(at("link"), PermissionsExt::from_mode(0o640))
            .await
            .unwrap();
        assert_eq!(mode("file").await, 0o640);
        file.set_permissions(PermissionsExt::from_mode(0o604))
            .await
            .unwrap();
        assert_eq!(mode("file").await, 0o604);
        file.set_modified(std::time::UNIX_EPOCH).await.unwrap();
        assert_eq!(
            file.metadata().await.unwrap().modified().unwrap(),
            std::time::UNIX_EPOCH
        );
    });
}

#[test]
fn a_listing_gives_each_entry_once_however_often_it_is_cancelled() {
    run(async || {
        let directory = tempdir().unwrap();
        let inner = directory.path().join("a/b");
        DirBuilder::new()
            .recursive(true)
            .create(&inner)
            .await
            .unwrap();
        let names: Vec<String> = (0..600).map(|number| format!("{number:03}")).collect();
        for name in &names {
            std::fs::write(inner.join(name), "x").unwrap();
        }
        let (mut entries, mut found) = (fs::read_dir(&inner).await.unwrap(), Vec::new());
        loop {
            match entries.next_entry().now_or_never().map(Result::unwrap) {
                Some(Some(entry)) => found.push(entry),
                Some(None) => break,
                None => microtick::yield_now().await,
            }
        }
        found.sort_by_key(fs::DirEntry::path);
        assert!(
            found
                .iter()
                .map(fs::DirEntry::file_name)
                .eq(names.iter().map(|name| &**name))
        );
        assert!(found[0].file_type().await.unwrap().is_file());
        assert_eq!(found[0].metadata().await.unwrap().len(), 1);
    });
}
