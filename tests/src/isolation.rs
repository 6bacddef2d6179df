//! Running tests that could hang, abort or change a limit of the process.

use std::process::{Command, Output};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, thread};

/// Far above what any test needs, even under a sanitizer on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);
/// Set in a child process, to the name of the test that it is to run.
const CHILD_VARIABLE: &str = "MICROTICK_TEST_CHILD";
/// Gives the child a hidden console of its own, so that its Ctrl-C reaches no other process.
#[cfg(windows)]
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// Runs `test` on a thread of its own with a 2 MiB stack, and fails if it hangs.
#[track_caller]
pub fn watchdog<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::Builder::new().stack_size(2 << 20).spawn(move || {
        let _running = running;
        test()
    });
    let thread = thread.expect("the test's thread starts");
    if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
        panic!("the test hung");
    }
    thread.join().unwrap_or_else(|p| panic::resume_unwind(p))
}

/// Runs `test` under a [`watchdog`], alone in a new process, and fails if that process does.
///
/// Call it from the test function's own thread, which is named after the test. It returns what the
/// child printed, or `None` in the child.
#[track_caller]
pub fn in_child_process(test: impl FnOnce() + Send + 'static) -> Option<Output> {
    if env::var_os(CHILD_VARIABLE).is_some() {
        watchdog(test);
        return None;
    }
    let current = thread::current();
    let name = current.name().expect("a test's thread has a name");
    let mut command = Command::new(env::current_exe().expect("the test binary has a path"));
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
    let output = command
        .args([name, "--exact", "--nocapture"])
        .env(CHILD_VARIABLE, name)
        .output()
        .expect("the child process starts");
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && stdout.contains("1 passed"),
        "the child ended with {}:\n{stdout}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr),
    );
    Some(output)
}
