//! Running an example as a server.

use std::io::{BufRead, BufReader, Lines};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

pub(crate) use microtick_tests::example;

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
