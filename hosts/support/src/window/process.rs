//! The programs that a test starts.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Only a broken app takes this long, even on a loaded machine.
pub(super) const WATCHDOG: Duration = Duration::from_secs(60);

/// A child that does not outlive its test.
#[derive(Debug)]
pub(super) struct Process(pub(super) Child);

impl Process {
    pub(super) fn start(command: &mut Command) -> Self {
        let program = command.get_program().to_owned();
        Self(command.spawn().unwrap_or_else(|error| {
            panic!("the window tests need {program:?} on the PATH: {error}")
        }))
    }

    pub(super) fn lines(&mut self) -> mpsc::Receiver<String> {
        let output = BufReader::new(self.0.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        lines
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            // Not `Child::kill`, after which Xvfb would leave its socket behind.
            _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            _ = self.0.wait();
        }
    }
}

#[track_caller]
pub(super) fn poll_until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + WATCHDOG;
    while Instant::now() < deadline {
        if let Some(value) = attempt() {
            return value;
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("gave up waiting for {what}");
}
