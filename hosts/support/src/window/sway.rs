//! A Wayland compositor with no screen. Its output and its input devices are an Xvfb's.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::process::{Process, poll_until};

const CONFIG: &str = "xwayland disable
default_floating_border none
for_window [title=.*] floating enable, border none
";

/// sway does not run as root, so a test that is root runs it as this user.
const NOBODY: u32 = 65534;

#[derive(Debug)]
pub(super) struct Sway {
    _process: Process,
    folder: TempDir,
}

impl Sway {
    pub(super) fn start(display: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let config = folder.path().join("config");
        fs::write(&config, CONFIG).unwrap();
        let mut command = Command::new("sway");
        command
            .arg("--config")
            .arg(config)
            .current_dir(folder.path())
            .env("DISPLAY", display)
            .env("XDG_RUNTIME_DIR", folder.path())
            .env("SWAYSOCK", folder.path().join("control"))
            .envs([("WLR_BACKENDS", "x11"), ("WLR_RENDERER", "pixman")])
            .env_remove("WAYLAND_DISPLAY")
            .stderr(Stdio::null());
        if rustix::process::geteuid().is_root() {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
            command.uid(NOBODY).gid(NOBODY);
        }
        let sway = Self {
            _process: Process::start(&mut command),
            folder,
        };
        poll_until("sway to start", || sway.run("nop").then_some(()));
        sway
    }

    /// Where its socket is.
    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs `command` on the window that shows `title`, and tells whether there is one.
    pub(super) fn tell(&self, title: &str, command: &str) -> bool {
        let pattern = title.replace('"', ".");
        self.run(&format!("[title=\"^{pattern}$\"] {command}"))
    }

    fn run(&self, command: &str) -> bool {
        let mut swaymsg = Command::new("swaymsg");
        swaymsg.env("SWAYSOCK", self.folder.path().join("control"));
        swaymsg.arg(command).output().unwrap().status.success()
    }
}
