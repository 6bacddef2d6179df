//! Which types own their descriptor.

/// Whether a `T` that is leaked is sure to keep its descriptor open.
///
/// No bound says so without shutting out the types that borrow, such as `&File` or a struct with
/// one inside. So this knows a few owners, and every other type counts as one that borrows.
pub(crate) fn is_known_owner<T>() -> bool {
    #[cfg(unix)]
    use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

    use typeid::of;

    let owners = [
        of::<crate::poller::Owned>(),
        of::<socket2::Socket>(),
        of::<std::fs::File>(),
        of::<std::io::PipeReader>(),
        of::<std::io::PipeWriter>(),
        of::<std::net::TcpListener>(),
        of::<std::net::TcpStream>(),
        of::<std::net::UdpSocket>(),
        of::<std::process::ChildStderr>(),
        of::<std::process::ChildStdin>(),
        of::<std::process::ChildStdout>(),
        #[cfg(unix)]
        of::<UnixDatagram>(),
        #[cfg(unix)]
        of::<UnixListener>(),
        #[cfg(unix)]
        of::<UnixStream>(),
    ];
    owners.contains(&of::<T>())
}
