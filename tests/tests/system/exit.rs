//! What the process's exit waits for.

use std::fs;

use microtick_tests::watchdog;
use tempfile::tempdir;

use crate::support::{printed, scenario};

#[test]
fn a_job_that_has_begun_sees_its_flag_and_finishes() {
    watchdog(|| {
        let by_std = cfg!(unix).then_some("save-and-std-exit");
        for name in ["save-and-return", "save-and-exit"]
            .into_iter()
            .chain(by_std)
        {
            let directory = tempdir().unwrap();
            let path = directory.path().join("saved");
            let (_, errors) = printed(scenario(name).arg(&path).output().unwrap());
            assert_eq!(errors, "");
            assert_eq!(fs::read_to_string(path).unwrap(), "first half, second half");
        }
    });
}

#[test]
fn a_job_that_outlasts_the_grace_is_reported_once() {
    watchdog(|| {
        let (_, errors) = printed(scenario("stuck-job").output().unwrap());
        assert_eq!(errors.lines().count(), 1, "{errors}");
        for part in ["blocking job from", "scenario.rs:", "50ms", "grace_period"] {
            assert!(errors.contains(part), "{errors}");
        }
    });
}

#[test]
fn the_panic_of_a_job_whose_loop_has_gone_is_reported_once() {
    watchdog(|| {
        let (_, errors) = printed(scenario("late-panic").output().unwrap());
        let reports = errors
            .lines()
            .filter(|line| line.starts_with("microtick: "));
        assert_eq!(
            reports.filter(|line| line.contains("too late")).count(),
            1,
            "{errors}"
        );
    });
}

#[test]
fn a_job_that_calls_exit_does_not_wait_for_itself() {
    watchdog(|| assert_eq!(printed(scenario("exit-in-job").output().unwrap()).1, ""));
}

#[test]
fn a_hosted_loop_in_a_thread_local_of_the_main_thread_does_not_hold_up_the_exit() {
    watchdog(|| {
        assert_eq!(
            printed(scenario("loop-left-behind").output().unwrap()).1,
            ""
        )
    });
}

#[test]
fn writes_that_wait_for_a_thread_are_made_and_a_job_that_does_is_not_run() {
    watchdog(|| {
        let directory = tempdir().unwrap();
        printed(
            scenario("queued-writes")
                .arg(directory.path())
                .output()
                .unwrap(),
        );
        let read = |name| fs::read_to_string(directory.path().join(name)).ok();
        assert_eq!(read("file").as_deref(), Some("accepted"));
        assert_eq!(read("whole").as_deref(), Some("polled"));
        assert_eq!(read("job"), None);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_whose_error_no_call_returned_is_reported_once() {
    watchdog(|| {
        for (name, lost) in [
            ("full-device", Some("\"/dev/full\"")),
            ("full-device-and-exit", Some("\"/dev/full\"")),
            ("unflushed", Some("standard output")),
            ("flushed", None),
        ] {
            let full = fs::File::create("/dev/full").unwrap();
            let (_, errors) = printed(scenario(name).stdout(full).output().unwrap());
            let reports: Vec<_> = errors.split("microtick: lost write to ").skip(1).collect();
            assert_eq!(reports.len(), lost.iter().len(), "{name}: {errors}");
            assert!(
                lost.is_none_or(|lost| reports[0].starts_with(lost)),
                "{errors}"
            );
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_operation_that_only_reads_is_not_waited_for() {
    watchdog(|| {
        let directory = tempdir().unwrap();
        let fifo = crate::support::fifo(&directory);
        assert_eq!(
            printed(scenario("pending-open").arg(fifo).output().unwrap()).1,
            ""
        );
    });
}
