//! Each way for a connection to end, on Linux's loopback and then in a search.
//!
//! One end, the leaver, ends the connection. The other, the observer, then makes some calls.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

use futures::future::join_all;
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use microtick::EventLoop;
use microtick::net::{TcpSocket, TcpStream, UnixStream};
use microtick::sim::{self, Machine};
use microtick::time::{sleep, timeout};
use microtick_tests::{in_child_process, ms};

use crate::support::{outcomes, simulator};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Close,
    Kill,
    ZeroLinger,
    Shut(Shutdown),
}

#[derive(Clone, Copy, Debug)]
enum Call {
    /// Reads until the end of the stream, or an error.
    Read,
    Write,
    HalfClose,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    /// What the leaver does...
    ending: &'static [Step],
    /// ...after it has written this many bytes.
    written: usize,
    /// The observer has written what the leaver never reads.
    has_unread: bool,
    is_observer_half_closed: bool,
    /// The leaver does not wait for what it has written to arrive.
    is_in_flight: bool,
    calls: &'static [Call],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Share {
    Nothing,
    Part,
    All,
}

/// For each call, how much of what was written it read, and the error that it ended with.
type Outcome = Vec<(Share, Option<ErrorKind>)>;

use Call::{HalfClose, Read, Write};
use Step::{Close, Kill, Shut, ZeroLinger};

const ENDINGS_OF_ALL: [&[Step]; 4] = [
    &[Close],
    &[Shut(Shutdown::Write)],
    &[Shut(Shutdown::Both)],
    &[Shut(Shutdown::Write), Close],
];
const ENDINGS_OF_TCP: [&[Step]; 5] = [
    &[Kill],
    &[Shut(Shutdown::Write), Kill],
    &[ZeroLinger, Close],
    &[ZeroLinger, Kill],
    &[ZeroLinger, Shut(Shutdown::Write), Close],
];
const CALLS: [&[Call]; 3] = [
    &[Read, Read, Write, Write, Read],
    &[Write, Write, Write, Read, Read],
    &[HalfClose, Read, Write, HalfClose],
];

trait Stream: AsyncRead + AsyncWrite + Unpin + Sized {
    /// As much as can be written with nobody reading.
    const LONG: usize;

    /// The leaver, which in a simulation is on `machine`, and the observer.
    async fn pair(machine: Option<&Machine>) -> (Self, Self);
    fn shut(&self, how: Shutdown) -> io::Result<()>;
    fn zero_linger(&self);
    fn into_descriptor(self) -> OwnedFd;
}

impl Stream for TcpStream {
    /// Most of it stays in the leaver's buffer.
    const LONG: usize = 200_000;

    async fn pair(machine: Option<&Machine>) -> (Self, Self) {
        let listen = |ip| async move {
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_send_buffer_size(200_000).unwrap();
            socket.bind((ip, 0).into()).unwrap();
            socket.listen(1).unwrap()
        };
        let listener = match machine {
            Some(machine) => machine.spawn(listen(machine.ip())).await.unwrap(),
            None => listen([127, 0, 0, 1].into()).await,
        };
        let observer = TcpSocket::new_v4().unwrap();
        observer.set_recv_buffer_size(32_000).unwrap();
        let observer = observer.connect(listener.local_addr().unwrap()).await;
        (listener.accept().await.unwrap().0, observer.unwrap())
    }

    fn shut(&self, how: Shutdown) -> io::Result<()> {
        self.shutdown(how)
    }

    fn zero_linger(&self) {
        self.set_zero_linger().unwrap();
    }

    fn into_descriptor(self) -> OwnedFd {
        self.into_std().unwrap().into()
    }
}

impl Stream for UnixStream {
    const LONG: usize = 100_000;

    async fn pair(_: Option<&Machine>) -> (Self, Self) {
        Self::pair().unwrap()
    }

    fn shut(&self, how: Shutdown) -> io::Result<()> {
        self.shutdown(how)
    }

    fn zero_linger(&self) {
        unreachable!("only TCP lingers");
    }

    fn into_descriptor(self) -> OwnedFd {
        unreachable!("a crash takes both ends of a Unix connection");
    }
}

/// Loopback delivers within the call that sends, so on Linux this is only a margin.
async fn settle() {
    sleep(ms(10)).await;
}

