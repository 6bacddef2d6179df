//! Options that must be set before a TCP socket listens or connects.

use std::net::SocketAddr;
use std::time::Duration;
use std::{fmt, io};

use socket2::{Domain, Type};

use super::address::FromRaw;
use super::{TcpListener, TcpStream, connect, sys};
use crate::poller::impl_descriptor;

/// A TCP socket that neither listens nor is connected yet, for setting options first.
///
/// It needs no loop until then, and can be sent to another thread. For an option that it lacks,
/// lend it to `socket2::SockRef`.
pub struct TcpSocket(sys::Socket);

impl TcpSocket {
    /// A socket for IPv4.
    pub fn new_v4() -> io::Result<Self> {
        Self::new(Domain::IPV4)
    }

    /// A socket for IPv6.
    pub fn new_v6() -> io::Result<Self> {
        Self::new(Domain::IPV6)
    }

    /// A socket of the same family as `address`.
    pub fn for_address(address: SocketAddr) -> io::Result<Self> {
        Self::new(Domain::for_address(address))
    }

    fn new(domain: Domain) -> io::Result<Self> {
        sys::Socket::new(domain, Type::STREAM).map(Self)
    }

    /// Takes over a socket that was made elsewhere, such as by `socket2`, and is not connected yet.
    pub fn from_std_stream(socket: std::net::TcpStream) -> Self {
        Self(sys::Socket::from_std(socket))
    }

    /// Gives the socket its local address.
    pub fn bind(&self, address: SocketAddr) -> io::Result<()> {
        self.0.bind(&address.into())
    }

    /// Starts to listen, with room for `backlog` connections that have not been accepted yet. The
    /// system lowers a number above its limit.
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        self.0.listen(backlog)?;
        TcpListener::from_sys(self.0)
    }

    /// Connects to `address`, which takes a macrotask.
    ///
    /// Cancelling closes the socket, though the peer may have seen it connect.
    pub async fn connect(self, address: SocketAddr) -> io::Result<TcpStream> {
        connect::stream(self.0, address.into())
            .await
            .map(TcpStream::wrap)
    }

    /// The address that this socket is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        SocketAddr::from_raw(self.0.local_addr()?)
    }

    /// See [`TcpStream::set_zero_linger`].
    pub fn set_zero_linger(&self) -> io::Result<()> {
        self.0.set_linger(Some(Duration::ZERO))
    }

    /// Asks for a size of the kernel's buffer for sending, `SO_SNDBUF`. Linux doubles it.
    pub fn set_send_buffer_size(&self, bytes: u32) -> io::Result<()> {
        self.0.set_send_buffer_size(buffer_size(bytes))
    }

    /// Asks for a size of the kernel's buffer for receiving, `SO_RCVBUF`. Linux doubles it.
    pub fn set_recv_buffer_size(&self, bytes: u32) -> io::Result<()> {
        self.0.set_recv_buffer_size(buffer_size(bytes))
    }

    forward! {
        /// Returns and clears the socket's pending error, `SO_ERROR`.
        fn take_error(&self) -> Option<io::Error>;
        /// How long closing waits for unsent data, `SO_LINGER`.
        fn linger(&self) -> Option<Duration>;
        /// Whether the port may be bound while old connections linger on it, `SO_REUSEADDR`.
        fn reuseaddr(&self) -> bool = reuse_address;
        /// Sets whether the port may be bound while old connections linger on it, `SO_REUSEADDR`.
        fn set_reuseaddr(&self, reuse: bool) -> () = set_reuse_address;
        /// Whether several sockets may listen on the port, `SO_REUSEPORT`.
        #[cfg(unix)]
        fn reuseport(&self) -> bool = reuse_port;
        /// Sets whether several sockets may listen on the port, `SO_REUSEPORT`. Linux shares the
        /// connections among them, which suits one loop a core.
        #[cfg(unix)]
        fn set_reuseport(&self, reuse: bool) -> () = set_reuse_port;
        /// Whether an idle connection is probed, `SO_KEEPALIVE`.
        fn keepalive(&self) -> bool;
        /// Sets whether an idle connection is probed, `SO_KEEPALIVE`.
        fn set_keepalive(&self, keepalive: bool) -> ();
        /// Whether small writes are sent at once, `TCP_NODELAY`.
        fn nodelay(&self) -> bool = tcp_nodelay;
        /// Sets whether small writes are sent at once, `TCP_NODELAY`.
        fn set_nodelay(&self, nodelay: bool) -> () = set_tcp_nodelay;
        /// The size of the kernel's buffer for sending, `SO_SNDBUF`.
        fn send_buffer_size(&self) -> usize;
        /// The size of the kernel's buffer for receiving, `SO_RCVBUF`.
        fn recv_buffer_size(&self) -> usize;
    }

    fn sys(&self) -> &sys::Socket {
        &self.0
    }
}

/// The option is a C `int`, in which a larger size would be negative.
fn buffer_size(bytes: u32) -> usize {
    bytes.min(i32::MAX as u32) as usize
}

impl_descriptor!(TcpSocket, |socket| &socket.0);

impl fmt::Debug for TcpSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.local_addr().ok();
        f.debug_struct("TcpSocket").field("addr", &address).finish()
    }
}
