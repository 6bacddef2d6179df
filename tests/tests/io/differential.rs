//! Rule 8: each call, on each type of socket in each state, gives what std's blocking call gives,
//! or sleeps where that blocks. So does each call on a simulated socket.
//!
//! States are set up through microtick's own types, but for the few that only the system can make.
//! Those cannot be simulated.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::{fmt, net, os::unix::net as unix};

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use microtick::inspect::counters;
use microtick::net::{TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixListener, UnixStream};
use microtick::time::{sleep, timeout};
use microtick_tests::{ms, watchdog};
use rustix::event::{PollFd, PollFlags};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{RecvFlags, SendFlags};

use crate::support::{ANY_PORT, connected, is_simulated, on_real_network, on_simulated_network};
use crate::unix::abstract_name;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Empty,
    HasData,
    Full,
    /// Filled, and then drained too little for the poller to call it writable.
    NearlyFull,
    ShutDown(Shutdown),
    FullAndShutDown,
    PeerShutDown(Shutdown),
    HasDataAndEnd,
    PeerClosed,
    Reset,
    PendingError,
    QueuedError,
    Urgent,
    UrgentAmidData,
}

/// Each has the lengths of its buffers.
#[derive(Clone, Copy, Debug)]
enum Call {
    Read(usize),
    Peek(usize),
    ReadVectored(&'static [usize]),
    ReadFrom(usize),
    Write(usize),
    WriteVectored(&'static [usize]),
    WriteTo(usize),
    Accept,
}

use {Call::*, State::*};

const STATES_OF_ALL: [State; 5] = [
    Empty,
    HasData,
    ShutDown(Shutdown::Read),
    ShutDown(Shutdown::Write),
    ShutDown(Shutdown::Both),
];
const STATES_OF_CONNECTIONS: [State; 6] = [
    Full,
    FullAndShutDown,
    PeerShutDown(Shutdown::Read),
    PeerShutDown(Shutdown::Write),
    HasDataAndEnd,
    PeerClosed,
];
const CALLS_OF_ALL: [Call; 7] = [
    Read(8),
    Read(2),
    Read(0),
    Peek(8),
    Peek(0),
    Write(3),
    Write(0),
];
const CALLS_OF_STREAMS: [Call; 8] = [
    ReadVectored(&[2, 0, 8]),
    ReadVectored(&[0]),
    ReadVectored(&[]),
    ReadVectored(&[1; 2000]),
    WriteVectored(&[2, 0, 3]),
    WriteVectored(&[0]),
    WriteVectored(&[]),
    WriteVectored(&[1; 2000]),
];
const CALLS_OF_DATAGRAMS: [Call; 4] = [ReadFrom(8), ReadFrom(0), WriteTo(3), WriteTo(0)];

/// The count that a call returned and what its buffers then hold, or its error. `WouldBlock` stands
/// for blocking.
type Outcome = Result<(usize, Vec<u8>), ErrorKind>;

trait Subject: AsFd + Sized + fmt::Debug {
    type Peer;
    /// Whether microtick has a method to shut it down, or else only the system has.
    const HAS_SHUTDOWN: bool = true;

    async fn pair() -> (Self, Self::Peer);
    /// It returns the peer unless that is to be closed.
    async fn enter(&self, peer: Self::Peer, state: State) -> Option<Self::Peer>;
    async fn call(&self, call: Call, bufs: &mut [Vec<u8>]) -> io::Result<usize>;
    fn call_std(self, call: Call, bufs: &mut [Vec<u8>]) -> io::Result<usize>;
}

async fn outcome(
    call: Call,
    make: impl AsyncFnOnce(&mut [Vec<u8>]) -> io::Result<usize>,
) -> Outcome {
    let lengths = match &call {
        Read(n) | Peek(n) | ReadFrom(n) | Write(n) | WriteTo(n) => std::slice::from_ref(n),
        ReadVectored(lengths) | WriteVectored(lengths) => lengths,
        Accept => &[],
    };
    let mut bufs = Vec::from_iter(lengths.iter().map(|&length| vec![b'.'; length]));
    let count = make(&mut bufs).await.map_err(|error| error.kind())?;
    Ok((count, bufs.concat()))
}

async fn of_std<S: Subject>(state: State, call: Call) -> Outcome {
    let (socket, peer) = S::pair().await;
    let _peer = socket.enter(peer, state).await;
    rustix::io::ioctl_fionbio(&socket, false).unwrap();
    for direction in [Timeout::Recv, Timeout::Send] {
        sockopt::set_socket_timeout(&socket, direction, Some(ms(1))).unwrap();
    }
    let mut asked = [PollFd::new(&socket, PollFlags::IN | PollFlags::PRI)];
    let is_quiet = rustix::event::poll(&mut asked, Some(&Default::default())) == Ok(0);
    match outcome(call, async |bufs| socket.call_std(call, bufs)).await {
        // With no room to read into, TCP blocks as usual, but calls the timeout a success.
        Ok((0, _)) if is_quiet && matches!(call, Read(0) | Peek(0)) => Err(ErrorKind::WouldBlock),
        outcome => outcome,
    }
}

/// Also returns how many turns it took. `before` is given up on while the socket is still empty.
async fn of_ours<S: Subject>(
    state: State,
    call: Call,
    before: Option<Call>,
    limit: u64,
) -> (Outcome, u64) {
    let (socket, peer) = S::pair().await;
    if let Some(before) = before {
        assert!(socket.call(before, &mut [vec![0]]).now_or_never().is_none());
    }
    let _peer = socket.enter(peer, state).await;
    let start = counters().turns;
    let outcome = timeout(
        ms(limit),
        outcome(call, async |bufs| socket.call(call, bufs).await),
    );
    let outcome = outcome.await.unwrap_or(Err(ErrorKind::WouldBlock));
    (outcome, counters().turns - start)
}

fn compare<S: Subject>(states: &[&[State]], calls: &[&[Call]]) {
    let (states, calls) = (states.concat(), calls.concat());
    watchdog(move || {
        let mut cases = Vec::new();
        on_real_network(async {
            for (&state, &call) in states
                .iter()
                .flat_map(|s| calls.iter().map(move |c| (s, c)))
            {
                cases.push((state, call, of_std::<S>(state, call).await));
            }
            check::<S>(&cases).await;
        });
        cases.retain(|(state, ..)| match state {
            Urgent | UrgentAmidData | QueuedError => false,
            ShutDown(_) => S::HAS_SHUTDOWN,
            _ => true,
        });
        on_simulated_network(async || check::<S>(&cases).await);
    });
}

/// Each case has what std gave on the real network.
async fn check<S: Subject>(cases: &[(State, Call, Outcome)]) {
    let (mut differences, mut blocked) = (Vec::new(), 0);
    for (state, call, expected) in cases.iter().cloned() {
        let blocks = expected == Err(ErrorKind::WouldBlock);
        blocked += u32::from(blocks);
        // poll(2) has no edges, so it cannot sleep on a socket that is falsely ready.
        let may_spin = cfg!(polling_test_poll_backend) && matches!(state, Urgent | QueuedError);
        for before in [None, Some(cases[0].1)] {
            let (found, turns) =
                of_ours::<S>(state, call, before, if blocks { 5 } else { 2000 }).await;
            // A few false reports come before the sleep, and the timeout takes a turn.
            if found != expected || (turns > 5 && !may_spin) {
                let brief = |outcome: &Outcome| outcome.as_ref().map(|ok| ok.0).map_err(|e| *e);
                let (expected, found) = (brief(&expected), brief(&found));
                differences.push(format!(
                    "{state:?}, {call:?} after {before:?}: std {expected:?}, ours {found:?} in {turns} turns"
                ));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(blocked > 0);
}

/// Waits until the system has delivered what the peer did.
async fn await_delivery(socket: impl AsFd, flags: PollFlags) {
    if is_simulated() {
        return sleep(ms(2)).await;
    }
    rustix::event::poll(&mut [PollFd::new(&socket, flags)], None).unwrap();
}

fn fill(mut write: impl FnMut(&[u8]) -> io::Result<usize>) {
    for length in [4096, 1] {
        while write(&[0; 4096][..length]).is_ok() {}
    }
}

fn shut_down(socket: impl AsFd, how: Shutdown) {
    let how = match how {
        Shutdown::Read => rustix::net::Shutdown::Read,
        Shutdown::Write => rustix::net::Shutdown::Write,
        Shutdown::Both => rustix::net::Shutdown::Both,
    };
    rustix::net::shutdown(socket, how).unwrap();
}

fn peek(socket: impl AsFd, buf: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::net::recv(socket, buf, RecvFlags::PEEK)?.0)
}

fn slices(bufs: &[Vec<u8>]) -> Vec<IoSlice<'_>> {
    bufs.iter().map(|buf| IoSlice::new(buf)).collect()
}

fn slices_mut(bufs: &mut [Vec<u8>]) -> Vec<IoSliceMut<'_>> {
    bufs.iter_mut().map(|buf| IoSliceMut::new(buf)).collect()
}

macro_rules! stream_subject {
    ($stream:ty, $pair:expr) => {
        impl Subject for $stream {
            type Peer = Self;

            async fn pair() -> (Self, Self) {
                $pair
            }

            async fn enter(&self, peer: Self, state: State) -> Option<Self> {
                match state {
                    Empty => {}
                    HasData | HasDataAndEnd => {
                        peer.try_write(b"data").unwrap();
                        await_delivery(self, PollFlags::IN).await;
                        if state == HasDataAndEnd {
                            return Box::pin(self.enter(peer, PeerShutDown(Shutdown::Write))).await;
                        }
                    }
                    Full | FullAndShutDown => {
                        if !is_simulated() {
                            sockopt::set_socket_recv_buffer_size(&peer, 1).unwrap();
                            sockopt::set_socket_send_buffer_size(self, 200_000).unwrap();
                            fill(|bytes| self.try_write(bytes));
                            // So that it stays full when late acknowledgements free some of it.
                            sockopt::set_socket_send_buffer_size(self, 1).unwrap();
                        }
                        fill(|bytes| self.try_write(bytes));
                        assert!((&*self).write(&[0]).now_or_never().is_none());
                        if state == FullAndShutDown {
                            self.shutdown(Shutdown::Write).unwrap();
                        }
                    }
                    NearlyFull => {
                        // A simulated buffer counts bytes, and not writes.
                        let length = if is_simulated() { 4096 } else { 1 };
                        while self.try_write(&[0; 4096][..length]).is_ok() {}
                        assert!((&*self).write(&[0]).now_or_never().is_none());
                        await_delivery(&peer, PollFlags::IN).await;
                        peer.try_read(&mut [0; 4096][..8.max(length)]).unwrap();
                    }
                    ShutDown(how) => self.shutdown(how).unwrap(),
                    PeerShutDown(how) => {
                        peer.shutdown(how).unwrap();
                        if how == Shutdown::Write {
                            await_delivery(self, PollFlags::RDHUP).await;
                        }
                    }
                    PeerClosed | Reset => {
                        if state == Reset {
                            // Closing with data unread is a reset.
                            self.try_write(b"unread").unwrap();
                            await_delivery(&peer, PollFlags::IN).await;
                        }
                        // A process that another test is starting may hold a duplicate for a while.
                        drop(peer);
                        await_delivery(self, PollFlags::RDHUP).await;
                        return None;
                    }
                    Urgent | UrgentAmidData => {
                        if state == UrgentAmidData {
                            peer.try_write(b"before").unwrap();
                        }
                        // Some kernels have no urgent data on Unix sockets.
                        if rustix::net::send(&peer, b"!", SendFlags::OOB).is_ok() {
                            await_delivery(self, PollFlags::PRI).await;
                        }
                    }
                    PendingError | QueuedError => unreachable!("a stream's error is a reset"),
                }
                Some(peer)
            }

            async fn call(mut self: &Self, call: Call, bufs: &mut [Vec<u8>]) -> io::Result<usize> {
                match call {
                    Read(_) => self.read(&mut bufs[0]).await,
                    Peek(_) => self.peek(&mut bufs[0]).await,
                    ReadVectored(_) => self.read_vectored(&mut slices_mut(bufs)).await,
                    Write(_) => self.write(&bufs[0]).await,
                    WriteVectored(_) => self.write_vectored(&slices(bufs)).await,
                    _ => unreachable!("not a stream's"),
                }
            }

            fn call_std(self, call: Call, bufs: &mut [Vec<u8>]) -> io::Result<usize> {
                let mut stream = self.into_std()?;
                match call {
                    Read(_) => stream.read(&mut bufs[0]),
                    Peek(_) => peek(stream, &mut bufs[0]),
                    ReadVectored(_) => stream.read_vectored(&mut slices_mut(bufs)),
                    Write(_) => stream.write(&bufs[0]),
                    WriteVectored(_) => stream.write_vectored(&slices(bufs)),
                    _ => unreachable!("not a stream's"),
                }
            }
        }
    };
}

stream_subject!(TcpStream, connected().await);
stream_subject!(UnixStream, UnixStream::pair().unwrap());

macro_rules! datagram_calls {
    ($std:ty, $send_to:ident) => {
        async fn call(&self, call: Call, bufs: &mut [Vec<u8>]) -> io::Result<usize> {
            match call {
                Read(_) => self.recv(&mut bufs[0]).await,
                Peek(_) => self.peek(&mut bufs[0]).await,
                ReadFrom(_) => Ok(self.recv_from(&mut bufs[0]).await?.0),
                Write(_) => self.send(&bufs[0]).await,
                WriteTo(_) => self.$send_to(&bufs[0], &self.peer_addr()?).await,
                _ => unreachable!("not a datagram socket's"),
            }
        }

        fn call_std(self, call: Call, bufs: &mut [Vec<u8>]) -> io::Result<usize> {
            let socket: $std = self.into_std()?;
            match call {
                Read(_) => socket.recv(&mut bufs[0]),
                Peek(_) => peek(socket, &mut bufs[0]),
                ReadFrom(_) => Ok(socket.recv_from(&mut bufs[0])?.0),
                Write(_) => socket.send(&bufs[0]),
                WriteTo(_) => socket.$send_to(&bufs[0], &socket.peer_addr()?),
                _ => unreachable!("not a datagram socket's"),
            }
        }
    };
}

#[allow(unsafe_code)]
fn queue_errors(socket: &UdpSocket) {
    let (descriptor, on) = (socket.as_raw_fd(), 1_i32);
    let value = (&raw const on).cast();
    // SAFETY: The descriptor is open, and the call reads the four bytes of `on`.
    let result = unsafe { libc::setsockopt(descriptor, libc::SOL_IP, libc::IP_RECVERR, value, 4) };
    assert_eq!(result, 0);
}

impl Subject for UdpSocket {
    type Peer = Self;
    const HAS_SHUTDOWN: bool = false;

    async fn pair() -> (Self, Self) {
        let (ours, peer) = (Self::bind(ANY_PORT).await, Self::bind(ANY_PORT).await);
        let (ours, peer) = (ours.unwrap(), peer.unwrap());
        ours.connect(peer.local_addr().unwrap()).await.unwrap();
        peer.connect(ours.local_addr().unwrap()).await.unwrap();
        (ours, peer)
    }

    async fn enter(&self, peer: Self, state: State) -> Option<Self> {
        match state {
            Empty => {}
            HasData => {
                peer.try_send(b"data").unwrap();
                await_delivery(self, PollFlags::IN).await;
            }
            ShutDown(how) => shut_down(self, how),
            PendingError | QueuedError => {
                if state == QueuedError {
                    queue_errors(self);
                }
                // Connected to itself, it holds the port but is closed to everyone else.
                peer.connect(peer.local_addr().unwrap()).await.unwrap();
                self.try_send(b"refused").unwrap();
                await_delivery(self, PollFlags::ERR).await;
                while state == QueuedError && self.take_error().unwrap().is_none() {}
            }
            _ => unreachable!("UDP has no connection"),
        }
        Some(peer)
    }

    datagram_calls!(net::UdpSocket, send_to);
}

impl Subject for UnixDatagram {
    type Peer = Self;

    /// The peer is not connected, so that its own queue is what fills up.
    async fn pair() -> (Self, Self) {
        let (here, there) = (abstract_name(), abstract_name());
        let (ours, peer) = (Self::bind(here).await, Self::bind(&there).await);
        let (ours, peer) = (ours.unwrap(), peer.unwrap());
        ours.connect(there).await.unwrap();
        (ours, peer)
    }

    async fn enter(&self, peer: Self, state: State) -> Option<Self> {
        match state {
            Empty => {}
            HasData | HasDataAndEnd => {
                let address = self.local_addr().unwrap();
                peer.send_to_addr(b"data", &address).await.unwrap();
                await_delivery(self, PollFlags::IN).await;
                if state == HasDataAndEnd {
                    self.shutdown(Shutdown::Read).unwrap();
                }
            }
            Full | NearlyFull | FullAndShutDown => {
                while self.try_send(&[0]).is_ok() {}
                assert!(self.send(&[0]).now_or_never().is_none());
                match state {
                    NearlyFull => _ = peer.recv(&mut [0]).await.unwrap(),
                    FullAndShutDown => self.shutdown(Shutdown::Write).unwrap(),
                    _ => {}
                }
            }
            ShutDown(how) => self.shutdown(how).unwrap(),
            PeerShutDown(how) => peer.shutdown(how).unwrap(),
            PeerClosed => {
                let address = peer.local_addr().unwrap();
                drop(peer);
                // A process that another test is starting may hold a duplicate for a while.
                while !is_simulated()
                    && unix::UnixDatagram::unbound()
                        .unwrap()
                        .connect_addr(&address)
                        .is_ok()
                {}
                return None;
            }
            _ => unreachable!("a Unix datagram socket has no such state"),
        }
        Some(peer)
    }

    datagram_calls!(unix::UnixDatagram, send_to_addr);
}

macro_rules! listener_subject {
    ($listener:ty, $address:expr, $stream:ty, $connect:ident) => {
        impl Subject for $listener {
            type Peer = Option<$stream>;
            const HAS_SHUTDOWN: bool = false;

            async fn pair() -> (Self, Self::Peer) {
                (Self::bind($address).await.unwrap(), None)
            }

            async fn enter(&self, _: Self::Peer, state: State) -> Option<Self::Peer> {
                if let HasData | PeerClosed = state {
                    let client = <$stream>::$connect(&self.local_addr().unwrap())
                        .await
                        .unwrap();
                    await_delivery(self, PollFlags::IN).await;
                    return (state == HasData).then_some(Some(client));
                } else if let ShutDown(how) = state {
                    shut_down(self, how);
                }
                None
            }

            async fn call(&self, _: Call, _: &mut [Vec<u8>]) -> io::Result<usize> {
                self.accept().await.map(|_| 1)
            }

            fn call_std(self, _: Call, _: &mut [Vec<u8>]) -> io::Result<usize> {
                self.into_std()?.accept().map(|_| 1)
            }
        }
    };
}

listener_subject!(TcpListener, ANY_PORT, TcpStream, connect);
listener_subject!(UnixListener, abstract_name(), UnixStream, connect_addr);

#[test]
fn tcp_streams_give_what_std_s_give() {
    let states: &[&[_]] = &[
        &STATES_OF_ALL,
        &STATES_OF_CONNECTIONS,
        &[Reset, Urgent, UrgentAmidData],
    ];
    compare::<TcpStream>(states, &[&CALLS_OF_ALL, &CALLS_OF_STREAMS]);
}

#[test]
fn unix_streams_give_what_std_s_give() {
    let others = &[NearlyFull, Reset, Urgent, UrgentAmidData];
    let states: &[&[_]] = &[&STATES_OF_ALL, &STATES_OF_CONNECTIONS, others];
    compare::<UnixStream>(states, &[&CALLS_OF_ALL, &CALLS_OF_STREAMS]);
}

#[test]
fn udp_sockets_give_what_std_s_give() {
    let states: &[&[_]] = &[&STATES_OF_ALL, &[PendingError, QueuedError]];
    compare::<UdpSocket>(states, &[&CALLS_OF_ALL, &CALLS_OF_DATAGRAMS]);
}

#[test]
fn unix_datagram_sockets_give_what_std_s_give() {
    let states: &[&[_]] = &[&STATES_OF_ALL, &STATES_OF_CONNECTIONS, &[NearlyFull]];
    compare::<UnixDatagram>(states, &[&CALLS_OF_ALL, &CALLS_OF_DATAGRAMS]);
}

#[test]
fn listeners_give_what_std_s_give() {
    compare::<TcpListener>(&[&STATES_OF_ALL, &[PeerClosed]], &[&[Accept]]);
    compare::<UnixListener>(&[&STATES_OF_ALL, &[PeerClosed]], &[&[Accept]]);
}