/// Gives the socket to a process, and kills that.
fn kill_holder(socket: OwnedFd) {
    let mut command = Command::new("sleep");
    command.arg("60").stdin(socket).stdout(Stdio::null());
    let mut child = command.spawn().unwrap();
    drop(command);
    child.kill().unwrap();
    child.wait().unwrap();
}

async fn play<S: Stream>(case: Case, machine: Option<Machine>) -> Outcome {
    let (mut leaver, mut observer) = S::pair(machine.as_ref()).await;
    if case.has_unread {
        observer.write_all(b"unread").await.unwrap();
    }
    if case.is_observer_half_closed {
        observer.shut(Shutdown::Write).unwrap();
    }
    settle().await;
    leaver.write_all(&vec![7; case.written]).await.unwrap();
    let mut leaver = Some(leaver);
    for step in case.ending {
        if !case.is_in_flight {
            settle().await;
        }
        match (step, &machine) {
            (Close, _) => leaver = None,
            (Kill, Some(machine)) => machine.crash(),
            (Kill, None) => kill_holder(leaver.take().unwrap().into_descriptor()),
            (ZeroLinger, _) => leaver.as_ref().unwrap().zero_linger(),
            (Shut(how), _) => leaver.as_ref().unwrap().shut(*how).unwrap(),
        }
    }

    let mut outcome = Vec::new();
    for call in case.calls {
        settle().await;
        let mut read = 0;
        let result = match call {
            Read => read_all(&mut observer, &mut read).await,
            Write => observer.write_all(b"?").await,
            HalfClose => observer.shut(Shutdown::Write),
        };
        let share = match read {
            0 => Share::Nothing,
            _ if read < case.written => Share::Part,
            _ => Share::All,
        };
        assert!(read <= case.written);
        outcome.push((share, result.err().map(|error| error.kind())));
    }
    outcome
}

async fn read_all(stream: &mut impl Stream, count: &mut usize) -> io::Result<()> {
    let mut buf = vec![0; 1 << 16];
    loop {
        let read = timeout(ms(20_000), stream.read(&mut buf)).await;
        match read.expect("each ending ends the observer's reads")? {
            0 => return Ok(()),
            length => *count += length,
        }
    }
}

fn cases<S: Stream>(endings: &[&'static [Step]]) -> Vec<Case> {
    let mut cases = Vec::new();
    for &ending in endings {
        for written in [0, 5, S::LONG] {
            for (flags, calls) in (0..8).flat_map(|flags| CALLS.map(|calls| (flags, calls))) {
                cases.push(Case {
                    ending,
                    written,
                    has_unread: flags & 1 != 0,
                    is_observer_half_closed: flags & 2 != 0,
                    is_in_flight: flags & 4 != 0,
                    calls,
                });
            }
        }
    }
    cases
}

/// With nothing in flight, the plain run must give what Linux does. Otherwise some run must.
///
/// Call it in a process of its own. A child that another test starts holds every socket for a
/// moment, which would put off a close.
fn compare<S: Stream>(endings: &[&'static [Step]]) {
    let cases = cases::<S>(endings);
    let on_linux = EventLoop::new().unwrap().block_on(async {
        let mut all = Vec::new();
        for batch in cases.chunks(72) {
            all.extend(join_all(batch.iter().map(|&case| play::<S>(case, None))).await);
        }
        all
    });
    let mut differences = Vec::new();
    for (&case, linux) in cases.iter().zip(&on_linux) {
        let search = simulator().max_delay(ms(0)).short_io(false);
        let found = outcomes(search.exhaustive(case.is_in_flight.into()), async || {
            play::<S>(case, Some(sim::machine("leaver", || async {}))).await
        });
        if !found.contains(linux) {
            differences.push(format!("{case:?}\n  Linux: {linux:?}\n  found: {found:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    for error in [ErrorKind::ConnectionReset, ErrorKind::BrokenPipe] {
        assert!(on_linux.iter().flatten().any(|call| call.1 == Some(error)));
    }
}

#[test]
fn a_search_finds_what_linux_gives_at_each_end_of_a_tcp_connection() {
    in_child_process(|| compare::<TcpStream>(&[&ENDINGS_OF_ALL[..], &ENDINGS_OF_TCP].concat()));
}

#[test]
fn a_search_finds_what_linux_gives_at_each_end_of_a_unix_connection() {
    in_child_process(|| compare::<UnixStream>(&ENDINGS_OF_ALL));
}
