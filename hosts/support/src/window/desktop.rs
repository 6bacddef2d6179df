//! A display of a test's own, and a user's means to work the windows on it.

use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;
use x11rb::protocol::xproto::{ClientMessageEvent, ConnectionExt, EventMask};

use super::probe::DIALOG_TITLE;
use super::process::{Process, WATCHDOG, poll_until};
use super::sway::Sway;

const VARIABLE: &str = "MICROTICK_DESKTOP";

const VISIBLE: &[&str] = &["--onlyvisible"];

/// What manages the windows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Manager {
    Absent,
    Openbox,
    Sway,
}

impl Manager {
    pub(super) fn chosen() -> Self {
        match env::var(VARIABLE).as_deref() {
            Err(_) => Self::Absent,
            Ok("openbox") => Self::Openbox,
            Ok("sway") => Self::Sway,
            Ok(other) => {
                panic!("{VARIABLE} is {other:?}: set it to `openbox` or `sway`, or unset it")
            }
        }
    }
}

enum Window<'a> {
    X11(String),
    Wayland(&'a Sway),
}

/// An X server, and on it what `MICROTICK_DESKTOP` names.
#[derive(Debug)]
pub struct Desktop {
    sway: Option<Sway>,
    _openbox: Option<Process>,
    x_server: Option<Process>,
    display: String,
}

impl Desktop {
    pub(super) fn start() -> Self {
        let mut x_server = Process::start(
            Command::new("Xvfb")
                .args("-displayfd 1 -screen 0 800x600x24 -nolisten tcp -noreset".split(' '))
                .stdout(Stdio::piped())
                .stderr(Stdio::null()),
        );
        let number = x_server.lines().recv_timeout(WATCHDOG);
        let display = format!(":{}", number.expect("Xvfb did not start"));
        let manager = Manager::chosen();
        Self {
            sway: (manager == Manager::Sway).then(|| Sway::start(&display)),
            _openbox: (manager == Manager::Openbox).then(|| start_openbox(&display)),
            x_server: Some(x_server),
            display,
        }
    }

    /// Ends the display under its apps, as a log-out or a crash does.
    pub(super) fn end(&mut self) {
        self.sway = None;
        self.x_server = None;
    }

    /// Has `app` open its windows here, and not on the desktop of whoever runs the tests.
    pub(super) fn adopt(&self, app: &mut Command) {
        app.env("DISPLAY", &self.display)
            .env("DBUS_SESSION_BUS_ADDRESS", "disabled:");
        match &self.sway {
            Some(sway) => app
                .env("XDG_RUNTIME_DIR", sway.folder())
                .env("WAYLAND_DISPLAY", "wayland-1")
                .env("GDK_BACKEND", "wayland"),
            None => app.env_remove("WAYLAND_DISPLAY").env("GDK_BACKEND", "x11"),
        };
    }

    /// Waits for a window to show `title`, which is a regular expression in all of these.
    #[track_caller]
    pub fn wait_for(&self, title: &str) {
        self.window(title);
    }

    /// Clicks `times` near the top left of a window, with no pause between the clicks.
    pub fn click(&self, title: &str, times: u32) {
        match self.window(title) {
            Window::X11(id) => self.input(&["mousemove", "--window", &id, "40", "24"]),
            Window::Wayland(sway) => {
                assert!(sway.tell(title, "move absolute position 0 0, focus"));
                // Until the app has drawn itself in its new place, the pointer misses it.
                for x in ["38", "39", "40"] {
                    self.input(&["sleep", "0.2", "mousemove", x, "24"]);
                }
            }
        }
        self.input(&["click", "--repeat", &times.to_string(), "--delay", "1", "1"]);
    }

    /// Gives a window the focus, clicks where its search box is, and types.
    pub fn type_into(&self, title: &str, text: &str) {
        if let Window::X11(id) = self.window(title) {
            self.input(&["windowfocus", &id]);
        }
        self.click(title, 1);
        self.input(&["type", text]);
    }

    /// Asks a window to close, as a window manager's close button does.
    pub fn close(&self, title: &str) {
        self.ask_to_close(self.window(title), title);
    }

    /// As [`close`](Self::close), from the task bar.
    pub fn close_minimised(&self, title: &str) {
        let what = format!("a minimised window titled {title:?}");
        self.ask_to_close(poll_until(&what, || self.find(title, &[])), title);
    }

    fn ask_to_close(&self, window: Window<'_>, title: &str) {
        let window = match window {
            Window::X11(id) => id.parse().unwrap(),
            Window::Wayland(sway) => return assert!(sway.tell(title, "kill")),
        };
        let (x, _) = x11rb::connect(Some(&self.display)).unwrap();
        let atom = |name: &[u8]| x.intern_atom(false, name).unwrap().reply().unwrap().atom;
        let data = [atom(b"WM_DELETE_WINDOW"), 0, 0, 0, 0];
        let message = ClientMessageEvent::new(32, window, atom(b"WM_PROTOCOLS"), data);
        x.send_event(false, window, EventMask::NO_EVENT, message)
            .unwrap()
            .check()
            .unwrap();
    }

    /// Takes a window off the screen. It needs a window manager.
    pub fn minimise(&self, title: &str) {
        match self.window(title) {
            Window::X11(id) => {
                self.input(&["windowminimize", &id]);
                let is_gone = || self.find(title, VISIBLE).is_none();
                poll_until("the window to be minimised", || is_gone().then_some(()));
            }
            Window::Wayland(sway) => assert!(sway.tell(title, "move scratchpad")),
        }
    }

    #[track_caller]
    fn window(&self, title: &str) -> Window<'_> {
        poll_until(&format!("a window titled {title:?}"), || {
            self.find(title, VISIBLE)
        })
    }

    /// `filters` are `xdotool`'s.
    fn find(&self, title: &str, filters: &[&str]) -> Option<Window<'_>> {
        if let Some(sway) = self.sway.as_ref().filter(|sway| sway.tell(title, "nop")) {
            return Some(Window::Wayland(sway));
        }
        // Only the foreign dialog may go round the compositor.
        if self.sway.is_some() && title != DIALOG_TITLE {
            return None;
        }
        let mut search = self.xdotool(&["search"]);
        let found = search
            .args(filters)
            .args(["--name", &format!("^{title}$")])
            .output();
        let found = found
            .expect("the window tests need xdotool on the PATH")
            .stdout;
        Some(Window::X11(
            String::from_utf8(found).ok()?.lines().next()?.into(),
        ))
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

fn start_openbox(display: &str) -> Process {
    let folder = TempDir::new().unwrap();
    let is_ready = folder.path().join("ready");
    // With no mouse bindings it grabs no button, so it cannot swallow a quick click.
    let settings = r#"<openbox_config xmlns="http://openbox.org/3.4/rc"><mouse/></openbox_config>"#;
    fs::write(folder.path().join("rc.xml"), settings).unwrap();
    let mut command = Command::new("openbox");
    command
        .args(["--sm-disable", "--config-file"])
        .arg(folder.path().join("rc.xml"));
    command
        .args(["--startup", "touch ready"])
        .current_dir(&folder)
        .env("HOME", folder.path());
    let openbox = Process::start(command.env("DISPLAY", display).stderr(Stdio::null()));
    poll_until("openbox to start", || is_ready.exists().then_some(()));
    openbox
}
