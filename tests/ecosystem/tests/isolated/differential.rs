//! Each call on each of tokio's sockets, in each state, gives in a simulation what it gives on Linux.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::path::Path;

use futures::{StreamExt, stream};
use microtick_tests::ms;
use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::{TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use crate::plain;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Tcp(&'static str),
    Udp(&'static str),
    UnixStream,
    UnixDatagram,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Empty,
    HasData,
    Full,
    ShutDown(Shutdown),
    FullAndShutDown,
    PeerShutDown(Shutdown),
    HasDataAndEnd,
    PeerClosed,
    /// The peer has closed with data unread, or for datagrams, before one was sent to it.
    Reset,
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Read(usize),
    /// Twice, which shows whether an edge was left for the second.
    ReadTwice(usize),
    Peek(usize),
    ReadVectored(&'static [usize]),
    Write(usize),
    WriteVectored(&'static [usize]),
    Readable,
    Writable,
    TakeError,
    PeerAddress,
}

use {Call::*, State::*};

const STATES: [State; 12] = [
    Empty,
    HasData,
    Full,
    ShutDown(Shutdown::Read),
    ShutDown(Shutdown::Write),
    ShutDown(Shutdown::Both),
    FullAndShutDown,
    PeerShutDown(Shutdown::Read),
    PeerShutDown(Shutdown::Write),
    HasDataAndEnd,
    PeerClosed,
    Reset,
];
const CALLS: [Call; 17] = [
    Read(8),
    Read(2),
    Read(0),
    ReadTwice(2),
    ReadTwice(8),
    Peek(8),
    ReadVectored(&[2, 0, 8]),
    ReadVectored(&[]),
    Write(3),
    Write(0),
    WriteVectored(&[2, 0, 3]),
    WriteVectored(&[]),
    WriteVectored(&[1; 2000]),
    Readable,
    Writable,
    TakeError,
    PeerAddress,
];

/// What a call returned and its buffers then hold, or its error. `WouldBlock` stands for waiting.
type Outcome = Result<String, ErrorKind>;

/// Longer than a packet takes, on either network.
async fn settle() {
    sleep(ms(5)).await;
}

/// The peer's calls, and those that set a state up, go round tokio, so that it learns only by events.
async fn enter<S: AsFd>(ours: &S, peer: S, state: State, is_stream: bool) -> Option<S> {
    let (own, theirs) = (SockRef::from(ours), SockRef::from(&peer));
    if let HasData | HasDataAndEnd = state {
        theirs.send(b"data").unwrap();
    }
    if let Full | FullAndShutDown = state {
        while own.send(&[0; 4096]).is_ok() {
            while own.send(&[0; 4096]).is_ok() {}
            settle().await;
        }
        while own.send(&[0]).is_ok() {}
        // So that it stays full when late acknowledgements free some of it.
        own.set_send_buffer_size(1).unwrap();
    }
    _ = match state {
        ShutDown(how) => own.shutdown(how),
        FullAndShutDown => own.shutdown(Shutdown::Write),
        PeerShutDown(how) => theirs.shutdown(how),
        HasDataAndEnd => theirs.shutdown(Shutdown::Write),
        Reset if is_stream => own.send(b"unread").map(drop),
        _ => Ok(()),
    };
    settle().await;
    if !matches!(state, PeerClosed | Reset) {
        return Some(peer);
    }
    // On Linux, a process that another test is starting may hold a duplicate for a moment.
    drop(peer);
    sleep(ms(100)).await;
    if state == Reset && !is_stream {
        _ = own.send(b"refused");
    }
    settle().await;
    None
}

/// `$read` and `$write` are the type's own methods. The rest go through `async_io`, as tokio's do.
macro_rules! outcome {
    ($pair:expr, $state:expr, $call:expr, $is_stream:expr, $read:ident, $write:ident) => {{
        #[allow(unused_mut)]
        let (mut ours, peer) = $pair;
        if $is_stream {
            SockRef::from(&ours).set_send_buffer_size(20_000).unwrap();
        }
        let _peer = enter(&ours, peer, $state, $is_stream).await;
        let lengths = match &$call {
            Read(n) | ReadTwice(n) | Peek(n) | Write(n) => std::slice::from_ref(n),
            ReadVectored(lengths) | WriteVectored(lengths) => lengths,
            _ => &[],
        };
        let mut bufs = Vec::from_iter(lengths.iter().map(|&length| vec![b'.'; length]));
        let call = async {
            let (reads, writes) = (Interest::READABLE, Interest::WRITABLE);
            io::Result::Ok(match $call {
                Read(_) => ours.$read(&mut bufs[0]).await?,
                ReadTwice(_) => ours.$read(&mut bufs[0]).await? + ours.$read(&mut bufs[0]).await?,
                Write(_) => ours.$write(&bufs[0]).await?,
                Peek(_) => {
                    ours.async_io(reads, || {
                        SockRef::from(&ours).peek(&mut [std::mem::MaybeUninit::new(0); 8])
                    })
                    .await?
                }
                ReadVectored(_) => {
                    let mut slices = Vec::from_iter(bufs.iter_mut().map(|it| IoSliceMut::new(it)));
                    ours.async_io(reads, || {
                        io::Read::read_vectored(&mut &*SockRef::from(&ours), &mut slices)
                    })
                    .await?
                }
                WriteVectored(_) => {
                    let slices = Vec::from_iter(bufs.iter().take(1024).map(|it| IoSlice::new(it)));
                    ours.async_io(writes, || SockRef::from(&ours).send_vectored(&slices))
                        .await?
                }
                Readable => ours.ready(reads).await?.is_read_closed().into(),
                Writable => ours.ready(writes).await?.is_write_closed().into(),
                TakeError => return ours.take_error()?.map_or(Ok(0), Err),
                PeerAddress => ours.peer_addr().map(|_| 0)?,
            })
        };
        let count = timeout(ms(50), call)
            .await
            .unwrap_or(Err(ErrorKind::WouldBlock.into()));
        count
            .map(|it| format!("{it} {:.16}", bufs.concat().escape_ascii().to_string()))
            .map_err(|it| it.kind())
    }};
}

async fn tcp_pair(ip: &str) -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind((ip, 0)).await.unwrap();
    SockRef::from(&listener).set_recv_buffer_size(4096).unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await;
    (client.unwrap(), listener.accept().await.unwrap().0)
}

async fn udp_pair(ip: &str) -> (UdpSocket, UdpSocket) {
    let (one, other) = (
        UdpSocket::bind((ip, 0)).await.unwrap(),
        UdpSocket::bind((ip, 0)).await.unwrap(),
    );
    one.connect(other.local_addr().unwrap()).await.unwrap();
    other.connect(one.local_addr().unwrap()).await.unwrap();
    (one, other)
}

async fn outcome(kind: Kind, state: State, call: Call) -> Outcome {
    match kind {
        Kind::Tcp(ip) => outcome!(tcp_pair(ip).await, state, call, true, read, write),
        Kind::UnixStream => outcome!(UnixStream::pair().unwrap(), state, call, true, read, write),
        Kind::Udp(ip) => outcome!(udp_pair(ip).await, state, call, false, recv, send),
        Kind::UnixDatagram => outcome!(
            UnixDatagram::pair().unwrap(),
            state,
            call,
            false,
            recv,
            send
        ),
    }
}

fn on_linux<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.unwrap().block_on(test)
}

fn compare(kind: Kind) {
    let is_possible = |state: &State| match kind {
        // UDP drops what it has no room for, and tokio cannot shut it down.
        Kind::Udp(_) => matches!(state, Empty | HasData | PeerClosed | Reset),
        // On Linux, tokio's `recv` then spins for ever.
        Kind::UnixDatagram => !matches!(state, ShutDown(Shutdown::Read | Shutdown::Both)),
        _ => true,
    };
    let states = STATES.into_iter().filter(is_possible);
    let cases = Vec::from_iter(states.flat_map(|state| CALLS.map(|call| (state, call))));
    // Each case waits for tens of milliseconds, and has three descriptors.
    let outcomes = async || {
        let all = stream::iter(&cases).map(|&(state, call)| outcome(kind, state, call));
        all.buffered(50).collect::<Vec<_>>().await
    };
    let expected = on_linux(outcomes());
    assert!(expected.contains(&Err(ErrorKind::WouldBlock)));
    plain(async || {
        let all = cases.iter().zip(&expected).zip(outcomes().await);
        let differences = all.filter(|((_, expected), found)| *expected != found);
        let lines = Vec::from_iter(differences.map(|((case, expected), found)| {
            format!("{case:?}: Linux {expected:?}, simulated {found:?}")
        }));
        assert!(lines.is_empty(), "{}", lines.join("; "));
    });
}

#[test]
fn tcp_over_ipv4() {
    compare(Kind::Tcp("127.0.0.1"));
}

#[test]
fn udp_over_ipv4() {
    compare(Kind::Udp("127.0.0.1"));
}

#[test]
fn tcp_and_udp_over_ipv6() {
    if std::net::UdpSocket::bind("[::1]:0").is_err() {
        return eprintln!("skipped: this system has no IPv6 loopback to compare with");
    }
    compare(Kind::Tcp("::1"));
    compare(Kind::Udp("::1"));
}

#[test]
fn unix_streams() {
    compare(Kind::UnixStream);
}

#[test]
fn unix_datagrams() {
    compare(Kind::UnixDatagram);
}

#[test]
fn listeners_and_addresses() {
    async fn outcomes(directory: &Path) -> Vec<Option<(ErrorKind, Option<i32>)>> {
        let (listener, path) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            directory.join("socket"),
        );
        let (unix, closed) = (
            UnixListener::bind(&path).unwrap(),
            tokio::net::TcpSocket::new_v4().unwrap(),
        );
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (address, udp) = (
            listener.local_addr().unwrap(),
            UdpSocket::bind("127.0.0.1:0").await.unwrap(),
        );
        let all = [
            timeout(ms(9), listener.accept())
                .await
                .map_err(io::Error::from)
                .err(),
            TcpListener::bind(address).await.err(),
            TcpListener::bind("192.0.2.1:0").await.err(),
            TcpStream::connect(closed.local_addr().unwrap()).await.err(),
            TcpStream::connect(address).await.err(),
            listener.accept().await.err(),
            udp.send(b"to nobody").await.err(),
            udp.send_to(&[0; 70_000], address).await.err(),
            udp.peer_addr().err(),
            UnixListener::bind(&path).err(),
            UnixStream::connect(directory.join("other")).await.err(),
            UnixStream::connect(&path).await.err(),
            unix.accept().await.err(),
        ];
        all.map(|error| error.map(|it| (it.kind(), it.raw_os_error())))
            .into()
    }
    let expected = on_linux(outcomes(tempfile::tempdir().unwrap().path()));
    plain(async || assert_eq!(outcomes(&microtick::sim::disk()).await, expected));
}
