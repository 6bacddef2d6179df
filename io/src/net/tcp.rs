//! TCP listeners and streams.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;

use super::address::try_each;
use super::{TcpSocket, ToSocketAddrs, connect};
use crate::Async;

/// Linux's default ceiling. With std's 128, a burst of clients waits a second for a second try.
const BACKLOG: u32 = 4096;

/// A TCP socket that accepts connections.
pub struct TcpListener(pub(super) Async<std::net::TcpListener>);

impl TcpListener {
    /// Listens on the first of the addresses that can be bound. Port 0 picks a free port.
    ///
    /// The backlog is 4,096, or the system's limit if that is lower, and on Unix `SO_REUSEADDR` is
    /// set. For other choices use [`TcpSocket`]. If cancelled, it has bound nothing.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        try_each(address, async |address| {
            let socket = TcpSocket::for_address(address)?;
            // On Windows it would let another program take over the port.
            #[cfg(unix)]
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        })
        .await
    }

    forward! {
        /// The time to live of outgoing packets, `IP_TTL`.
        fn ttl(&self) -> u32;
        /// Sets the time to live of outgoing packets, `IP_TTL`.
        fn set_ttl(&self, ttl: u32) -> ();
    }
}

impl_socket!(TcpListener, std::net::TcpListener, SocketAddr);
impl_listener!(TcpListener, TcpStream, SocketAddr);

/// A TCP connection.
///
/// Both it and a reference to it are `AsyncRead` and `AsyncWrite`.
pub struct TcpStream(pub(super) Async<std::net::TcpStream>);

impl TcpStream {
    /// Connects to each of the addresses in turn, until one accepts. Each try takes a macrotask.
    ///
    /// Cancelling closes the socket, though the peer may have seen it connect.
    ///
    /// # Errors
    ///
    /// If the name cannot be resolved, or else the error of the last address.
    pub async fn connect(address: impl ToSocketAddrs) -> io::Result<Self> {
        try_each(address, async |address| {
            let socket = connect::or_fail(TcpSocket::for_address(address)).await?;
            socket.connect(address).await
        })
        .await
    }

    /// Waits for data and copies it, leaving it to be read. Cancelling loses nothing.
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.0.read_with(|stream| stream.peek(buf)).await
    }

    /// One step of [`peek`](Self::peek), for implementing futures and streams.
    pub fn poll_peek(&self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.poll_read_with(cx, |stream| stream.peek(buf))
    }

    forward! {
        /// Whether small writes are sent at once, `TCP_NODELAY`.
        fn nodelay(&self) -> bool;
        /// Sets whether small writes are sent at once, `TCP_NODELAY`.
        fn set_nodelay(&self, nodelay: bool) -> ();
        /// The time to live of outgoing packets, `IP_TTL`.
        fn ttl(&self) -> u32;
        /// Sets the time to live of outgoing packets, `IP_TTL`.
        fn set_ttl(&self, ttl: u32) -> ();
    }

    /// How long closing waits for unsent data, `SO_LINGER`.
    pub fn linger(&self) -> io::Result<Option<Duration>> {
        SockRef::from(self).linger()
    }

    /// Makes closing discard unsent data and reset the connection: `SO_LINGER` of zero.
    ///
    /// No other value is offered, because it would block the loop when the stream is dropped.
    pub fn set_zero_linger(&self) -> io::Result<()> {
        SockRef::from(self).set_linger(Some(Duration::ZERO))
    }
}

impl_socket!(TcpStream, std::net::TcpStream, SocketAddr);
impl_stream!(TcpStream, SocketAddr);
