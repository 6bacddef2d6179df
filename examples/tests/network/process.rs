//! Building and running an example.

use std::io::{BufRead, BufReader, Lines};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

/// A command that runs the example `name`, built first so that it is never stale.
pub(crate) fn example(name: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // From the root, and without this package's variables, which ring's build script watches, the
    // build is the one that `cargo test` has just done.
    cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    for (variable, _) in std::env::vars_os() {
        let text = variable.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&variable);
        }
    }
    cargo.args([
        "build",
        "--quiet",
        "--message-format=json",
        "--example",
        name,
    ]);
    let output = cargo.stderr(Stdio::inherit()).output().unwrap();
    let messages = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{messages}");
    let path = messages.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        message["executable"].as_str().map(str::to_owned)
    });
    Command::new(path.expect("cargo names the executable"))
}

/// An example that has said where it listens. Dropping it ends the process.
pub(crate) struct Server {
    pub(crate) child: Child,
    pub(crate) address: SocketAddr,
    output: Lines<BufReader<ChildStdout>>,
}

impl Server {
    pub(crate) fn start(name: &str, arguments: &[&str]) -> Self {
        let mut command = example(name);
        let mut child = command
            .args(arguments)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let line = output.next().expect("the server starts").unwrap();
        let address = line
            .split(' ')
            .nth(2)
            .unwrap()
            .trim_start_matches("http://");
        Self {
            child,
            address: address.parse().unwrap(),
            output,
        }
    }

    /// A connection whose reads and writes fail rather than hang.
    pub(crate) fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        let patience = Some(Duration::from_secs(60));
        stream.set_read_timeout(patience).unwrap();
        stream.set_write_timeout(patience).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    #[cfg_attr(not(unix), expect(dead_code))]
    pub(crate) fn next_line(&mut self) -> String {
        self.output.next().expect("another line").unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
