//! Runs a list of shell commands, several at a time, and keeps a log.
//!
//! ```text
//! printf 'make -C one\nmake -C two\n' | cargo run --example run_all -- --jobs 2 --timeout 60
//! ```
//!
//! The commands come from a file or standard input, one a line. Each line of their output is shown
//! and logged behind its command's number. A command that outlasts the timeout is killed, with all
//! that it started, and Ctrl-C kills them all and finishes the log. The status is 0 if all
//! succeeded, 1 if not, 2 for an error of the tool's own and 130 after Ctrl-C.

use std::cell::Cell;
use std::convert::Infallible;
use std::error::Error;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;
use std::{env, io, thread};

use futures_lite::io::{BufReader, BufWriter};
use futures_lite::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt, future,
};
use microtick::channel::{self, Receiver, Sender};
use microtick::fs::{self, File};
use microtick::process::{Child, Command, ExitStatus, Stdio};
use microtick::time::{Instant, sleep};
use microtick::{Promise, TaskGroup, signal, spawn};

const USAGE: &str = "usage: run_all [--jobs N] [--timeout SECONDS] [--log FILE] [COMMANDS_FILE]";
/// A longer line is split, so that a command which prints no line break cannot fill the memory.
const LINE_LIMIT: u64 = 8 << 10;
/// With this many lines waiting, commands are held up until the screen and the log catch up.
const BACKLOG: usize = 256;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// Settles on Ctrl-C.
type Interrupt = Promise<(), Infallible>;

struct Options {
    jobs: NonZeroUsize,
    timeout: Duration,
    log: String,
    commands: Option<String>,
}

impl Options {
    fn parse() -> Result<Self> {
        let mut options = Self {
            jobs: thread::available_parallelism()?,
            timeout: Duration::from_secs(600),
            log: "run_all.log".into(),
            commands: None,
        };
        let mut arguments = env::args().skip(1);
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or(USAGE);
            match &*argument {
                "--jobs" => {
                    options.jobs = value()?.parse().or(Err("--jobs needs a count above 0"))?
                }
                "--timeout" => {
                    let seconds = value()?.parse().ok();
                    let timeout = seconds.and_then(|s| Duration::try_from_secs_f64(s).ok());
                    options.timeout = timeout.ok_or("--timeout needs a number of seconds")?;
                }
                "--log" => options.log = value()?,
                _ if argument.starts_with('-') || options.commands.is_some() => Err(USAGE)?,
                _ => options.commands = Some(argument),
            }
        }
        Ok(options)
    }
}

#[microtick::main]
async fn main() -> ExitCode {
    run_all().await.unwrap_or_else(|error| {
        eprintln!("run_all: {error}");
        ExitCode::from(2)
    })
}

async fn run_all() -> Result<ExitCode> {
    let options = Options::parse()?;
    let commands = read_commands(options.commands.as_deref()).await?;
    let log_error = |error| format!("cannot write {}: {error}", options.log);
    let log = File::create(&options.log).await.map_err(log_error)?;

    let (ctrl_c, is_interrupted) = (signal::ctrl_c(), Rc::new(Cell::new(false)));
    let flag = is_interrupted.clone();
    let interrupt = Interrupt::spawn(async move {
        ctrl_c.await.expect("Ctrl-C can be listened for");
        flag.set(true);
        Ok(())
    });
    let (lines, backlog) = channel::bounded(BACKLOG);
    let writer = spawn(write_lines(backlog, log, interrupt.clone()));

    let (mut running, mut succeeded) = (TaskGroup::new(), 0);
    let mut waiting = (1..).zip(&commands);
    loop {
        while running.len() < options.jobs.get()
            && !is_interrupted.get()
            && !writer.is_finished()
            && let Some((number, command)) = waiting.next()
        {
            let job = Job {
                number,
                lines: lines.clone(),
            };
            running.spawn(job.run(command.clone(), options.timeout, interrupt.clone()));
        }
        match running.next().await {
            Some(has_succeeded) => succeeded += usize::from(has_succeeded?),
            None => break,
        }
    }

    let (total, skipped) = (commands.len(), waiting.count());
    let failed = total - succeeded - skipped;
    let summary = format!("{succeeded} succeeded, {failed} failed, {skipped} not started\n");
    _ = lines.send(summary.into_bytes()).await;
    drop(lines);
    writer.await?.map_err(log_error)?;
    Ok(ExitCode::from(match is_interrupted.get() {
        true => 130,
        false => u8::from(succeeded < total),
    }))
}

