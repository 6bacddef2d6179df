//! The download manager's logic, with no window.

#[path = "../examples/downloads/manager.rs"]
mod manager;
#[path = "../examples/downloads/server.rs"]
mod server;

use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use microtick::TaskStatus;
use microtick::time::{sleep, timeout};
use tempfile::TempDir;

use self::manager::{Download, Manager};
use self::server::FILES;

fn in_a_folder(test: impl AsyncFnOnce(&Path)) {
    let tasks = microtick::EventLoop::builder().tokio().build().unwrap();
    let folder = TempDir::new().unwrap();
    let test = async { timeout(Duration::from_secs(60), test(folder.path())).await };
    tasks.block_on(test).expect("the test hung");
}

async fn open(folder: &Path, sample: &str) -> (Rc<Manager>, Rc<Download>) {
    let manager = Manager::new(folder.into(), server::serve().unwrap()).unwrap();
    Rc::clone(&manager).load([sample]).await;
    let download = Rc::clone(&manager.downloads.borrow()[0]);
    (manager, download)
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        sleep(Duration::from_millis(5)).await;
    }
}

fn assert_starts_the_file(path: &Path, length: u64) {
    assert!(
        fs::read(path)
            .unwrap()
            .into_iter()
            .eq((0..length).map(server::byte_at))
    );
}

#[test]
fn a_download_goes_on_from_its_part() {
    in_a_folder(async |folder| {
        // Not what the server would send, so that starting again would show.
        fs::write(folder.join("notes.bin.part"), [7; 251]).unwrap();
        let (_manager, download) = open(folder, "notes.bin").await;
        until(|| download.is_done()).await;
        let file = fs::read(folder.join("notes.bin")).unwrap();
        assert_eq!(file[..251], [7; 251]);
        assert!(
            file[251..]
                .iter()
                .copied()
                .eq((251..FILES[0].size).map(server::byte_at))
        );
    });
}

#[test]
fn closing_keeps_what_has_come_and_cancelling_deletes_it() {
    in_a_folder(async |folder| {
        let part = folder.join("archive.bin.part");
        let (manager, download) = open(folder, "archive.bin").await;
        until(|| download.received.get() > 0).await;
        assert!(manager.prepare_to_close().await);
        // The loop's end does this, and a write that is under way still goes through.
        download.task.borrow_mut().cancel();
        let length = microtick::fs::metadata(&part).await.unwrap().len();
        assert!(length >= download.received.get());
        assert_starts_the_file(&part, length);

        let (manager, resumed) = open(folder, "only for a first run").await;
        until(|| resumed.received.get() > length).await;
        manager.cancel(&resumed);
        assert!(matches!(resumed.task.borrow().status(), TaskStatus::Idle));
        microtick::yield_now().await;
        assert!(microtick::fs::metadata(&part).await.is_err());
    });
}

#[test]
fn a_failed_save_refuses_the_first_close() {
    in_a_folder(async |folder| {
        let (manager, download) = open(folder, "missing.bin").await;
        until(|| matches!(download.task.borrow().status(), TaskStatus::Failed(why) if why.to_string().contains("404")))
            .await;
        fs::create_dir(folder.join("downloads.txt")).unwrap();
        assert!(!manager.prepare_to_close().await);
        assert!(
            manager
                .problem
                .borrow()
                .as_ref()
                .unwrap()
                .contains("Close again")
        );
        assert!(manager.prepare_to_close().await);
    });
}

#[test]
fn an_address_that_names_no_new_file_is_refused() {
    in_a_folder(async |folder| {
        let (manager, _) = open(folder, "archive.bin").await;
        for address in [
            "",
            "..",
            "a/",
            "archive.bin",
            "archive.bin.part",
            "downloads.txt",
        ] {
            assert!(!manager.add(address), "{address}");
        }
    });
}
