//! One app on an X server of its own.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use x11rb::protocol::xproto::{ClientMessageEvent, ConnectionExt, EventMask};

const SCENARIO_VARIABLE: &str = "MICROTICK_WINDOW_SCENARIO";
pub(super) const SERVER_VARIABLE: &str = "MICROTICK_WINDOW_SERVER";

/// Only a broken app takes this long, even on a loaded machine.
const WATCHDOG: Duration = Duration::from_secs(60);

/// What this process is to do, if a [`Session`] started it as the app.
pub fn scenario() -> Option<String> {
    env::var(SCENARIO_VARIABLE).ok()
}

/// A running app, and the means to use it.
#[derive(Debug)]
pub struct Session {
    app: Process,
    _x_server: Process,
    display: String,
    listener: TcpListener,
    output: mpsc::Receiver<String>,
    lines: Vec<String>,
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
        let x_server = Command::new("Xvfb")
            .args([
                "-displayfd",
                "1",
                "-screen",
                "0",
                "800x600x24",
                "-nolisten",
                "tcp",
                "-noreset",
            ])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut x_server = Process(x_server.expect("the window tests need Xvfb on the PATH"));
        let number = lines_of(&mut x_server.0)
            .recv_timeout(WATCHDOG)
            .expect("Xvfb did not start");
        let display = format!(":{number}");

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let app = Command::new(env::current_exe().unwrap())
            .env(SCENARIO_VARIABLE, scenario)
            .env(SERVER_VARIABLE, listener.local_addr().unwrap().to_string())
            .env("DISPLAY", &display)
            // Keep the app off the desktop of whoever runs the tests.
            .env_remove("WAYLAND_DISPLAY")
            .env("DBUS_SESSION_BUS_ADDRESS", "disabled:")
            .envs([
                ("GDK_BACKEND", "x11"),
                ("GSK_RENDERER", "cairo"),
                ("GTK_A11Y", "none"),
            ])
            .env("G_DEBUG", "fatal-criticals")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn();
        let mut app = Process(app.unwrap());
        let output = lines_of(&mut app.0);
        Self {
            app,
            _x_server: x_server,
            display,
            listener,
            output,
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

    /// Waits for a window to show `title`, and returns its id.
    #[track_caller]
    pub fn window(&self, title: &str) -> String {
        let pattern = format!("^{title}$");
        poll_until(&format!("a window titled {title:?}"), || {
            let found = self
                .xdotool(&["search", "--onlyvisible", "--name", &pattern])
                .output();
            let found = found
                .expect("the window tests need xdotool on the PATH")
                .stdout;
            String::from_utf8(found)
                .unwrap()
                .lines()
                .next()
                .map(String::from)
        })
    }

    /// Clicks `times` near the top left of a window, with no pause between the clicks.
    pub fn click(&self, title: &str, times: u32) {
        self.input(&["mousemove", "--window", &self.window(title), "40", "24"]);
        self.input(&["click", "--repeat", &times.to_string(), "--delay", "1", "1"]);
    }

    /// Gives a window the focus, clicks where its search box is, and types.
    pub fn type_into(&self, title: &str, text: &str) {
        self.input(&["windowfocus", &self.window(title)]);
        self.click(title, 1);
        self.input(&["type", text]);
    }

    /// Asks a window to close, as a window manager's close button does.
    pub fn close(&self, title: &str) {
        let window = self.window(title).parse().unwrap();
        let (x, _) = x11rb::connect(Some(&self.display)).unwrap();
        let atom = |name: &[u8]| x.intern_atom(false, name).unwrap().reply().unwrap().atom;
        let data = [atom(b"WM_DELETE_WINDOW"), 0, 0, 0, 0];
        let message = ClientMessageEvent::new(32, window, atom(b"WM_PROTOCOLS"), data);
        x.send_event(false, window, EventMask::NO_EVENT, message)
            .unwrap()
            .check()
            .unwrap();
    }

    /// Waits for the app to end, and checks that it ended well.
    #[track_caller]
    pub fn expect_exit(&mut self) {
        let status = poll_until("the app to exit", || self.app.0.try_wait().unwrap());
        assert!(status.success(), "the app ended with {status}");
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

    fn xdotool(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("xdotool");
        command.env("DISPLAY", &self.display).args(arguments);
        command
    }

    fn input(&self, arguments: &[&str]) {
        assert!(
            self.xdotool(arguments).status().unwrap().success(),
            "xdotool {arguments:?}"
        );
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

fn lines_of(child: &mut Child) -> mpsc::Receiver<String> {
    let output = BufReader::new(child.stdout.take().unwrap());
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        output
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    lines
}

/// A child that does not outlive its test.
#[derive(Debug)]
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            // Not `Child::kill`, after which Xvfb would leave its socket behind.
            _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            _ = self.0.wait();
        }
    }
}
