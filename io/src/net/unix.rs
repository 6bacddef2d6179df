//! Unix domain sockets.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;
use std::task::{Context, Poll};

use rustix::net::RecvFlags;
use socket2::{Domain, SockAddr, SockRef, Socket, Type};

use super::connect;
use crate::Async;

/// A Unix stream socket that accepts connections. Dropping it leaves its file in place.
pub struct UnixListener(Async<net::UnixListener>);

impl UnixListener {
    /// Listens at `path`, which must not exist yet. It never waits.
    pub async fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::bind_addr(&SocketAddr::from_pathname(path)?).await
    }

    /// Listens at `address`, which on Linux may be an abstract name. It never waits.
    pub async fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        require_loop()?;
        Self::from_std(net::UnixListener::bind_addr(address)?)
    }

    /// Sets how many connections may wait to be accepted. At first it is the system's limit.
    pub fn set_backlog(&self, backlog: u32) -> io::Result<()> {
        SockRef::from(self).listen(backlog.try_into().unwrap_or(i32::MAX))
    }
}

impl_socket!(UnixListener, net::UnixListener, SocketAddr);
impl_listener!(UnixListener, UnixStream, SocketAddr);

/// A connection over a Unix stream socket.
///
/// Both it and a reference to it are `AsyncRead` and `AsyncWrite`.
pub struct UnixStream(Async<net::UnixStream>);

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
        Self::connect_addr(&connect::or_fail(SocketAddr::from_pathname(path)).await?).await
    }

    /// As [`connect`](Self::connect), to an address that on Linux may be an abstract name.
    pub async fn connect_addr(address: &SocketAddr) -> io::Result<Self> {
        let address = connect::or_fail(to_raw(address)).await?;
        let socket = connect::or_fail(Socket::new(Domain::UNIX, Type::STREAM, None)).await?;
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
        let (one, other) = net::UnixStream::pair()?;
        Ok((Self::from_std(one)?, Self::from_std(other)?))
    }

    /// Waits for data and copies it, leaving it to be read. Cancelling loses nothing.
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.0.read_with(|stream| peek(stream, buf)).await
    }
}

impl_socket!(UnixStream, net::UnixStream, SocketAddr);
impl_stream!(UnixStream, SocketAddr);

/// A Unix datagram socket. Every method takes `&self`, so tasks can share it in an `Rc`.
pub struct UnixDatagram(Async<net::UnixDatagram>);

impl UnixDatagram {
    /// Binds `path`, which must not exist yet. It never waits.
    pub async fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::bind_addr(&SocketAddr::from_pathname(path)?).await
    }

    /// Binds `address`, which on Linux may be an abstract name. It never waits.
    pub async fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        require_loop()?;
        Self::from_std(net::UnixDatagram::bind_addr(address)?)
    }

    /// A socket with no address, which can send but not be sent to.
    pub fn unbound() -> io::Result<Self> {
        Self::from_std(net::UnixDatagram::unbound()?)
    }

    /// Two sockets that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = net::UnixDatagram::pair()?;
        Ok((Self::from_std(one)?, Self::from_std(other)?))
    }

    /// Sends to, and receives only from, the socket at `path`. It takes a macrotask, and takes
    /// effect even if it is cancelled meanwhile.
    pub async fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        connect::settle(&self.0, self.0.get_ref().connect(path)).await
    }

    /// As [`connect`](Self::connect), to an address that on Linux may be an abstract name.
    pub async fn connect_addr(&self, address: &SocketAddr) -> io::Result<()> {
        connect::settle(&self.0, self.0.get_ref().connect_addr(address)).await
    }

    /// Sends one datagram to the socket at `path`. If cancelled, it has sent nothing.
    ///
    /// Linux reports room only at a connected peer. While any other receiver is full, this tries
    /// again at each look for I/O, which keeps the loop busy: prefer `connect` and `send`.
    pub async fn send_to(&self, buf: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        (self.send_to_addr(buf, &SocketAddr::from_pathname(path)?)).await
    }

    /// As [`send_to`](Self::send_to), to an address that on Linux may be an abstract name.
    pub async fn send_to_addr(&self, buf: &[u8], address: &SocketAddr) -> io::Result<usize> {
        (self
            .0
            .write_with(|socket| socket.send_to_addr(buf, address)))
        .await
    }

    /// Waits for a datagram and copies it, leaving it to be received. Cancelling loses nothing.
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.0.read_with(|socket| peek(socket, buf)).await
    }

    forward! {
        /// Shuts down receiving, sending or both, for every handle to this socket.
        fn shutdown(&self, how: Shutdown) -> ();
    }
}

impl_socket!(UnixDatagram, net::UnixDatagram, SocketAddr);
impl_datagram!(UnixDatagram, SocketAddr);

/// Checked before binding, so that a failure leaves no file behind.
fn require_loop() -> io::Result<()> {
    crate::reactor::with(|reactor| reactor.hooks().map(drop))
}

fn peek(socket: impl std::os::fd::AsFd, buf: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::net::recv(socket, buf, RecvFlags::PEEK)?.0)
}

fn to_raw(address: &SocketAddr) -> io::Result<SockAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = std::os::linux::net::SocketAddrExt::as_abstract_name(address) {
        use std::os::unix::ffi::OsStrExt;
        return SockAddr::unix(std::ffi::OsStr::from_bytes(&[b"\0", name].concat()));
    }
    SockAddr::unix(address.as_pathname().ok_or_else(|| {
        let message = "an unnamed address cannot be connected to: give the listener's path";
        io::Error::new(io::ErrorKind::InvalidInput, message)
    })?)
}
