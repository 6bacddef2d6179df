//! Random programs give the same results on `process::Command` as on std's.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, Read, Seek, Write};
use std::pin::pin;
use std::process::{self, Output, Stdio};
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::{array, env};

use fastrand::Rng;
use futures::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use microtick::process::{Child, Command, Lines};

use crate::support::{run, scenario};

const PROGRAMS: u64 = 150;
const MOST_RUNS: usize = 4;
const LARGER_THAN_A_PIPE: usize = 100_000;
const PIPED_INPUT: &[u8] = b"piped\ninput\n";
/// Set in the process that runs the programs.
const INNER_VARIABLE: &str = "MICROTICK_TEST_COMMANDS";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Null,
    Inherit,
    Piped,
    File,
    #[cfg(unix)]
    Terminal,
}

/// A kind for each of standard input, output and error, or `None` to leave it as it is.
type Kinds = [Option<Kind>; 3];

#[derive(Clone, Copy, Debug)]
enum Call {
    Status,
    Output,
    Spawn(Follow),
}

/// How microtick's child is followed to its end.
#[derive(Clone, Copy, Debug)]
enum Follow {
    WaitWithOutput,
    CancelledReads,
    CancelledLines,
}

#[derive(Debug)]
struct Run {
    by_methods: Kinds,
    by_as_std_mut: Option<Kinds>,
    call: Call,
}

#[derive(Debug)]
struct Program {
    by_from: Option<Kinds>,
    /// How much the child adds to each of its outputs.
    floods: [usize; 2],
    code: u8,
    runs: Vec<Run>,
}

impl Program {
    fn random(rng: &mut Rng) -> Self {
        let kinds = |rng: &mut Rng| -> Kinds {
            let all = [
                Kind::Null,
                Kind::Inherit,
                Kind::Piped,
                Kind::File,
                #[cfg(unix)]
                Kind::Terminal,
            ];
            array::from_fn(|_| rng.choice(all).filter(|_| rng.u8(..3) == 0))
        };
        // Only Unix shows which streams std's command has set.
        let through_std = |rng: &mut Rng| (cfg!(unix) && rng.bool()).then(|| kinds(rng));
        let calls = [
            Call::Status,
            Call::Output,
            Call::Output,
            Call::Output,
            Call::Spawn(Follow::WaitWithOutput),
            Call::Spawn(Follow::CancelledReads),
            Call::Spawn(Follow::CancelledLines),
        ];
        Self {
            by_from: through_std(rng),
            floods: array::from_fn(|_| rng.choice([0, 10, LARGER_THAN_A_PIPE]).unwrap()),
            code: rng.u8(..3),
            runs: (0..rng.usize(1..=MOST_RUNS))
                .map(|_| Run {
                    by_methods: if rng.bool() { kinds(rng) } else { [None; 3] },
                    by_as_std_mut: through_std(rng),
                    call: rng.choice(calls).unwrap(),
                })
                .collect(),
        }
    }

    /// Neither output ends with a newline, so its lines can be joined again.
    fn arguments(&self) -> [String; 9] {
        [
            "print out\n".into(),
            format!("flood {}", self.floods[0]),
            "copy".into(),
            "print .".into(),
            "to stderr".into(),
            "print err\n\n".into(),
            format!("flood {}", self.floods[1]),
            "print .".into(),
            format!("exit {}", self.code),
        ]
    }
}

macro_rules! set_streams {
    ($command:expr, $streams:expr) => {{
        let (command, [stdin, stdout, stderr]) = ($command, $streams);
        stdin.map(|stream| _ = command.stdin(stream));
        stdout.map(|stream| _ = command.stdout(stream));
        stderr.map(|stream| _ = command.stderr(stream));
    }};
}

/// All that a program's children can read and write, and a record of what they did.
struct World {
    inputs: Vec<File>,
    outputs: Vec<File>,
    screens: Vec<JoinHandle<Vec<u8>>>,
    keyboards: Vec<File>,
    record: Vec<String>,
}

impl World {
    fn new() -> Self {
        let outputs = vec![duplicate(io::stdout()), duplicate(io::stderr())];
        outputs.iter().for_each(|file| _ = take_contents(file));
        Self {
            inputs: vec![duplicate(io::stdin())],
            outputs,
            screens: Vec::new(),
            keyboards: Vec::new(),
            record: Vec::new(),
        }
    }

    fn open(&mut self, kinds: Kinds) -> [Option<Stdio>; 3] {
        array::from_fn(|stream| Some(self.open_one(kinds[stream]?, stream == 0)))
    }

