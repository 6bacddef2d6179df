use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Wake;

use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, FutureExt};
use microtick::net::{TcpListener, TcpSocket, TcpStream};
use microtick::time::advance;
use microtick::{EventLoop, Explorer, OnPanic};
use microtick_tests::{ms, watchdog};

pub(crate) const ANY_PORT: &str = "127.0.0.1:0";

thread_local!(static IS_SIMULATED: Cell<bool> = const { Cell::new(false) });

pub(crate) fn is_simulated() -> bool {
    IS_SIMULATED.get()
}

/// Runs a test on the real network, and then on the simulated one.
#[track_caller]
pub(crate) fn run(test: impl AsyncFn() + Copy + Send + 'static) {
    watchdog(move || on_real_network(test()));
    watchdog(move || on_simulated_network(test));
}

/// Why a test cannot be simulated.
pub(crate) enum Because {
    /// It uses `Async`, a signal, one of std's sockets, or a system call of its own.
    Descriptor,
    /// It is about real threads, real time, or what the system's poller costs.
    System,
    /// It needs time to pass while the loop is busy, and the virtual clock stands still.
    BusyClock,
    /// It needs what is sent to arrive with no time passing, and a simulated packet takes 1 ms.
    NoLatency,
}

#[track_caller]
pub(crate) fn run_real(_: Because, test: impl AsyncFnOnce() + Send + 'static) {
    watchdog(|| on_real_network(test()));
}

/// Any panic fails it. Call it under a watchdog.
pub(crate) fn on_real_network<T>(test: impl Future<Output = T>) -> T {
    let builder = EventLoop::builder().on_panic(OnPanic::Propagate);
    builder.build().unwrap().block_on(test)
}

/// Makes the plain run. Call it under a watchdog, whose thread it marks.
pub(crate) fn on_simulated_network(test: impl AsyncFn()) {
    IS_SIMULATED.set(true);
    Explorer::new().simulate().exhaustive(0).run(|| test());
}

/// Where the system delivers within the call that sends, the simulation takes 1 ms.
pub(crate) fn let_it_arrive() {
    if is_simulated() {
        advance(ms(1));
    }
}

/// The far end of a connection. What it writes has arrived when the call returns.
pub(crate) enum Peer<R, S> {
    Real(R),
    Simulated(S),
}

impl<R: Write, S: AsyncWrite + Unpin> Write for Peer<R, S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Real(peer) => peer.write(bytes),
            Self::Simulated(peer) => {
                let written = peer.write(bytes).now_or_never().expect("there is room");
                let_it_arrive();
                written
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<R: Read, S: AsyncRead + Unpin> Read for Peer<R, S> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Real(peer) => peer.read(buf),
            Self::Simulated(peer) => {
                let_it_arrive();
                peer.read(buf).now_or_never().expect("it has been sent")
            }
        }
    }
}

/// As [`with_peer`], on either network.
pub(crate) async fn peered() -> (TcpStream, Peer<std::net::TcpStream, TcpStream>) {
    if is_simulated() {
        let (peer, ours) = connected().await;
        (ours, Peer::Simulated(peer))
    } else {
        let (ours, peer) = with_peer();
        (ours, Peer::Real(peer))
    }
}

/// One end of a connection on the loop, and the other as a blocking socket.
pub(crate) fn with_peer() -> (TcpStream, std::net::TcpStream) {
    let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    peer.set_nodelay(true).unwrap();
    let ours = TcpStream::from_std(listener.accept().unwrap().0);
    (ours.unwrap(), peer)
}

pub(crate) async fn connected() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await;
    (client.unwrap(), listener.accept().await.unwrap().0)
}

/// An address that refuses connections, and the socket that keeps anyone else from taking it.
pub(crate) fn refusing() -> (SocketAddr, Option<TcpSocket>) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(ANY_PORT.parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    // Other systems may ignore a client of a port that is bound, rather than refuse it.
    (address, cfg!(target_os = "linux").then_some(socket))
}

pub(crate) async fn read_byte(mut reader: impl AsyncReadExt + Unpin) -> u8 {
    let mut byte = [0];
    reader.read_exact(&mut byte).await.unwrap();
    byte[0]
}

/// Checks that timers, tasks and sockets all still work.
pub(crate) async fn assert_loop_is_whole() {
    let (mut client, server) = connected().await;
    let reader = microtick::spawn(read_byte(server));
    microtick::time::sleep(ms(1)).await;
    client.write_all(&[7]).await.unwrap();
    assert_eq!(reader.await.unwrap(), 7);
}

/// Adds each poll of `future` to `polls`.
pub(crate) async fn counting<F: Future>(polls: Rc<Cell<u32>>, future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|cx| {
        polls.set(polls.get() + 1);
        future.as_mut().poll(cx)
    })
    .await
}

/// A waker that only counts.
#[derive(Default)]
pub(crate) struct Wakes(AtomicUsize);

impl Wakes {
    pub(crate) fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}
