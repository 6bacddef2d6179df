use std::cell::Cell;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Wake;

use futures::{AsyncReadExt, AsyncWriteExt};
use microtick::net::{TcpListener, TcpSocket, TcpStream};
use microtick::{EventLoop, OnPanic};
use microtick_tests::{ms, watchdog};

pub(crate) const ANY_PORT: &str = "127.0.0.1:0";

/// Runs a test under a watchdog, on a loop in which any panic fails it.
#[track_caller]
pub(crate) fn run(test: impl AsyncFnOnce() + Send + 'static) {
    watchdog(|| {
        let builder = EventLoop::builder().on_panic(OnPanic::Propagate);
        builder.build().unwrap().block_on(test());
    });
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
