//! `fs::File`.

use std::io::{self, ErrorKind, IoSlice, SeekFrom};
use std::path::PathBuf;

use futures::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, FutureExt};
use microtick::fs::{self, File};
use microtick::time::{Instant, timeout};
use microtick::{Diagnostic, EventLoop, block_on};
use microtick_tests::{ms, reporting_loop, virtual_loop, watchdog};
use tempfile::{TempDir, tempdir};

use crate::support::{after_a_macrotask, assert_times_out, run};

pub(crate) fn holding(contents: &[u8]) -> (TempDir, PathBuf) {
    let directory = tempdir().unwrap();
    let path = directory.path().join("file");
    std::fs::write(&path, contents).unwrap();
    (directory, path)
}

pub(crate) async fn open_both_ways(path: &PathBuf) -> File {
    File::options()
        .read(true)
        .write(true)
        .open(path)
        .await
        .unwrap()
}

pub(crate) async fn read_up_to(file: &mut File, length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.take(length as u64)
        .read_to_end(&mut bytes)
        .await
        .unwrap();
    bytes
}

#[test]
fn a_large_file_goes_out_and_comes_back() {
    run(async || {
        let (_directory, path) = holding(b"replaced");
        let contents: Vec<u8> = (0..5_000_000u32).map(|n| (n % 251) as u8).collect();
        let mut file = File::create(&path).await.unwrap();
        let parts = [IoSlice::new(&contents[..2]), IoSlice::new(&contents[2..5])];
        assert_eq!(file.write_vectored(&parts).await.unwrap(), 5);
        file.write_all(&contents[5..]).await.unwrap();
        file.sync_all().await.unwrap();
        assert!(std::fs::read(&path).unwrap() == contents);
        let mut file = File::from_std(std::fs::File::open(&path).unwrap());
        assert!(read_up_to(&mut file, usize::MAX).await == contents);
    });
}

#[test]
fn reading_to_the_end_appends_and_can_be_cancelled() {
    run(async || {
        let contents = "é".repeat(100_000);
        let (_directory, path) = holding(contents.as_bytes());
        let (mut file, mut bytes) = (File::open(&path).await.unwrap(), b"<".to_vec());
        while file.read_to_end(&mut bytes).now_or_never().is_none() {
            microtick::yield_now().await;
        }
        assert!(bytes[0] == b'<' && &bytes[1..] == contents.as_bytes());

        let mut text = String::from("<");
        file.seek(SeekFrom::End(-3)).await.unwrap();
        let error = file.read_to_string(&mut text).await.unwrap_err();
        assert_eq!((error.kind(), &*text), (ErrorKind::InvalidData, "<"));
        file.seek(SeekFrom::End(-4)).await.unwrap();
        assert_eq!(file.read_to_string(&mut text).await.unwrap(), 4);
        assert_eq!(text, "<éé");
    });
}

#[test]
fn clones_share_a_position_and_an_order() {
    run(async || {
        let (_directory, path) = holding(b"abcdef");
        let mut first = open_both_ways(&path).await;
        assert_eq!(read_up_to(&mut first, 1).await, b"a");
        let mut second = first.try_clone().await.unwrap();
        assert_eq!(read_up_to(&mut second, 1).await, b"b");
        assert_eq!(read_up_to(&mut first, 1).await, b"c");
        first.write_all(b"D").await.unwrap();
        second.write_all(b"E").await.unwrap();
        first.seek(SeekFrom::Start(0)).await.unwrap();
        assert_eq!(read_up_to(&mut second, 9).await, b"abcDEf");
    });
}

#[test]
fn an_operation_on_a_path_sees_the_writes_of_a_dropped_file() {
    run(async || {
        let (_directory, path) = holding(b"");
        for round in 0..30 {
            let contents = vec![round; 500_000];
            File::create(&path)
                .await
                .unwrap()
                .write_all(&contents)
                .await
                .unwrap();
            assert_eq!(fs::metadata(&path).await.unwrap().len(), 500_000);
        }
    });
}

#[test]
fn a_file_outlives_its_loop_with_a_job_out() {
    watchdog(|| {
        let (_directory, path) = holding(b"");
        let mut file = block_on(open_both_ways(&path));
        for _ in 0..50 {
            block_on(file.write_all(b"ab")).unwrap();
        }
        block_on(file.seek(SeekFrom::Start(0))).unwrap();
        block_on(async { assert!(file.read(&mut [0]).now_or_never().is_none()) });
        assert_eq!(block_on(read_up_to(&mut file, 999)), b"ab".repeat(50));
    });
}

