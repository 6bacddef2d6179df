use std::process::{Command, Output};
use std::time::Duration;

use microtick::time::timeout;
use microtick::{EventLoop, OnPanic, set_immediate};
use microtick_tests::{Log, ms, watchdog};

/// Runs a test under a watchdog, on a loop in which any panic fails it.
#[track_caller]
pub(crate) fn run(test: impl AsyncFnOnce() + Send + 'static) {
    watchdog(|| {
        let builder = EventLoop::builder().on_panic(OnPanic::Propagate);
        builder.build().unwrap().block_on(test());
    });
}

/// Checks that a timeout ends an endless loop on `operation`.
pub(crate) async fn assert_times_out<T>(mut operation: impl AsyncFnMut() -> T) {
    let endless = async {
        loop {
            operation().await;
        }
    };
    assert!(timeout(ms(10), endless).await.is_err());
}

/// Checks that a macrotask which was queued first runs before `operation` ends.
pub(crate) async fn after_a_macrotask<T>(operation: impl Future<Output = T>) -> T {
    let log = Log::new();
    set_immediate(log.pusher(()));
    let output = operation.await;
    assert_eq!(log.take().len(), 1);
    output
}

/// One of the programs in `src/bin/scenario.rs`.
pub(crate) fn scenario(name: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scenario"));
    command.arg(name);
    command
}

/// The standard output and error of a program that succeeded.
#[track_caller]
pub(crate) fn printed(output: Output) -> (String, String) {
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{}: {stderr}", output.status);
    (String::from_utf8(output.stdout).unwrap(), stderr)
}

/// The standard error of a program that cut work off.
#[track_caller]
pub(crate) fn failed(output: Output) -> String {
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{stderr}");
    stderr
}

/// Blocks until `condition` holds. The watchdog is its limit.
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The `/proc` directories of this process's threads whose names start with `prefix`.
#[cfg(target_os = "linux")]
pub(crate) fn threads(prefix: &str) -> Vec<std::path::PathBuf> {
    let all = std::fs::read_dir("/proc/self/task").unwrap();
    let name = |thread: &std::path::Path| std::fs::read_to_string(thread.join("comm"));
    all.map(|thread| thread.unwrap().path())
        .filter(|thread| name(thread).is_ok_and(|name| name.starts_with(prefix)))
        .collect()
}

#[cfg(target_os = "linux")]
pub(crate) fn fifo(directory: &tempfile::TempDir) -> std::path::PathBuf {
    let path = directory.path().join("fifo");
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
    path
}

/// The user's side of a new terminal, and the program's.
#[cfg(unix)]
pub(crate) fn terminal() -> (std::fs::File, std::fs::File) {
    use rustix::fs::{Mode, OFlags, open};
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    let user = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&user, rustix::io::FdFlags::CLOEXEC).unwrap();
    grantpt(&user).and(unlockpt(&user)).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = open(ptsname(&user, Vec::new()).unwrap(), flags, Mode::empty());
    (user.into(), terminal.unwrap().into())
}

/// Leaves this thread, and the threads and children that it starts, without the calls that only
/// Linux has for reading and writing with no wait.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(crate) fn refuse_nonblocking_calls() {
    let rules = [libc::SYS_preadv2, libc::SYS_pwritev2].map(|call| (call, Vec::new()));
    refuse(rules, libc::ENOSYS, seccompiler::apply_filter);
}

/// Has each system call that meets its rules fail with `error`, on the threads that `apply` reaches.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(crate) fn refuse<const N: usize>(
    rules: [(i64, Vec<seccompiler::SeccompRule>); N],
    error: i32,
    apply: fn(seccompiler::BpfProgramRef<'_>) -> seccompiler::Result<()>,
) {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let refuse = SeccompAction::Errno(error as u32);
    let processor = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules.into(), SeccompAction::Allow, refuse, processor);
    apply(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}
