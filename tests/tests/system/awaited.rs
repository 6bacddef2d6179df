//! A call on a file that has returned has happened, and one that was cancelled keeps its place.

use std::io::SeekFrom;
use std::path::Path;

use futures::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, FutureExt};
use microtick::fs::{self, File};
use microtick::{spawn, yield_microtask};
use microtick_tests::cancel_at;
use tempfile::tempdir;

use crate::files::{holding, open_both_ways, read_up_to};
use crate::support::run;

/// Starts a call, and cancels it.
#[track_caller]
fn cancel(call: impl Future) {
    assert!(call.now_or_never().is_none());
}

#[test]
fn the_last_of_a_debounced_save_wins_however_the_others_were_cancelled() {
    run(async || {
        let (directory, path) = holding(b"");
        let roundabout = directory.path().join("./no/../file");
        std::fs::create_dir(directory.path().join("no")).unwrap();
        for round in 0..200 {
            let old = "old ".repeat(10_000);
            if round % 2 == 0 {
                cancel(fs::write(&roundabout, old));
            } else {
                let saving = spawn(fs::write(path.clone(), old));
                yield_microtask().await;
                // The future is dropped only after the next write has begun.
                saving.abort();
            }
            fs::write(&path, "new").await.unwrap();
            assert_eq!(std::fs::read(&path).unwrap(), b"new");
        }
        microtick::spawn_blocking(|| {}).await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"new");
    });
}

#[test]
fn a_write_that_has_returned_is_seen_by_std() {
    run(async || {
        let (_directory, path) = holding(b"");
        let mut file = File::create(&path).await.unwrap();
        for round in 1..=100 {
            file.write_all(&[7; 50_000]).await.unwrap();
            assert_eq!(std::fs::metadata(&path).unwrap().len(), round * 50_000);
        }
    });
}

#[test]
fn nothing_is_read_ahead_and_a_cancelled_read_keeps_no_answer() {
    run(async || {
        for point in 0..6 {
            let (_directory, path) = holding(b"head old");
            let mut file = open_both_ways(&path).await;
            assert_eq!(read_up_to(&mut file, 5).await, b"head ");
            if cancel_at(point, file.read(&mut [0; 3])).await.is_none() {
                std::fs::write(&path, "head new and more").unwrap();
                assert_eq!(read_up_to(&mut file, 99).await, b"new and more");
            }
        }
    });
}

#[test]
fn a_cancelled_seek_keeps_no_answer() {
    run(async || {
        let (_directory, path) = holding(b"one ");
        let mut file = open_both_ways(&path).await;
        assert!(cancel_at(1, file.seek(SeekFrom::End(0))).await.is_none());
        std::fs::write(&path, "one two ").unwrap();
        file.seek(SeekFrom::End(0)).await.unwrap();
        file.write_all(b"3").await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"one two 3");
    });
}

#[test]
fn a_cancelled_read_does_not_move_a_clone() {
    run(async || {
        let (_directory, path) = holding(b"0123456789");
        let mut first = open_both_ways(&path).await;
        let mut clone = first.try_clone().await.unwrap();
        cancel(first.read(&mut [0; 4]));
        clone.write_all(b"AB").await.unwrap();
        first.write_all(b"CD").await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"ABCD456789");
    });
}

#[test]
fn the_same_bytes_are_the_same_write_until_another_call_comes_between() {
    run(async || {
        let (_directory, path) = holding(b"");
        let mut file = File::options().append(true).open(&path).await.unwrap();
        cancel(file.write(b"ab"));
        file.write_all(b"abc").await.unwrap();
        file.write_all(b"abc").await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"abcabc");
        cancel(file.write(b"de"));
        file.set_len(0).await.unwrap();
        file.write_all(b"de").await.unwrap();
        cancel(file.write(b"fg"));
        file.seek(SeekFrom::Start(0)).await.unwrap();
        file.write_all(b"fg").await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"defgfg");
        cancel(file.write(b"h"));
        file.flush().await.unwrap();
        cancel(file.write(b"h"));
        file.sync_data().await.unwrap();
        file.write_all(b"h").await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"defgfghhh");
    });
}

#[test]
fn a_flush_or_sync_gives_the_error_of_a_cancelled_write() {
    run(async || {
        let (_directory, path) = holding(b"");
        let mut read_only = File::open(&path).await.unwrap();
        cancel(read_only.write(b"a"));
        read_only.flush().await.unwrap_err();
        cancel(read_only.write(b"a"));
        read_only.sync_all().await.unwrap_err();
        read_only.flush().await.unwrap();
    });
}

