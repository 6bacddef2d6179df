//! A shell with job control, on a pseudo-terminal whose screen an emulator keeps.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::{self, Child};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use microtick_tests::example;
use pty_process::Size;
use pty_process::blocking::{Command, Pty};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{LocalModes, tcgetattr};
use tempfile::TempDir;

/// Only a broken app takes this long, even on a loaded machine.
pub(crate) const WATCHDOG: Duration = Duration::from_secs(60);

pub(crate) const PROMPT: &str = "shell>";

pub(crate) struct Terminal {
    // Declared first, so that the hang-up comes while the folder is there.
    pty: Pty,
    _shell: Shell,
    emulator: vt100::Parser,
    folder: TempDir,
}

struct Shell(Child);

impl Drop for Shell {
    /// The hang-up ends it.
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

impl Terminal {
    /// The shell has the example's path in `$FOLLOW`, and an empty working directory.
    pub(crate) fn open() -> Self {
        static FOLLOW: LazyLock<process::Command> = LazyLock::new(|| example("follow"));
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(Size::new(24, 80)).unwrap();
        let folder = TempDir::new().unwrap();
        let shell = Command::new("sh")
            .arg("-i")
            .env("FOLLOW", FOLLOW.get_program())
            .envs([("PS1", PROMPT), ("ENV", ""), ("RUST_BACKTRACE", "0")])
            .current_dir(&folder)
            .spawn(pts);
        let mut terminal = Self {
            pty,
            _shell: Shell(shell.unwrap()),
            emulator: emulator(),
            folder,
        };
        terminal.wait_for(PROMPT);
        terminal
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Closes the terminal, and gives the working directory.
    pub(crate) fn hang_up(self) -> TempDir {
        self.folder
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.pty.write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn resize(&mut self, rows: u16, columns: u16) {
        let [height, width] = [rows, columns].map(|it| NonZeroU16::new(it).unwrap());
        self.emulator.screen_mut().set_size(height, width);
        self.pty.resize(Size::new(rows, columns)).unwrap();
    }

    pub(crate) fn rows(&self) -> Vec<String> {
        let rows = self.emulator.screen().rows(0, u16::MAX);
        rows.map(|row| row.trim_end().to_owned()).collect()
    }

    /// Whether it is as a shell needs it: on the main screen, with a cursor, echo and lines.
    pub(crate) fn is_restored(&self) -> bool {
        let (screen, modes) = (self.emulator.screen(), tcgetattr(&self.pty).unwrap());
        let is_cooked = modes
            .local_modes
            .contains(LocalModes::ECHO | LocalModes::ICANON);
        is_cooked && !screen.alternate_screen() && !screen.hide_cursor()
    }

    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) {
        self.wait_until(|rows| rows.iter().any(|row| row.contains(text)));
    }

    #[track_caller]
    pub(crate) fn wait_until(&mut self, mut is_shown: impl FnMut(&[String]) -> bool) {
        let deadline = Instant::now() + WATCHDOG;
        while !is_shown(&self.rows()) {
            let left = deadline.saturating_duration_since(Instant::now());
            let timeout = Timespec::try_from(left).unwrap();
            let ready = poll(&mut [PollFd::new(&self.pty, PollFlags::IN)], Some(&timeout));
            let has_output = ready.unwrap() > 0 && !left.is_zero();
            assert!(has_output, "the screen is\n{}", self.rows().join("\n"));
            let mut bytes = [0; 16 << 10];
            let count = self.pty.read(&mut bytes).unwrap();
            self.emulator.process(&bytes[..count]);
        }
    }
}

fn emulator() -> vt100::Parser {
    let [rows, columns] = [24, 80].map(|it| NonZeroU16::new(it).unwrap());
    vt100::Parser::new(rows, columns, 0)
}
