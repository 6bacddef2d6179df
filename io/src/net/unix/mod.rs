//! Unix domain sockets.

mod address;
mod full_receivers;

use std::future::poll_fn;
use std::io;
use std::net::Shutdown;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;
use std::task::{Context, Poll};

use socket2::{Domain, Type};

use super::socket::Socket;
use super::{UCred, connect, sys};
use crate::Interest;
use address::{parse, to_raw};
use full_receivers::FullReceivers;

/// A Unix stream socket that accepts connections. Dropping it leaves its file in place.
pub struct UnixListener(Socket);

impl UnixListener {
    /// Listens at `path`, which must not exist yet. It never waits.
    ///
    /// On Linux, a path that starts with a zero byte is an abstract name, for every Unix socket.
    pub async fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::bind_addr(&parse(path)?).await
    }

    /// Listens at `address`, which on Linux may be an abstract name. It never waits.
    pub async fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        let listener = Self::wrap(bind(Type::STREAM, address)?);
        listener.set_backlog(u32::MAX)?;
        Ok(listener)
    }

    /// Sets how many connections may wait to be accepted. At first it is the system's limit.
    pub fn set_backlog(&self, backlog: u32) -> io::Result<()> {
        self.sys().listen(backlog)
    }
}

impl_socket!(UnixListener, net::UnixListener, SocketAddr);
impl_listener!(UnixListener, UnixStream, SocketAddr);

/// A connection over a Unix stream socket.
///
/// Both it and a reference to it are `AsyncRead` and `AsyncWrite`.
pub struct UnixStream(Socket);

impl UnixStream {
    /// Connects to the listener at `path`, which takes a macrotask.
    ///
    /// Cancelling closes the socket, though the peer may have seen it connect.
    ///
    /// # Errors
    ///
    /// On Linux, a full backlog gives [`WouldBlock`](io::ErrorKind::WouldBlock), because there is
    /// no event to wait for: sleep, and try again.
    pub async fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::connect_addr(&connect::or_fail(parse(path)).await?).await
    }

    /// As [`connect`](Self::connect), to an address that on Linux may be an abstract name.
    pub async fn connect_addr(address: &SocketAddr) -> io::Result<Self> {
        if address.is_unnamed() {
            let message = "an unnamed address cannot be connected to: give the listener's path";
            return connect::fail(io::Error::new(io::ErrorKind::InvalidInput, message)).await;
        }
        let address = connect::or_fail(to_raw(address)).await?;
        let socket = connect::or_fail(sys::Socket::new(Domain::UNIX, Type::STREAM)).await?;
        match connect::stream(socket, address).await {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(io::Error::new(
                error.kind(),
                "the listener's backlog is full: try again later",
            )),
            result => result.map(Self),
        }
    }

    /// Two streams that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = sys::Socket::pair(Type::STREAM)?;
        Ok((Self::from_sys(one)?, Self::from_sys(other)?))
    }

    forward! {
        /// The user, group and process at the other end.
        fn peer_cred(&self) -> UCred;
    }
}

impl_socket!(UnixStream, net::UnixStream, SocketAddr);
impl_stream!(UnixStream, SocketAddr);

/// A Unix datagram socket. Every method takes `&self`, so tasks can share it in an `Rc`.
pub struct UnixDatagram(Socket, FullReceivers);

impl UnixDatagram {
    /// Binds `path`, which must not exist yet. It never waits.
    pub async fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::bind_addr(&parse(path)?).await
    }

    /// Binds `address`, which on Linux may be an abstract name. It never waits.
    pub async fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        bind(Type::DGRAM, address).map(Self::wrap)
    }

    /// A socket with no address, which can send but not be sent to.
    pub fn unbound() -> io::Result<Self> {
        Self::from_sys(sys::Socket::new(Domain::UNIX, Type::DGRAM)?)
    }

    /// Two sockets that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = sys::Socket::pair(Type::DGRAM)?;
        Ok((Self::from_sys(one)?, Self::from_sys(other)?))
    }

    /// Sends to, and receives only from, the socket at `path`. It takes a macrotask, and takes
    /// effect even if it is cancelled meanwhile.
    pub async fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        connect::datagram(&self.0, parse(path).and_then(|address| to_raw(&address))).await
    }

    /// As [`connect`](Self::connect), to an address that on Linux may be an abstract name.
    pub async fn connect_addr(&self, address: &SocketAddr) -> io::Result<()> {
        connect::datagram(&self.0, to_raw(address)).await
    }

    /// Sends one datagram to the socket at `path`. If cancelled, it has sent nothing.
    ///
    /// Waiting for a receiver that is full takes one more descriptor.
    pub async fn send_to(&self, buf: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        self.send_to_addr(buf, &parse(path)?).await
    }

    /// As [`send_to`](Self::send_to), to an address that on Linux may be an abstract name.
    pub async fn send_to_addr(&self, buf: &[u8], address: &SocketAddr) -> io::Result<usize> {
        let address = to_raw(address)?;
        poll_fn(|cx| self.1.poll_send_to(&self.0, cx, buf, &address)).await
    }

    /// Sends to the socket at `path`, or fails with `WouldBlock`. It never waits.
    ///
    /// [`writable`](Self::writable) cannot tell when a full receiver has room again, unless this
    /// socket is connected to it. [`send_to`](Self::send_to) can.
    pub fn try_send_to(&self, buf: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        let address = to_raw(&parse(path)?)?;
        let send = || self.sys().send_to(buf, &address);
        self.0.source.try_with(Interest::WRITABLE, send)
    }

    /// One step of [`send_to`](Self::send_to), for implementing futures and sinks.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        path: impl AsRef<Path>,
    ) -> Poll<io::Result<usize>> {
        self.1
            .poll_send_to(&self.0, cx, buf, &to_raw(&parse(path)?)?)
    }

    /// Shuts down receiving, sending or both, for every handle to this socket.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.0.shutdown(how)
    }
}

impl_socket!(UnixDatagram, net::UnixDatagram, SocketAddr, FullReceivers);
impl_datagram!(UnixDatagram, SocketAddr);

/// The socket joins the loop first, so that the lack of one leaves no file behind.
fn bind(kind: Type, address: &SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(sys::Socket::new(Domain::UNIX, kind)?)?;
    socket.sys.bind(&to_raw(address)?)?;
    Ok(socket)
}