#[test]
fn a_writes_error_is_its_own_or_if_it_was_cancelled_is_reported_once() {
    watchdog(|| {
        let (directory, path) = holding(b"");
        let (event_loop, reports) = reporting_loop(EventLoop::builder());
        let line = event_loop.block_on(async {
            let (mut read_only, line) = (File::open(&path).await.unwrap(), line!());
            read_only.write_all(b"a").await.unwrap_err();
            read_only.flush().await.unwrap();
            assert!(read_only.write(b"b").now_or_never().is_none());
            read_only.write(b"b").await.unwrap_err();
            fs::write(directory.path(), "c").await.unwrap_err();
            assert!(reports.take().is_empty());
            assert!(read_only.write(b"d").now_or_never().is_none());
            line
        });
        event_loop.run();
        let [
            Diagnostic::LostWrite {
                path: lost,
                location,
                ..
            },
        ] = &reports.take()[..]
        else {
            panic!("one report was expected");
        };
        assert_eq!((lost.as_ref(), location.line()), (Some(&path), line));

        assert!(
            fs::write(directory.path().join("no/file"), "e")
                .now_or_never()
                .is_none()
        );
        event_loop.run();
        let [Diagnostic::LostWrite { kind, .. }] = &reports.take()[..] else {
            panic!("one report was expected");
        };
        assert_eq!(*kind, ErrorKind::NotFound);
    });
}

#[test]
fn an_operations_end_is_a_macrotask_even_if_the_file_is_cached() {
    run(async || {
        let (_directory, path) = holding(&[0; 100]);
        let mut file = after_a_macrotask(open_both_ways(&path)).await;
        for _ in 0..3 {
            after_a_macrotask(file.read(&mut [0])).await.unwrap();
            after_a_macrotask(file.seek(SeekFrom::Start(0)))
                .await
                .unwrap();
            after_a_macrotask(file.write(b"a")).await.unwrap();
        }
    });
}

#[test]
fn a_timeout_ends_an_endless_loop_on_any_operation() {
    run(async || {
        let (directory, path) = holding(&[0; 100]);
        let mut file = open_both_ways(&path).await;
        assert_times_out(async || file.read(&mut [0]).await).await;
        assert_times_out(async || file.read(&mut []).await).await;
        assert_times_out(async || file.write(&[0]).await).await;
        assert_times_out(async || file.write(&[]).await).await;
        assert_times_out(async || file.flush().await).await;
        assert_times_out(async || file.stream_position().await).await;
        assert_times_out(async || fs::read(&path).await).await;
        let mut entries = fs::read_dir(directory.path()).await.unwrap();
        assert_times_out(async || entries.next_entry().await).await;
    });
}

#[test]
fn the_virtual_clock_waits_for_a_file() {
    watchdog(|| {
        let (_directory, path) = holding(b"");
        virtual_loop().block_on(async {
            let start = Instant::now();
            let copy = async {
                let mut file = File::create(&path).await?;
                file.write_all(b"text").await?;
                file.flush().await?;
                fs::read_to_string(&path).await
            };
            assert_eq!(timeout(ms(1), copy).await.unwrap().unwrap(), "text");
            assert_eq!(start.elapsed(), ms(0));
        });
    });
}

#[test]
fn with_no_loop_an_operation_gives_an_error() {
    let (_directory, path) = holding(b"kept");
    let mut file = File::from_std(std::fs::File::open(&path).unwrap());
    let errors: [io::Error; 3] = [
        fs::write(&path, "").now_or_never().unwrap().unwrap_err(),
        file.read(&mut [0]).now_or_never().unwrap().unwrap_err(),
        file.write(&[0]).now_or_never().unwrap().unwrap_err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| error.to_string().contains("needs an event loop"))
    );
    assert_eq!(block_on(read_up_to(&mut file, 9)), b"kept");
}

#[cfg(target_os = "linux")]
#[test]
fn a_fifo_loses_nothing_to_a_cancelled_read_and_holds_up_no_other_file() {
    run(async || {
        let directory = tempdir().unwrap();
        let path = crate::support::fifo(&directory);
        let (mut ours, mut peer) = (open_both_ways(&path).await, open_both_ways(&path).await);
        assert!(timeout(ms(5), ours.read(&mut [0; 9])).await.is_err());
        peer.write_all(b"ab").await.unwrap();
        assert_eq!(read_up_to(&mut ours, 1).await, b"a");
        assert!(ours.write(&[b'c'; 200_000]).now_or_never().is_none());
        fs::metadata(&path).await.unwrap();
        assert_eq!(read_up_to(&mut ours, 1).await, b"b");
        assert!(read_up_to(&mut peer, 200_000).await == [b'c'; 200_000]);
    });
}
