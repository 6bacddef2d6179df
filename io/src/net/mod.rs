//! TCP, UDP and Unix sockets, with the methods of std's.
//!
//! Streams, and references to them, are futures-io's `AsyncRead` and `AsyncWrite`. Any number of
//! tasks may wait on one socket at once, and they take turns. A socket belongs to its thread: to
//! move it to another, use `into_std` and `from_std`.
//!
//! # Cancelling
//!
//! No single operation here loses data if its future is dropped: it has either not happened, or has
//! been returned. Helpers that make several, such as futures' `read_exact` and `write_all`, lose
//! their progress.

#[macro_use]
mod common;
#[macro_use]
mod datagram;
#[macro_use]
mod listener;
#[macro_use]
mod stream;

mod address;
mod connect;
mod socket;
mod split;
mod sys;
mod tcp;
mod tcp_socket;
mod udp;
#[cfg(unix)]
mod unix;

pub use address::{ToSocketAddrs, lookup_host};
pub use listener::Incoming;
pub use split::{ReadHalf, WriteHalf};
pub(crate) use stream::total_length;
#[cfg(unix)]
pub use sys::UCred;
pub use tcp::{TcpListener, TcpStream};
pub use tcp_socket::TcpSocket;
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{UnixDatagram, UnixListener, UnixStream};

/// `IOV_MAX`. More buffers are an error, where a short read or write is wanted.
pub(crate) const MOST_BUFFERS: usize = 1024;