#[test]
fn a_file_moves_on_from_a_loop_that_has_stopped_with_its_calls_cancelled() {
    microtick_tests::watchdog(|| {
        let (_directory, path) = holding(b"0123");
        let idle = microtick::EventLoop::new().unwrap();
        let mut file = idle.block_on(open_both_ways(&path));
        cancel(file.read(&mut [0]));
        cancel(file.write(b"ab"));
        let go_on = async move {
            file.write_all(b"ab").await.unwrap();
            read_up_to(&mut file, 9).await
        };
        let elsewhere = std::thread::spawn(|| microtick::block_on(go_on));
        assert_eq!(elsewhere.join().unwrap(), b"23");
    });
}

#[test]
fn a_reader_gets_its_turn_beside_writers_that_leave_no_gap() {
    run(async || {
        let (_directory, path) = holding(b"start");
        let _writers = [(); 3].map(|()| {
            let path = path.clone();
            let write = async move {
                let mut file = File::options().append(true).open(path).await.unwrap();
                while file.write_all(b"x").await.is_ok() {}
            };
            spawn(write).abort_on_drop()
        });
        let mut file = File::open(&path).await.unwrap();
        for &byte in b"start" {
            assert_eq!(read_up_to(&mut file, 1).await, [byte]);
        }
    });
}

#[test]
fn a_path_that_is_a_guard_lives_until_the_call_returns() {
    run(async || {
        let guard = || {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, "kept").unwrap();
            file
        };
        let directory = tempdir().unwrap();
        assert_eq!(fs::read(guard()).await.unwrap(), b"kept");
        assert_eq!(fs::metadata(guard()).await.unwrap().len(), 4);
        assert!(File::open(guard()).await.is_ok());
        assert!(fs::copy(guard(), directory.path().join("to")).await.is_ok());
        assert!(fs::read_dir(directory).await.is_ok());
    });
}

