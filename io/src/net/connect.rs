//! Connecting. It takes a macrotask whatever the outcome, so that the order of a program does not
//! depend on how near its peer is, and a loop of retries starves nothing.

use std::io;

use socket2::SockAddr;

use super::socket::Socket;
use super::sys;
use crate::Interest;
use crate::source::take_turn_alone;

/// Connects a stream socket, and makes it non-blocking.
pub(super) async fn stream(socket: sys::Socket, address: SockAddr) -> io::Result<Socket> {
    let socket = or_fail(Socket::new(socket)).await?;
    match socket.sys.connect(&address) {
        Ok(true) => {
            socket.source.ready(Interest::WRITABLE).await?;
            socket.sys.take_error()?.map_or(Ok(socket), Err)
        }
        outcome => {
            socket.source.take_turn().await?;
            outcome.map(|_| socket)
        }
    }
}

/// Connects a datagram socket, which the system does at once.
pub(super) async fn datagram(socket: &Socket, address: io::Result<SockAddr>) -> io::Result<()> {
    let outcome = address.and_then(|address| socket.sys.connect(&address));
    // The socket's own macrotask could put this behind many waiting senders.
    take_turn_alone().await?;
    outcome.map(drop)
}

/// Returns an error that came before there was a socket, after a macrotask.
pub(super) async fn fail<T>(error: io::Error) -> io::Result<T> {
    take_turn_alone().await?;
    Err(error)
}

/// Returns a success at once, and an error as [`fail`] does.
pub(super) async fn or_fail<T>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Ok(value) => Ok(value),
        Err(error) => fail(error).await,
    }
}
