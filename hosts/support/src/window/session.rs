//! One app on a desktop of its own.

use std::cell::Cell;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::ops::Deref;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use tempfile::TempDir;

use super::Desktop;
use super::process::{Process, WATCHDOG, poll_until};

const SCENARIO_VARIABLE: &str = "MICROTICK_WINDOW_SCENARIO";
const VARIANT_VARIABLE: &str = "MICROTICK_WINDOW_VARIANT";
pub(super) const SERVER_VARIABLE: &str = "MICROTICK_WINDOW_SERVER";

thread_local! {
    /// The variant of the check that this thread runs.
    pub(super) static VARIANT: Cell<&'static str> = const { Cell::new("") };
}

/// What this process is to do, if a [`Session`] started it as the app.
pub fn scenario() -> Option<String> {
    env::var(SCENARIO_VARIABLE).ok()
}

/// Which of its [variants](super::run_checks) the app is to be. The plain one is empty.
pub fn variant() -> String {
    env::var(VARIANT_VARIABLE).unwrap_or_default()
}

/// A running app, and the desktop on which to use it.
#[derive(Debug)]
pub struct Session {
    app: Process,
    desktop: Desktop,
    folder: TempDir,
    listener: TcpListener,
    output: mpsc::Receiver<String>,
    lines: Vec<String>,
}

impl Deref for Session {
    type Target = Desktop;

    fn deref(&self) -> &Desktop {
        &self.desktop
    }
}

impl Drop for Session {
    /// `SIGTERM` would wait for the app's saves and dialogs.
    fn drop(&mut self) {
        _ = self.app.0.kill();
    }
}

/// What a thread has cost so far.
#[derive(Debug, PartialEq)]
pub(super) struct Usage {
    pub(super) cpu: Duration,
    times_scheduled: u64,
}

impl Session {
    /// Starts this executable again, with [`scenario`] set.
    pub fn start(scenario: &str) -> Self {
        Self::start_variant(scenario, VARIANT.get())
    }

    /// As [`start`](Self::start), with [`variant`] set too.
    pub fn start_variant(scenario: &str, variant: &str) -> Self {
        let (desktop, folder) = (Desktop::start(), TempDir::new().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        // A shell ignores Ctrl-C in a background job, and the app would inherit that.
        let mut app = Command::new("env");
        app.arg("--default-signal").arg(env::current_exe().unwrap());
        desktop.adopt(&mut app);
        app.current_dir(folder.path())
            .env(SCENARIO_VARIABLE, scenario)
            .env(VARIANT_VARIABLE, variant)
            .env(SERVER_VARIABLE, listener.local_addr().unwrap().to_string())
            .envs([("GSK_RENDERER", "cairo"), ("GTK_A11Y", "none")])
            .env("G_DEBUG", "fatal-criticals")
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        let mut app = Process::start(&mut app);
        Self {
            output: app.lines(),
            app,
            desktop,
            folder,
            listener,
            lines: Vec::new(),
        }
    }

    /// Reads on to a line that starts with `prefix`, and returns the rest of it.
    #[track_caller]
    pub fn expect(&mut self, prefix: &str) -> String {
        let deadline = Instant::now() + WATCHDOG;
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok(line) = self.output.recv_timeout(left)
        {
            let rest = line.strip_prefix(prefix).map(String::from);
            self.lines.push(line);
            if let Some(rest) = rest {
                return rest;
            }
        }
        let last = &self.lines[self.lines.len().saturating_sub(20)..];
        panic!("the app never printed {prefix:?}; its last lines were {last:#?}");
    }

    /// The lines that [`expect`](Self::expect) has read.
    pub fn lines(&self) -> &[String] {
        &self.lines
    }

    /// The app's working directory, which starts empty.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Waits for the app to end, and checks that it ended well.
    #[track_caller]
    pub fn expect_exit(&mut self) {
        let status = self.wait_for_exit();
        assert!(status.success(), "the app ended with {status}");
    }

    /// Waits for the app to end, and checks that its status is that of `signal`.
    #[track_caller]
    pub fn expect_exit_by(&mut self, signal: Signal) {
        let status = self.wait_for_exit();
        assert_eq!(status.signal(), Some(signal.as_raw()), "{status}");
    }

    #[track_caller]
    pub(super) fn wait_for_exit(&mut self) -> ExitStatus {
        poll_until("the app to exit", || self.app.0.try_wait().unwrap())
    }

    pub(super) fn end_desktop(&mut self) {
        self.desktop.end();
    }

    /// Sends the app a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.app.0), signal).unwrap();
    }

    /// Ends the app's wait in [`receive_byte`](super::probe::receive_byte), once it has begun.
    pub fn let_go_on(&mut self) {
        self.expect("connected");
        Self::send_byte(&self.accept());
    }

    /// Accepts the connection that the app has said it made.
    pub(super) fn accept(&self) -> TcpStream {
        self.listener.accept().unwrap().0
    }

    pub(super) fn send_byte(mut stream: &TcpStream) {
        stream.write_all(&[1]).unwrap();
    }

    /// The cost of the app's UI thread, and then of each of microtick's threads.
    pub(super) fn usage(&self) -> Vec<Usage> {
        let id = self.app.0.id().to_string();
        let others = microtick_threads(&id).into_iter().map(|(thread, _)| thread);
        let usage = |thread: String| {
            let stats = fs::read_to_string(format!("/proc/{id}/task/{thread}/schedstat")).unwrap();
            let field = |index| {
                stats
                    .split_whitespace()
                    .nth(index)
                    .unwrap()
                    .parse()
                    .unwrap()
            };
            Usage {
                cpu: Duration::from_nanos(field(0)),
                times_scheduled: field(2),
            }
        };
        let usage: Vec<_> = [id.clone()].into_iter().chain(others).map(usage).collect();
        assert!(
            usage[0].times_scheduled > 0,
            "this kernel keeps no scheduler statistics"
        );
        usage
    }
}

/// The id and name of each thread that microtick or an adapter started in a process.
pub(super) fn microtick_threads(process: &str) -> Vec<(String, String)> {
    let threads = fs::read_dir(Path::new("/proc").join(process).join("task")).unwrap();
    let named = threads.flatten().filter_map(|thread| {
        let name = fs::read_to_string(thread.path().join("comm")).ok()?;
        Some((
            thread.file_name().into_string().ok()?,
            name.trim().to_owned(),
        ))
    });
    named
        .filter(|(_, name)| name.starts_with("microtick-"))
        .collect()
}