    fn open_one(&mut self, kind: Kind, is_input: bool) -> Stdio {
        match kind {
            Kind::Null => Stdio::null(),
            Kind::Inherit => Stdio::inherit(),
            Kind::Piped => Stdio::piped(),
            Kind::File if is_input => {
                let file = file_with(&format!("file {}\n", self.inputs.len()));
                self.inputs.push(file.try_clone().unwrap());
                file.into()
            }
            Kind::File => {
                let file = file_with("");
                self.outputs.push(file.try_clone().unwrap());
                file.into()
            }
            #[cfg(unix)]
            Kind::Terminal => {
                let (mut user, terminal) = open_terminal();
                if is_input {
                    // Each child reads up to one Ctrl-D.
                    (0..MOST_RUNS).for_each(|n| write!(user, "typed {n}\n\x04").unwrap());
                    self.keyboards.push(user);
                } else {
                    self.screens.push(thread::spawn(move || {
                        let mut shown = Vec::new();
                        // Linux ends it with an error.
                        _ = user.read_to_end(&mut shown);
                        shown
                    }));
                }
                terminal.into()
            }
        }
    }

    fn record_run(&mut self, output: Output) {
        let captured = [abridge(&output.stdout), abridge(&output.stderr)];
        let files: Vec<_> = self.outputs.iter().map(take_contents).collect();
        let line = format!(
            "{}, captured {captured:?}, in files {files:?}",
            output.status
        );
        self.record.push(line);
        for input in &mut self.inputs {
            input.rewind().unwrap();
        }
    }

    /// The command must have been dropped, since it holds the terminals open.
    fn into_record(mut self) -> Vec<String> {
        let shown = self
            .screens
            .into_iter()
            .map(|s| abridge(&s.join().unwrap()));
        self.record.extend(shown);
        drop(self.keyboards);
        self.record
    }
}

#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> File {
    stream.as_fd().try_clone_to_owned().unwrap().into()
}

#[cfg(windows)]
fn duplicate(stream: impl std::os::windows::io::AsHandle) -> File {
    stream.as_handle().try_clone_to_owned().unwrap().into()
}

#[cfg(unix)]
fn open_terminal() -> (File, File) {
    use rustix::fs::{Mode, OFlags, open};
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    let user = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&user).and(unlockpt(&user)).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = open(ptsname(&user, Vec::new()).unwrap(), flags, Mode::empty());
    (user.into(), terminal.unwrap().into())
}

fn file_with(text: &str) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_bytes()).and(file.rewind()).unwrap();
    file
}

fn take_contents(mut file: &File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and(file.read_to_end(&mut bytes)).unwrap();
    file.set_len(0).and(file.rewind()).unwrap();
    abridge(&bytes)
}

/// Shows each flood as its length.
fn abridge(mut bytes: &[u8]) -> String {
    let mut text = String::new();
    while let [first, ..] = *bytes {
        let zeros = bytes.iter().position(|&b| b != 0).unwrap_or(bytes.len());
        match zeros {
            0 => text.push(first.into()),
            _ => text += &format!("<{zeros}>"),
        }
        bytes = &bytes[zeros.max(1)..];
    }
    text
}

fn only(status: process::ExitStatus) -> Output {
    Output {
        status,
        stdout: Vec::new(),
        stderr: Vec::new(),
    }
}

fn on_std(program: &Program) -> io::Result<Vec<String>> {
    let (mut world, mut command) = (World::new(), scenario("tool"));
    command.args(program.arguments());
    let (mut by_from, mut now) = (program.by_from, [None; 3]);
    for run in &program.runs {
        let settings = [by_from.take(), Some(run.by_methods), run.by_as_std_mut];
        for kinds in settings.into_iter().flatten() {
            set_streams!(&mut command, world.open(kinds));
            now = array::from_fn(|stream| kinds[stream].or(now[stream]));
        }
        let overflows = |i: usize| now[i + 1] == Some(Kind::Piped) && program.floods[i] > 10;
        let output = match run.call {
            // std's `status` would never return.
            Call::Status if overflows(0) || overflows(1) => {
                only(command.spawn()?.wait_with_output()?.status)
            }
            Call::Status => only(command.status()?),
            Call::Output => command.output()?,
            Call::Spawn(_) => {
                let mut child = command.spawn()?;
                if let Some(stdin) = &mut child.stdin {
                    stdin.write_all(PIPED_INPUT)?;
                }
                child.wait_with_output()?
            }
        };
        world.record_run(output);
    }
    drop(command);
    Ok(world.into_record())
}

