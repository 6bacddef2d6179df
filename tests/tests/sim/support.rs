use std::cell::RefCell;
use std::collections::BTreeSet;
use std::env;
use std::io::ErrorKind;
use std::process::Command;

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpStream, UdpSocket};
use microtick::sim::{self, Machine};
use microtick::time::timeout;
use microtick::{Explorer, spawn};
use microtick_tests::ms;

pub(crate) fn simulator() -> Explorer {
    Explorer::new().simulate()
}

/// Makes the plain run.
#[track_caller]
pub(crate) fn plain(test: impl AsyncFn()) {
    simulator().exhaustive(0).run(|| test());
}

/// Every value that `test` gives in a complete search, in order.
#[track_caller]
pub(crate) fn outcomes<T: Ord>(explorer: Explorer, test: impl AsyncFn() -> T) -> Vec<T> {
    let seen = RefCell::new(BTreeSet::new());
    let report = explorer.check(|| async {
        let outcome = test().await;
        seen.borrow_mut().insert(outcome);
    });
    assert!(report.unwrap().is_complete());
    seen.take().into_iter().collect()
}

/// The story of the failure that `explorer` must find.
#[track_caller]
pub(crate) fn story(explorer: Explorer, test: impl AsyncFn()) -> String {
    let story = explorer.check(|| test()).unwrap_err().to_string();
    assert!(story.lines().count() < 40, "{story}");
    story
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// A machine that sends back what it gets on port 7.
pub(crate) fn echo(name: &str) -> Machine {
    sim::machine(name, || async {
        let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            spawn(async move { _ = futures::io::copy(&stream, &mut &stream).await });
        }
    })
}

pub(crate) async fn exchange(mut stream: &TcpStream, request: &[u8]) -> std::io::Result<Vec<u8>> {
    stream.write_all(request).await?;
    let mut reply = vec![0; request.len()];
    stream.read_exact(&mut reply).await?;
    Ok(reply)
}

/// A connection from the test to port 7 of a machine that runs nothing.
pub(crate) struct Link {
    pub(crate) test: Machine,
    pub(crate) store: Machine,
    pub(crate) client: TcpStream,
    pub(crate) server: TcpStream,
}

impl Link {
    pub(crate) async fn new() -> Self {
        let store = sim::machine("store", || async {});
        let listener = store.spawn(TcpListener::bind("0.0.0.0:7")).await.unwrap();
        Self {
            test: Machine::current(),
            store,
            client: TcpStream::connect("store:7").await.unwrap(),
            server: listener.unwrap().accept().await.unwrap().0,
        }
    }
}

/// What comes before the end of the stream, or before an error.
pub(crate) async fn read_to_end(mut stream: &TcpStream) -> (Vec<u8>, Option<ErrorKind>) {
    let mut bytes = Vec::new();
    let error = stream.read_to_end(&mut bytes).await.err();
    (bytes, error.map(|it| it.kind()))
}

pub(crate) async fn udp(port: u16) -> UdpSocket {
    UdpSocket::bind(("0.0.0.0", port)).await.unwrap()
}

/// Gives up on a request after a second, and takes its late reply for that of the next.
pub(crate) async fn stale_reply() {
    echo("store");
    let stream = TcpStream::connect("store:7").await.unwrap();
    for request in [b"one", b"two", b"six"] {
        let (mut stream, mut reply) = (&stream, [0; 3]);
        stream.write_all(request).await.unwrap();
        if timeout(ms(1000), stream.peek(&mut [0])).await.is_ok() {
            stream.read_exact(&mut reply).await.unwrap();
            assert!(reply == *request, "a stale reply");
        }
    }
}

/// Runs the test `name` in a new process with these variables, and returns all that it printed.
pub(crate) fn output_with(name: &str, variables: &[(&str, &str)]) -> String {
    let output = Command::new(env::current_exe().unwrap())
        .args([name, "--exact", "--nocapture", "--include-ignored"])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}
