//! Starting a child process.

use std::ffi::OsStr;
#[cfg(unix)]
use std::os::unix::process::CommandExt;
#[cfg(windows)]
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{self, ExitStatus, Output, Stdio};
use std::{fmt, io};

use super::Child;
use super::running::{Killing, Running};
use super::streams::{Stream, Streams};
use crate::work::{forbid_simulation, require_loop_for_io, yield_if_busy};

/// A program to run, and how. See [`std::process::Command`].
///
/// Starting a child blocks the thread until its program is loaded, as std's `spawn` does.
pub struct Command {
    std: process::Command,
    killing: Killing,
    streams: Streams,
}

impl Command {
    /// A command that runs `program`, with no arguments and this process's environment.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            std: process::Command::new(program),
            killing: Killing::default(),
            streams: Streams::default(),
        }
    }

    /// Adds an argument.
    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.std.arg(arg);
        self
    }

    /// Adds arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.std.args(args);
        self
    }

    /// Sets an environment variable.
    pub fn env(&mut self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.std.env(key, value);
        self
    }

    /// Sets environment variables.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        self.std.envs(variables);
        self
    }

    /// Leaves out an environment variable.
    pub fn env_remove(&mut self, key: impl AsRef<OsStr>) -> &mut Self {
        self.std.env_remove(key);
        self
    }

    /// Leaves out all environment variables but those that are set later.
    pub fn env_clear(&mut self) -> &mut Self {
        self.std.env_clear();
        self
    }

    /// Sets the child's working directory.
    pub fn current_dir(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.std.current_dir(dir);
        self
    }

    /// Sets the child's standard input.
    pub fn stdin(&mut self, stdin: impl Into<Stdio>) -> &mut Self {
        self.set(Stream::Stdin, stdin.into())
    }

    /// Sets the child's standard output.
    pub fn stdout(&mut self, stdout: impl Into<Stdio>) -> &mut Self {
        self.set(Stream::Stdout, stdout.into())
    }

    /// Sets the child's standard error.
    pub fn stderr(&mut self, stderr: impl Into<Stdio>) -> &mut Self {
        self.set(Stream::Stderr, stderr.into())
    }

    fn set(&mut self, stream: Stream, to: Stdio) -> &mut Self {
        self.streams.set(&mut self.std, stream, to);
        self
    }

    /// Whether dropping the [`Child`], or the future of `status` or `output`, kills the child. By
    /// default it runs on.
    ///
    /// A timeout round a command needs this, to end the command as well as the wait.
    pub fn kill_on_drop(&mut self, kill_on_drop: bool) -> &mut Self {
        self.killing.is_on_drop = kill_on_drop;
        self
    }

    /// std's command, whose `get_` methods tell what has been set.
    pub fn as_std(&self) -> &process::Command {
        &self.std
    }

    /// std's command, for extension traits.
    pub fn as_std_mut(&mut self) -> &mut process::Command {
        self.streams.lend(&mut self.std);
        &mut self.std
    }

    /// Starts the child. Streams that were not set are inherited.
    ///
    /// # Errors
    ///
    /// If the program cannot be run, or the thread has no loop.
    pub fn spawn(&mut self) -> io::Result<Child> {
        require_loop_for_io()?;
        Child::new(self.start(|std, _| std.spawn())?)
    }

    /// Starts the child now, and waits for its status. Streams that were not set are inherited.
    ///
    /// An input that is piped is closed, and what the child writes to a piped output is discarded.
    pub fn status(&mut self) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        let started = self.start(|std, _| std.spawn());
        async { attach(started).await?.wait_discarding_output().await }
    }

    /// Starts the child now, and waits for its status and all its output.
    ///
    /// Unless they were set, both outputs are captured and the input is empty.
    pub fn output(&mut self) -> impl Future<Output = io::Result<Output>> + use<> {
        let started = self.start(|std, streams| streams.spawn_for_output(std));
        async { attach(started).await?.wait_with_output().await }
    }

    fn start(
        &mut self,
        spawn: fn(&mut process::Command, &mut Streams) -> io::Result<process::Child>,
    ) -> io::Result<Running> {
        forbid_simulation("a child process")?;
        #[cfg(unix)]
        if self.killing.takes_group {
            self.std.process_group(0);
        }
        let child = spawn(&mut self.std, &mut self.streams)?;
        Ok(Running::new(child, self.killing))
    }
}

/// Puts a child under the loop, which `block_on(command.output())` did not have when it started.
async fn attach(started: io::Result<Running>) -> io::Result<Child> {
    let child = started.and_then(Child::new);
    if child.is_err() {
        yield_if_busy().await;
    }
    child
}

#[cfg(unix)]
impl Command {
    /// Whether killing the child also kills what it has started, such as a shell's pipeline.
    ///
    /// The child then leads a new process group, whatever [`process_group`](Self::process_group)
    /// says, as do all of this command's later children. [`Child::kill`] and [`kill_on_drop`](Self::kill_on_drop) end all of that group, even
    /// after the child has exited. The terminal's Ctrl-C does not reach the group, and reading the
    /// terminal stops it.
    ///
    /// ```
    /// use std::time::Duration;
    /// use microtick::{process::Command, time::timeout};
    ///
    /// let mut shell = Command::new("sh");
    /// shell.args(["-c", "sleep 41 | cat"]).kill_process_group(true).kill_on_drop(true);
    /// microtick::block_on(async {
    ///     assert!(timeout(Duration::from_millis(10), shell.output()).await.is_err());
    /// });
    /// ```
    pub fn kill_process_group(&mut self, kill_process_group: bool) -> &mut Self {
        self.killing.takes_group = kill_process_group;
        self
    }
}

/// As in [`std::os::unix::process::CommandExt`].
#[cfg(unix)]
impl Command {
    /// Sets the child's user id.
    pub fn uid(&mut self, id: u32) -> &mut Self {
        self.std.uid(id);
        self
    }

    /// Sets the child's group id.
    pub fn gid(&mut self, id: u32) -> &mut Self {
        self.std.gid(id);
        self
    }

    /// Sets the name that the child sees as its first argument.
    pub fn arg0(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.std.arg0(arg);
        self
    }

    /// Puts the child in a process group, or with 0 in a new one that it leads.
    pub fn process_group(&mut self, group: i32) -> &mut Self {
        self.std.process_group(group);
        self
    }

    /// Calls `f` in the child, between `fork` and `exec`.
    ///
    /// # Safety
    ///
    /// As [`CommandExt::pre_exec`]: `f` must do only what is safe in a signal handler.
    #[allow(unsafe_code)]
    pub unsafe fn pre_exec(
        &mut self,
        f: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    ) -> &mut Self {
        // SAFETY: the caller has promised just what std asks.
        unsafe { self.std.pre_exec(f) };
        self
    }
}

/// As in [`std::os::windows::process::CommandExt`].
#[cfg(windows)]
impl Command {
    /// Sets the flags for `CreateProcess`.
    pub fn creation_flags(&mut self, flags: u32) -> &mut Self {
        self.std.creation_flags(flags);
        self
    }

    /// Adds text to the command line, with no quoting.
    pub fn raw_arg(&mut self, text: impl AsRef<OsStr>) -> &mut Self {
        self.std.raw_arg(text);
        self
    }
}

impl From<process::Command> for Command {
    fn from(std: process::Command) -> Self {
        Self {
            std,
            killing: Killing::default(),
            streams: Streams::unknown(),
        }
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.std.fmt(f)
    }
}
