//! Connecting. It takes a macrotask whatever the outcome, so that the order of a program does not
//! depend on how near its peer is, and a loop of retries starves nothing.

use std::io;
#[cfg(unix)]
use std::os::fd::AsFd as AsDescriptor;
#[cfg(windows)]
use std::os::windows::io::AsSocket as AsDescriptor;

use socket2::{SockAddr, SockRef, Socket};

use crate::Async;
use crate::reactor::Direction;
use crate::source::Source;

/// Connects a stream socket, and makes it non-blocking.
pub(super) async fn stream<T>(socket: Socket, address: SockAddr) -> io::Result<Async<T>>
where
    T: AsDescriptor + From<Socket>,
{
    let socket = match socket.set_nonblocking(true) {
        Ok(()) => Async::from_nonblocking(T::from(socket)),
        Err(error) => Err(error),
    };
    let socket = or_fail(socket).await?;
    match SockRef::from(&socket).connect(&address) {
        Err(error) if is_in_progress(&error) => {
            socket.writable().await?;
            SockRef::from(&socket).take_error()?.map_or(Ok(socket), Err)
        }
        outcome => settle(&socket, outcome).await.map(|()| socket),
    }
}

/// Returns an outcome that was known at once, after the socket's macrotask.
pub(super) async fn settle<T>(socket: &Async<T>, outcome: io::Result<()>) -> io::Result<()> {
    socket.source.take_turn(Direction::Write).await?;
    outcome
}

/// Returns an error that came before there was a socket, after a macrotask.
pub(super) async fn fail<T>(error: io::Error) -> io::Result<T> {
    Source::take_turn_alone().await?;
    Err(error)
}

/// Returns a success at once, and an error as [`fail`] does.
pub(super) async fn or_fail<T>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Ok(value) => Ok(value),
        Err(error) => fail(error).await,
    }
}

fn is_in_progress(error: &io::Error) -> bool {
    #[cfg(unix)]
    return rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::INPROGRESS);
    #[cfg(windows)]
    return error.kind() == io::ErrorKind::WouldBlock;
}
