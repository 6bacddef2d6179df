//! Random programs on `microtick::fs` and on `std::fs`, for each way in which a file can be read.

use std::ops::Range;

use microtick::fs::File;
use microtick::{Builder, Diagnostic, EventLoop};
use microtick_tests::{TwinFiles, watchdog};
use tempfile::tempdir;

fn compare(builder: fn() -> Builder, seeds: Range<u64>, before_read: fn(&File)) {
    watchdog(move || {
        // A write that is cancelled and then fails, as in a directory that has gone, is reported.
        // So is a call of std's that a busy disk holds up.
        let builder = builder().on_diagnostic(|it| match it {
            Diagnostic::LostWrite { .. } | Diagnostic::LongTurn { .. } => {}
            other => panic!("{other}"),
        });
        let event_loop = builder.build().unwrap();
        for seed in seeds {
            let (ours, stds) = (tempdir().unwrap(), tempdir().unwrap());
            let twins = TwinFiles::in_directories(seed, [ours.path(), stds.path()], before_read);
            event_loop.block_on(twins.run(200));
        }
    });
}

#[test]
fn cached_files_agree() {
    compare(EventLoop::builder, 0..60, |_| {});
}

#[test]
fn files_agree_on_the_virtual_clock() {
    compare(|| EventLoop::builder().virtual_time(), 60..80, |_| {});
}

#[cfg(target_os = "linux")]
#[test]
fn files_agree_with_all_or_part_of_them_out_of_the_cache() {
    use rustix::fs::{Advice, fadvise, fdatasync};

    compare(EventLoop::builder, 80..90, |file| {
        // Only pages that are on the device can be dropped.
        fdatasync(file).unwrap();
        let from = 4096 * fastrand::u64(..3);
        fadvise(file, from, None, Advice::DontNeed).unwrap();
    });
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn files_agree_on_the_path_that_other_systems_take() {
    watchdog(|| {
        crate::support::refuse_nonblocking_calls();
        compare(EventLoop::builder, 90..130, |_| {});
    });
}