/// Leaves out blank lines and comments.
async fn read_commands(path: Option<&str>) -> Result<Vec<String>> {
    let mut text = String::new();
    let read = match path {
        Some(path) => fs::read_to_string(path).await.map(|all| text = all),
        None => microtick::io::stdin()
            .read_to_string(&mut text)
            .await
            .map(drop),
    };
    read.map_err(|error| format!("cannot read {}: {error}", path.unwrap_or("standard input")))?;
    let lines = text.lines().map(str::trim);
    let commands = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    Ok(commands.map(String::from).collect())
}

/// Copies lines to the log and the screen. The log goes on if the screen's reader has gone, or is
/// stuck after Ctrl-C.
async fn write_lines(
    mut backlog: Receiver<Vec<u8>>,
    log: File,
    interrupt: Interrupt,
) -> io::Result<()> {
    let (mut log, mut screen) = (
        BufWriter::with_capacity(64 << 10, log),
        microtick::io::stdout(),
    );
    while let Some(line) = backlog.recv().await {
        log.write_all(&line).await?;
        // A write that only waits for its next turn is not stuck.
        let give_up = async {
            _ = interrupt.clone().await;
            sleep(Duration::from_millis(100)).await;
            Err(io::ErrorKind::TimedOut.into())
        };
        if screen.write_all(&line).or(give_up).await.is_err() {
            break;
        }
        if backlog.is_empty() {
            log.flush().await?;
        }
    }
    while let Some(line) = backlog.recv().await {
        log.write_all(&line).await?;
    }
    log.flush().await?;
    _ = screen
        .flush()
        .or(async { interrupt.await.or(Ok(())) })
        .await;
    Ok(())
}

struct Job {
    number: usize,
    lines: Sender<Vec<u8>>,
}

impl Job {
    /// Says whether the command succeeded.
    async fn run(self, command: String, timeout: Duration, interrupt: Interrupt) -> bool {
        let start = Instant::now();
        let mut child = match shell(&command).spawn() {
            Ok(child) => child,
            Err(error) => {
                self.say(format!("could not start {command}: {error}").as_bytes())
                    .await;
                return false;
            }
        };
        let followed = async {
            self.say(format!("$ {command}").as_bytes()).await;
            self.follow(&mut child)
                .await
                .map_err(|error| error.to_string())
        };
        let timed_out = async {
            sleep(timeout).await;
            Err("timed out".into())
        };
        let interrupted = async {
            _ = interrupt.await;
            Err("interrupted".into())
        };
        let outcome = followed.or(timed_out).or(interrupted).await;
        let verdict = match &outcome {
            Ok(status) => status.to_string(),
            Err(reason) => match kill(&mut child).await {
                Ok(()) => format!("{reason}, and killed"),
                Err(error) => format!("{reason}, and could not be killed: {error}"),
            },
        };
        self.say(format!("{verdict} ({:.1?})", start.elapsed()).as_bytes())
            .await;
        outcome.is_ok_and(|status| status.success())
    }

    async fn follow(&self, child: &mut Child) -> io::Result<ExitStatus> {
        let stdout = self.relay(child.stdout.as_mut().expect("it is piped"));
        let stderr = self.relay(child.stderr.as_mut().expect("it is piped"));
        future::try_zip(stdout, stderr).await?;
        child.wait().await
    }

    /// It does not use `lines`, which holds a line of any length and skips one that is not UTF-8.
    async fn relay(&self, pipe: impl AsyncRead + Unpin) -> io::Result<()> {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while (&mut pipe)
            .take(LINE_LIMIT)
            .read_until(b'\n', &mut line)
            .await?
            > 0
        {
            self.say(line.strip_suffix(b"\n").unwrap_or(&line)).await;
            line.clear();
        }
        Ok(())
    }

    async fn say(&self, text: &[u8]) {
        let line = [format!("[{}] ", self.number).as_bytes(), text, b"\n"].concat();
        // It fails only if the log has, and `run_all` reports that.
        _ = self.lines.send(line).await;
    }
}

fn shell(script: &str) -> Command {
    let (program, flag) = if cfg!(windows) {
        ("cmd", "/C")
    } else {
        ("sh", "-c")
    };
    let mut command = Command::new(program);
    command.args([flag, script]).kill_on_drop(true);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    #[cfg(unix)]
    command.kill_process_group(true);
    command
}

async fn kill(child: &mut Child) -> io::Result<()> {
    child.kill()?;
    child.wait().await.map(drop)
}