async fn on_microtick(program: &Program) -> io::Result<Vec<String>> {
    let mut world = World::new();
    let mut command = match program.by_from {
        Some(kinds) => {
            let mut std = process::Command::new(env!("CARGO_BIN_EXE_scenario"));
            set_streams!(&mut std, world.open(kinds));
            std.into()
        }
        None => Command::new(env!("CARGO_BIN_EXE_scenario")),
    };
    command.arg("tool").args(program.arguments());
    for run in &program.runs {
        set_streams!(&mut command, world.open(run.by_methods));
        if let Some(kinds) = run.by_as_std_mut {
            set_streams!(command.as_std_mut(), world.open(kinds));
        }
        let output = match run.call {
            Call::Status => only(command.status().await?),
            Call::Output => command.output().await?,
            Call::Spawn(how) => follow(command.spawn()?, how).await?,
        };
        world.record_run(output);
    }
    drop(command);
    Ok(world.into_record())
}

async fn follow(mut child: Child, how: Follow) -> io::Result<Output> {
    if let Some(stdin) = &mut child.stdin {
        stdin.write_all(PIPED_INPUT).await?;
        stdin.flush().await?;
    }
    if let Follow::WaitWithOutput = how {
        return child.wait_with_output().await;
    }
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let outputs = async {
        match how {
            Follow::CancelledLines => futures::try_join!(
                join_lines(stdout.map(|pipe| pipe.lines())),
                join_lines(stderr.map(|pipe| pipe.lines()))
            ),
            _ => futures::try_join!(read_all(stdout), read_all(stderr)),
        }
    };
    let status = cancel_at_each_point(async || child.wait().await);
    let (status, (stdout, stderr)) = futures::try_join!(status, outputs)?;
    Ok(Output {
        status,
        stdout,
        stderr,
    })
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let (mut all, mut buffer) = (Vec::new(), [0; 5000]);
    if let Some(mut pipe) = pipe {
        while let count @ 1.. = cancel_at_each_point(async || pipe.read(&mut buffer).await).await? {
            all.extend(&buffer[..count]);
        }
    }
    Ok(all)
}

async fn join_lines(lines: Option<Lines>) -> io::Result<Vec<u8>> {
    let mut all = Vec::new();
    if let Some(mut lines) = lines {
        while let Some(line) = cancel_at_each_point(async || lines.next_line().await).await? {
            all.push(line);
        }
    }
    Ok(all.join("\n").into())
}

/// Drops `operation` before its first poll, after that poll, after the wake that follows, and so
/// on, starting it again each time, until it ends.
async fn cancel_at_each_point<T>(mut operation: impl AsyncFnMut() -> T) -> T {
    let mut point = 0;
    loop {
        let (mut future, mut left) = (pin!(operation()), point);
        let attempt = poll_fn(|cx| {
            if left == 0 {
                return Poll::Ready(None);
            }
            let poll = future.as_mut().poll(cx).map(Some);
            if poll.is_pending() && left == 1 {
                return Poll::Ready(None);
            }
            left -= left.min(2);
            poll
        });
        if let Some(output) = attempt.await {
            return output;
        }
        point += 1;
    }
}

/// It runs in a process whose own streams are files, to see what children do with inherited ones.
#[test]
fn random_programs_give_the_same_results_as_on_std() {
    if env::var_os(INNER_VARIABLE).is_some() {
        return run(async || {
            for seed in 0..PROGRAMS {
                let program = Program::random(&mut Rng::with_seed(seed));
                let expected = on_std(&program).unwrap();
                let found = on_microtick(&program).await.unwrap();
                assert_eq!(found, expected, "seed {seed}: {program:?}");
            }
        });
    }
    let (stdout, stderr) = (file_with(""), file_with(""));
    let status = process::Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        // With more, the harness would print among the children's output if the test is slow.
        .arg("--test-threads=1")
        .env(INNER_VARIABLE, "1")
        .stdin(file_with("inherited\n"))
        .stdout(stdout.try_clone().unwrap())
        .stderr(stderr.try_clone().unwrap())
        .status()
        .unwrap();
    let (stdout, stderr) = (take_contents(&stdout), take_contents(&stderr));
    assert!(
        status.success() && stdout.contains("1 passed"),
        "{stdout}\n{stderr}"
    );
}
