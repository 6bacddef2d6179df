//! `Explorer::isolate` and `Explorer::tokio`: programs that know nothing of microtick, in a simulation.

#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64",
    not(loom)
))]

mod completeness;
mod differential;
mod escapes;
mod jobs;
mod repeating;
mod runtimes;
mod searching;

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use microtick::{Explorer, sim};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

sim::intercept_libc!();

fn with_tokio() -> Explorer {
    Explorer::new().tokio()
}

/// Makes the plain run, with tokio.
#[track_caller]
fn plain(test: impl AsyncFn()) {
    with_tokio().exhaustive(0).run(|| test());
}

/// The story of the failure that `explorer` must find.
#[track_caller]
fn story(explorer: Explorer, test: impl AsyncFn()) -> String {
    explorer.check(|| test()).unwrap_err().to_string()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Lines that runs leave for their test, with which they share no memory.
struct Notes(PathBuf);

impl Notes {
    /// The copy of the test that makes the search makes this again, and must come to the same file.
    fn new() -> Self {
        let test = thread::current().name().unwrap().replace("::", "-");
        let file = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(test);
        fs::write(&file, "").unwrap();
        Self(file)
    }

    fn add(&self, line: &str) {
        let mut file = fs::File::options().append(true).open(&self.0).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn lines(&self) -> Vec<String> {
        fs::read_to_string(&self.0)
            .unwrap()
            .lines()
            .map(String::from)
            .collect()
    }
}

/// A command that runs the ignored test `name` in a new process.
fn fixture(name: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([name, "--exact", "--ignored"]);
    command
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// A machine that sends back what it gets on port 7.
fn echo(name: &str) -> sim::Machine {
    sim::machine(name, || async {
        let listener = TcpListener::bind("[::]:7").await.unwrap();
        loop {
            let (mut stream, _) = listener.accept().await.unwrap();
            tokio::spawn(async move {
                let (mut reader, mut writer) = stream.split();
                _ = tokio::io::copy(&mut reader, &mut writer).await;
            });
        }
    })
}

async fn exchange(stream: &mut TcpStream, request: &[u8]) -> std::io::Result<Vec<u8>> {
    stream.write_all(request).await?;
    let mut reply = vec![0; request.len()];
    stream.read_exact(&mut reply).await?;
    Ok(reply)
}