#[test]
fn many_loops_with_more_jobs_than_threads_make_progress() {
    run(async || {
        let directory = tempdir().unwrap();
        let write = async |path: &Path| {
            let mut file = File::create(path).await.unwrap();
            for round in 0..1000u32 {
                cancel(file.write(&round.to_le_bytes()));
                microtick::yield_now().await;
            }
            assert_eq!(fs::read(path).await.unwrap().len(), 4000);
        };
        let paths = ["a", "b", "c"].map(|name| directory.path().join(name));
        let writers = paths
            .clone()
            .map(|path| std::thread::spawn(move || microtick::block_on(write(&path))));
        let queries = paths.iter().cycle().take(5000).map(fs::exists);
        futures::future::try_join_all(queries).await.unwrap();
        writers.into_iter().for_each(|it| it.join().unwrap());
    });
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{ErrorKind, Write};
    use std::os::fd::AsRawFd;
    use std::process::Stdio;
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;

    use microtick::time::timeout;
    use microtick_tests::{in_child_process, ms};
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    use super::*;
    use crate::support::{fifo, scenario};

    #[test]
    fn a_write_that_does_not_fit_fails_itself() {
        in_child_process(|| {
            signal_hook::flag::register(libc::SIGXFSZ, Arc::new(AtomicBool::new(false))).unwrap();
            run(async || {
                let (_directory, path) = holding(b"");
                let (mut file, limit) = (
                    File::create(&path).await.unwrap(),
                    getrlimit(Resource::Fsize),
                );
                let current = Some(1000);
                setrlimit(Resource::Fsize, Rlimit { current, ..limit }).unwrap();
                let error = file.write_all(&[7; 4000]).await.unwrap_err();
                setrlimit(Resource::Fsize, limit).unwrap();
                assert_eq!(error.kind(), ErrorKind::FileTooLarge);
                file.write_all(&[7; 3000]).await.unwrap();
                assert_eq!(std::fs::read(&path).unwrap(), [7; 4000]);

                let mut full = File::create("/dev/full").await.unwrap();
                let error = full.write_all(b"a").await.unwrap_err();
                assert_eq!(error.kind(), ErrorKind::StorageFull);
            });
        });
    }

    #[test]
    fn asking_for_the_position_does_not_disturb_a_child_that_shares_it() {
        run(async || {
            let (_directory, path) = holding(b"");
            let log = std::fs::File::create(&path).unwrap();
            let mut command = scenario("tool");
            command
                .args(vec!["print 0123456789"; 20_000])
                .stdout(log.try_clone().unwrap());
            let (mut child, mut log) = (
                command.stdin(Stdio::null()).spawn().unwrap(),
                File::from(log),
            );
            while child.try_wait().unwrap().is_none() {
                log.stream_position().await.unwrap();
            }
            assert_eq!(std::fs::metadata(&path).unwrap().len(), 200_000);
        });
    }

    /// Opening a file for writing stalls while another handle has a lease on it.
    #[test]
    #[allow(unsafe_code)]
    fn a_stalled_write_holds_up_only_its_own_path_and_takes_one_thread() {
        in_child_process(|| {
            signal_hook::flag::register(libc::SIGIO, Arc::new(AtomicBool::new(false))).unwrap();
            run(async || {
                let (directory, path) = holding(b"");
                let lease = std::fs::File::open(&path).unwrap();
                // SAFETY: the call takes no pointer, and `lease` keeps the descriptor open.
                let leased =
                    unsafe { libc::fcntl(lease.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) };
                assert_eq!(leased, 0);
                (0..1000).for_each(|round| cancel(fs::write(&path, round.to_string())));
                fs::metadata("/").await.unwrap();
                fs::create_dir_all(directory.path()).await.unwrap();
                fs::read_dir(directory.path()).await.unwrap();
                fs::write(directory.path().join("other"), "").await.unwrap();
                assert!(timeout(ms(20), fs::metadata(&path)).await.is_err());
                assert!(crate::support::threads("microtick-pool").len() < 10);
                drop(lease);
                assert_eq!(fs::read(&path).await.unwrap(), b"999");
            });
        });
    }

    #[test]
    fn a_direct_file_works_with_an_aligned_buffer() {
        #[repr(align(4096))]
        struct Aligned([u8; 8192]);

        run(async || {
            let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let mut options = File::options();
            options
                .read(true)
                .write(true)
                .create(true)
                .custom_flags(libc::O_DIRECT);
            let mut file = options.open(directory.path().join("file")).await.unwrap();
            let (written, mut read) = (Box::new(Aligned([7; 8192])), Box::new(Aligned([0; 8192])));
            file.write_all(&written.0).await.unwrap();
            file.seek(SeekFrom::Start(0)).await.unwrap();
            file.read_exact(&mut read.0).await.unwrap();
            assert!(read.0 == written.0);
        });
    }

    #[test]
    fn the_two_ends_of_a_fifo_find_each_other_in_either_order() {
        run(async || {
            let directory = tempdir().unwrap();
            let (path, text) = (fifo(&directory), vec![7; 200_000]);
            let (written, read) = futures::join!(fs::write(&path, &text), fs::read(&path));
            assert!(written.is_ok() && read.unwrap() == text);
            let (read, written) = futures::join!(fs::read(&path), fs::write(&path, &text));
            assert!(written.is_ok() && read.unwrap() == text);
            assert!(timeout(ms(5), fs::read(&path)).await.is_err());
            // No reader is left over to take this.
            assert!(
                timeout(ms(20), fs::write(&path, "cancelled"))
                    .await
                    .is_err()
            );
            assert_eq!(fs::read(&path).await.unwrap(), b"cancelled");
        });
    }

    #[test]
    fn a_cancelled_read_of_a_fifo_takes_no_input_and_does_not_keep_it_open() {
        run(async || {
            let directory = tempdir().unwrap();
            let path = fifo(&directory);
            let (reader, writer) = futures::join!(File::open(&path), File::create(&path));
            let (mut reader, mut writer) =
                (reader.unwrap(), writer.unwrap().into_std().await.unwrap());
            assert!(timeout(ms(5), reader.read(&mut [0; 9])).await.is_err());
            assert!(timeout(ms(5), fs::read(&path)).await.is_err());
            writer.write_all(b"ab").unwrap();
            microtick::time::sleep(ms(5)).await;
            let mut second = File::open(&path).await.unwrap();
            assert_eq!(read_up_to(&mut second, 2).await, b"ab");
            assert!(timeout(ms(5), reader.read(&mut [0; 9])).await.is_err());
            drop((reader, second));
            // A child that another test has just forked may still have it open.
            while writer.write(b"c").is_ok() {
                microtick::time::sleep(ms(5)).await;
            }
        });
    }
}

#[test]
fn a_cancelled_read_to_string_goes_back_to_where_a_cancelled_write_ended() {
    run(async || {
        let written = vec![b'w'; 1 << 20];
        for point in 0..12 {
            let (_directory, path) = holding(&vec![b'a'; 2 << 20]);
            let mut file = open_both_ways(&path).await;
            cancel(file.write(&written));
            let read = cancel_at(point, file.read_to_string(&mut String::new())).await;
            assert!(read.is_none());
            assert_eq!(file.stream_position().await.unwrap(), 1 << 20, "{point}");
        }
    });
}
