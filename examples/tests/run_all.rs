//! The `run_all` example, from end to end.

#![cfg(all(unix, not(loom)))]

use std::cell::Cell;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use microtick_tests::{example, ms, watchdog};
use rustix::fs::{FlockOperation, flock};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::{TempDir, tempdir};

/// A shell that hangs in a child of its own.
const HANG: &str = "echo hanging; sleep 1000; echo never";

struct Run {
    child: Child,
    directory: TempDir,
}

impl Run {
    fn start(mut tool: Command, arguments: &[&str], commands: &[&str]) -> Self {
        let directory = tempdir().unwrap();
        tool.args(arguments).current_dir(&directory);
        tool.stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = tool.spawn().unwrap();
        // A tool that refuses its arguments does not read this.
        _ = child
            .stdin
            .take()
            .unwrap()
            .write_all(commands.join("\n").as_bytes());
        Self { child, directory }
    }

    fn log(directory: &TempDir) -> String {
        fs::read_to_string(directory.path().join("run_all.log")).unwrap_or_default()
    }

    fn wait_for_log(&self, is_there: impl Fn(&str) -> bool) {
        while !is_there(&Self::log(&self.directory)) {
            thread::sleep(ms(5));
        }
    }

    /// The status, the screen, the errors and the log.
    fn finish(self) -> (i32, String, String, String) {
        let output = self.child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().unwrap();
        (
            status,
            text(output.stdout),
            text(output.stderr),
            Self::log(&self.directory),
        )
    }
}

/// Gives `test` the tool, which is built outside the watchdog.
fn with_tool(test: impl FnOnce(Command) + Send + 'static) {
    let tool = example("run_all");
    watchdog(|| test(tool));
}

/// The lines of one command, without their prefix or the time taken.
fn lines_of(log: &str, number: u32) -> Vec<&str> {
    let prefix = format!("[{number}] ");
    let lines = log.lines().filter_map(|line| line.strip_prefix(&prefix));
    lines.map(|line| line.split(" (").next().unwrap()).collect()
}

#[test]
fn output_is_prefixed_and_logged_and_a_failure_is_the_status() {
    with_tool(|tool| {
        let commands = ["# a comment", "echo a; printf b", "", "echo c >&2; exit 3"];
        let (status, screen, errors, log) = Run::start(tool, &[], &commands).finish();
        assert_eq!((status, &*errors, &screen), (1, "", &log));
        assert_eq!(
            lines_of(&log, 1),
            ["$ echo a; printf b", "a", "b", "exit status: 0"]
        );
        assert_eq!(lines_of(&log, 2)[1..], ["c", "exit status: 3"]);
        assert!(log.ends_with("1 succeeded, 1 failed, 0 not started\n"));
    });
}

#[test]
fn as_many_run_at_once_as_was_asked() {
    with_tool(|tool| {
        // The first two end only if they run together.
        let commands = [
            "touch a; until [ -e b ]; do sleep 0.01; done",
            "touch b; until [ -e a ]; do sleep 0.01; done",
            ":",
            ":",
            ":",
        ];
        let (status, _, _, log) = Run::start(tool, &["--jobs", "2"], &commands).finish();
        let mut running = 0;
        for line in log.lines() {
            running += i32::from(line.contains("] $ ")) - i32::from(line.contains("exit status"));
            assert!(running <= 2, "{log}");
        }
        assert_eq!((status, running), (0, 0));
    });
}

#[test]
fn floods_and_a_hang_time_out() {
    with_tool(|tool| {
        let commands = ["yes", HANG, "yes | tr -d '\\n'"];
        let run = Run::start(tool, &["--jobs", "3", "--timeout", "1"], &commands);
        let (status, screen, _, log) = run.finish();
        assert!(status == 1 && screen == log);
        for number in 1..=3 {
            assert_eq!(
                lines_of(&log, number).last(),
                Some(&"timed out, and killed")
            );
        }
        assert!(log.lines().all(|line| line.len() < 9000));
        assert!(log.ends_with("0 succeeded, 3 failed, 0 not started\n"));
    });
}

#[test]
fn ctrl_c_kills_every_descendant_and_finishes_the_log_while_nobody_reads_the_screen() {
    with_tool(|mut tool| {
        // Every descendant inherits this descriptor, and so holds the lock until it has gone.
        let lock = tempfile::NamedTempFile::new().unwrap();
        let inherited = lock.reopen().unwrap();
        flock(&inherited, FlockOperation::LockExclusive).unwrap();
        rustix::io::fcntl_setfd(&inherited, rustix::io::FdFlags::empty()).unwrap();
        tool.args(["--jobs", "2"]);
        let flood = "until [ -e flood ]; do sleep 0.01; done; yes";
        let run = Run::start(tool, &[], &[HANG, flood, "echo skipped"]);
        drop(inherited);
        run.wait_for_log(|log| log.contains("[1] hanging"));
        fs::write(run.directory.path().join("flood"), "").unwrap();
        // The screen's pipe is full once it has stopped growing.
        let (screen, unread) = (run.child.stdout.as_ref().unwrap(), Cell::new(0));
        run.wait_for_log(|_| {
            let now = rustix::io::ioctl_fionread(screen).unwrap();
            unread.replace(now) == now && now > 10_000
        });

        kill_process(Pid::from_child(&run.child), Signal::INT).unwrap();
        run.wait_for_log(|log| log.ends_with("0 succeeded, 2 failed, 1 not started\n"));
        flock(&lock, FlockOperation::LockExclusive).unwrap();
        let (status, _, _, log) = run.finish();
        assert_eq!(status, 130);
        assert_eq!(
            lines_of(&log, 1)[1..],
            ["hanging", "interrupted, and killed"]
        );
        assert_eq!(lines_of(&log, 2).last(), Some(&"interrupted, and killed"));
    });
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (arguments, cause) in [
        (&["--jobs", "0"][..], "--jobs needs a count above 0"),
        (&["--timeout", "-1"], "--timeout needs a number of seconds"),
        (&["--log"], "usage:"),
        (&["missing"], "cannot read missing"),
        (&["--log", "no/log"], "cannot write no/log"),
    ] {
        with_tool(move |tool| {
            let (status, _, errors, _) = Run::start(tool, arguments, &["echo"]).finish();
            assert!(status == 2 && errors.contains(cause), "{errors}");
        });
    }
}
