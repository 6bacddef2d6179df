//! TCP listeners and streams.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use super::address::try_each;
use super::socket::Socket;
use super::{TcpSocket, ToSocketAddrs, connect};

/// Linux's default ceiling. With std's 128, a burst of clients waits a second for a second try.
const BACKLOG: u32 = 4096;

/// A TCP socket that accepts connections.
pub struct TcpListener(Socket);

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
        fn ttl(&self) -> u32 = ttl_v4;
        /// Sets the time to live of outgoing packets, `IP_TTL`.
        fn set_ttl(&self, ttl: u32) -> () = set_ttl_v4;
    }
}

impl_socket!(TcpListener, std::net::TcpListener, SocketAddr);
impl_listener!(TcpListener, TcpStream, SocketAddr);

/// A TCP connection.
///
/// Both it and a reference to it are `AsyncRead` and `AsyncWrite`.
pub struct TcpStream(Socket);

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

    forward! {
        /// Whether small writes are sent at once, `TCP_NODELAY`.
        fn nodelay(&self) -> bool = tcp_nodelay;
        /// Sets whether small writes are sent at once, `TCP_NODELAY`.
        fn set_nodelay(&self, nodelay: bool) -> () = set_tcp_nodelay;
        /// The time to live of outgoing packets, `IP_TTL`.
        fn ttl(&self) -> u32 = ttl_v4;
        /// Sets the time to live of outgoing packets, `IP_TTL`.
        fn set_ttl(&self, ttl: u32) -> () = set_ttl_v4;
        /// How long closing waits for unsent data, `SO_LINGER`.
        fn linger(&self) -> Option<Duration>;
    }

    /// Makes closing discard unsent data and reset the connection: `SO_LINGER` of zero.
    ///
    /// No other value is offered, because it would block the loop when the stream is dropped.
    pub fn set_zero_linger(&self) -> io::Result<()> {
        self.sys().set_linger(Some(Duration::ZERO))
    }
}

impl_socket!(TcpStream, std::net::TcpStream, SocketAddr);
impl_stream!(TcpStream, SocketAddr);
