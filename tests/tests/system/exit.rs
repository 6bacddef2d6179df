//! What the process's exit waits for.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc;

use microtick::EventLoop;
use microtick_tests::{ms, panic_message, virtual_loop, watchdog};
use tempfile::tempdir;

use crate::support::{failed, printed, scenario};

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
        let errors = failed(scenario("stuck-job").output().unwrap());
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
fn writes_and_jobs_that_wait_for_a_thread_are_made_unless_aborted() {
    watchdog(|| {
        let directory = tempdir().unwrap();
        printed(
            scenario("queued-writes")
                .arg(directory.path())
                .output()
                .unwrap(),
        );
        let read = |name| fs::read_to_string(directory.path().join(name)).ok();
        assert_eq!(read("file").as_deref(), Some("begun"));
        assert_eq!(read("whole").as_deref(), Some("polled"));
        assert_eq!(read("job").as_deref(), Some("saved"));
        assert_eq!(read("aborted"), None);
    });
}

#[test]
fn the_error_of_a_cancelled_write_is_reported_once() {
    watchdog(|| {
        for name in ["lost-write", "lost-write-and-exit"] {
            let (_, errors) = printed(scenario(name).output().unwrap());
            assert_eq!(errors.matches("lost write to").count(), 1, "{errors}");
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_to_a_full_output_gives_its_own_error() {
    watchdog(|| {
        let full = fs::File::create("/dev/full").unwrap();
        assert_eq!(
            printed(scenario("full-output").stdout(full).output().unwrap()).1,
            ""
        );
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_open_that_waits_for_a_fifos_other_end_is_not_waited_for() {
    watchdog(|| {
        let directory = tempdir().unwrap();
        let fifo = crate::support::fifo(&directory);
        for name in ["pending-open", "pending-create"] {
            assert_eq!(printed(scenario(name).arg(&fifo).output().unwrap()).1, "");
        }
    });
}

#[test]
fn a_job_that_is_spawned_as_main_returns_runs() {
    watchdog(|| {
        let directory = tempdir().unwrap();
        for round in 0..20 {
            let path = directory.path().join(round.to_string());
            printed(scenario("save-at-once").arg(&path).output().unwrap());
            assert_eq!(fs::read_to_string(path).unwrap(), "saved");
        }
    });
}

#[test]
fn the_exit_waits_for_work_that_a_job_starts_meanwhile() {
    watchdog(|| {
        let directory = tempdir().unwrap();
        let path = directory.path().join("saved");
        printed(scenario("nested-job").arg(&path).output().unwrap());
        assert_eq!(fs::read_to_string(path).unwrap(), "saved");
    });
}

#[test]
fn jobs_that_exit_during_the_exit_do_not_wait_for_each_other() {
    watchdog(|| assert_eq!(printed(scenario("two-exits").output().unwrap()).1, ""));
}

#[test]
fn slow_work_is_waited_for_and_one_line_says_so() {
    watchdog(|| {
        let directory = tempdir().unwrap();
        let children = ["slow-reader", "slow-task", "slow-job"].map(|name| {
            let (mut command, path) = (scenario(name), directory.path().join(name));
            command
                .arg(&path)
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            (command.spawn().unwrap(), path)
        });
        for (mut child, path) in children {
            // The reader starts only when it has been named as what the exit waits for.
            let mut errors = BufReader::new(child.stderr.take().unwrap()).lines();
            let line = errors.next().unwrap().unwrap();
            for part in ["is waiting for", "scenario.rs:", "grace_period"] {
                assert!(line.contains(part), "{line}");
            }
            let (output, _) = printed(child.wait_with_output().unwrap());
            assert!(output.len() == 200_000 || fs::read(path).unwrap() == b"saved");
            assert!(errors.next().is_none());
        }
    });
}

#[test]
fn a_keepalive_task_that_is_cut_off_is_named_and_the_status_is_not_0() {
    watchdog(|| {
        let by_std = cfg!(unix).then_some("stuck-task-and-std-exit");
        for name in ["stuck-task", "stuck-task-and-exit"]
            .into_iter()
            .chain(by_std)
        {
            let errors = failed(scenario(name).arg("0").output().unwrap());
            assert_eq!(errors.lines().count(), 1, "{errors}");
            assert!(
                errors.contains("keep-alive") && errors.contains("scenario.rs:"),
                "{errors}"
            );
        }
    });
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_status_that_is_not_0_is_kept() {
    watchdog(|| {
        for name in ["stuck-task-and-exit", "stuck-task-and-std-exit"] {
            let output = scenario(name).arg("3").output().unwrap();
            assert_eq!(output.status.code(), Some(3));
        }
    });
}

#[test]
fn tasks_and_jobs_share_one_grace_period() {
    watchdog(|| {
        let errors = failed(scenario("one-limit").output().unwrap());
        assert!(
            errors.contains("keep-alive") && errors.contains("blocking job"),
            "{errors}"
        );
    });
}

#[test]
fn nothing_but_its_handle_waits_for_a_daemon() {
    watchdog(|| {
        assert_eq!(printed(scenario("daemon").output().unwrap()).1, "");
        let (event_loop, (release, released)) = (virtual_loop(), mpsc::channel());
        let daemon = microtick::spawn_blocking_daemon(move || released.recv());
        microtick::spawn(microtick::time::sleep(ms(1000)));
        event_loop.run();
        release.send(7).unwrap();
        assert_eq!(event_loop.block_on(daemon).unwrap(), Ok(7));
    });
}

#[test]
fn a_test_fails_if_its_work_outlasts_the_grace_period() {
    // What `#[microtick::test]` expands to.
    use microtick::__private::run_test;

    watchdog(|| {
        let builder = EventLoop::builder().virtual_time();
        let task = async || drop(microtick::spawn_keepalive(microtick::time::sleep(ms(5001))));
        let message = panic_message(|| run_test(builder, task));
        assert!(message.contains("grace period of 5s"), "{message}");

        let (builder, (_release, released)) = (EventLoop::builder(), mpsc::channel::<()>());
        let job = async || drop(microtick::spawn_blocking(move || released.recv()));
        let message = panic_message(|| run_test(builder.grace_period(ms(20)), job));
        assert!(message.contains(file!()), "{message}");
    });
}
