//! The system's sockets.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvFlags, SendFlags};
use socket2::{Domain, SockAddr, Type};

use crate::Ready;
use crate::net::MOST_BUFFERS;
use crate::poller::{Descriptor, impl_descriptor};

/// A write to a closed peer must be an error even where `SIGPIPE` is not ignored. Apple's systems
/// have a socket option for that instead.
#[cfg(all(unix, not(target_vendor = "apple")))]
const SEND_FLAGS: i32 = libc::MSG_NOSIGNAL;
#[cfg(not(all(unix, not(target_vendor = "apple"))))]
const SEND_FLAGS: i32 = 0;

/// Only Linux is known to tell a peer's shutdown from its data.
#[cfg(target_os = "linux")]
const READ_CLOSED: PollFlags = PollFlags::from_bits_retain(libc::POLLRDHUP as _);
#[cfg(not(target_os = "linux"))]
const READ_CLOSED: PollFlags = PollFlags::empty();

pub(in crate::net) struct Socket(socket2::Socket);

fn forbid_loom() -> io::Result<()> {
    #[cfg(loom)]
    return Err(crate::poller::unsupported());
    #[cfg(not(loom))]
    Ok(())
}

/// Making and unmaking.
impl Socket {
    pub(in crate::net) fn new(domain: Domain, kind: Type) -> io::Result<Self> {
        forbid_loom()?;
        socket2::Socket::new(domain, kind, None).map(Self)
    }

    #[cfg(unix)]
    pub(in crate::net) fn pair(kind: Type) -> io::Result<(Self, Self)> {
        forbid_loom()?;
        let (one, other) = socket2::Socket::pair(Domain::UNIX, kind, None)?;
        Ok((Self(one), Self(other)))
    }

    pub(in crate::net) fn from_std(socket: impl Into<socket2::Socket>) -> Self {
        let socket = socket.into();
        // The option is refused only once the connection has ended.
        #[cfg(target_vendor = "apple")]
        let _ = socket.set_nosigpipe(true);
        Self(socket)
    }

    pub(in crate::net) fn into_std<T: From<socket2::Socket>>(self) -> io::Result<T> {
        Ok(self.0.into())
    }

    pub(in crate::net) fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    pub(in crate::net) fn descriptor(&self) -> Descriptor {
        Descriptor::of(&self.0)
    }

    pub(in crate::net) fn set_nonblocking(&self) -> io::Result<()> {
        // One system call, where `fcntl` needs two.
        Ok(rustix::io::ioctl_fionbio(&self.0, true)?)
    }

    pub(in crate::net) fn listen(&self, backlog: u32) -> io::Result<()> {
        self.0.listen(backlog.try_into().unwrap_or(i32::MAX))
    }

    pub(in crate::net) fn accept(&self) -> io::Result<(Self, SockAddr)> {
        let (socket, address) = self.0.accept()?;
        Ok((Self(socket), address))
    }

    /// Starts to connect, and says whether that has to be waited for.
    pub(in crate::net) fn connect(&self, address: &SockAddr) -> io::Result<bool> {
        match self.0.connect(address) {
            #[cfg(unix)]
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => Ok(true),
            #[cfg(windows)]
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
            result => result.map(|()| false),
        }
    }
}

/// Moving data.
impl Socket {
    #[inline]
    pub(in crate::net) fn read(&self, buf: &mut [u8]) -> io::Result<usize> {
        // On Linux rustix makes the system call in line, as it does for `send`.
        if cfg!(target_os = "linux") {
            Ok(rustix::net::recv(&self.0, buf, RecvFlags::empty())?.0)
        } else {
            self.0.recv(lend(buf))
        }
    }

    pub(in crate::net) fn read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let count = bufs.len().min(MOST_BUFFERS);
        (&self.0).read_vectored(&mut bufs[..count])
    }

    pub(in crate::net) fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.0.peek(lend(buf))
    }

    /// Receives or peeks at a datagram, and cuts off what does not fit.
    pub(in crate::net) fn recv(&self, buf: &mut [u8], peek: bool) -> io::Result<usize> {
        match (cfg!(windows), peek) {
            (true, _) => Ok(self.recv_from(buf, peek)?.0),
            (false, true) => self.peek(buf),
            (false, false) => self.read(buf),
        }
    }

    /// As [`Self::recv`], and also returns the sender.
    pub(in crate::net) fn recv_from(
        &self,
        buf: &mut [u8],
        peek: bool,
    ) -> io::Result<(usize, SockAddr)> {
        let flags = if peek {
            RecvFlags::PEEK.bits() as i32
        } else {
            0
        };
        #[cfg(unix)]
        return self.0.recv_from_with_flags(lend(buf), flags);
        // Windows calls a cut datagram an error, which only this method of socket2's undoes.
        #[cfg(windows)]
        {
            let (room, bufs) = (buf.len(), &mut [socket2::MaybeUninitSlice::new(lend(buf))]);
            let (length, flags, sender) = self.0.recv_from_vectored_with_flags(bufs, flags)?;
            Ok((if flags.is_truncated() { room } else { length }, sender))
        }
    }

    #[inline]
    pub(in crate::net) fn send(&self, buf: &[u8]) -> io::Result<usize> {
        let flags = SendFlags::from_bits_retain(SEND_FLAGS as _);
        if cfg!(target_os = "linux") {
            Ok(rustix::net::send(&self.0, buf, flags)?)
        } else {
            self.0.send_with_flags(buf, SEND_FLAGS)
        }
    }

    pub(in crate::net) fn send_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        // Like `writev`, which is what std calls, and unlike `sendmsg`.
        if bufs.iter().all(|buf| buf.is_empty()) {
            return Ok(0);
        }
        self.0
            .send_vectored_with_flags(&bufs[..bufs.len().min(MOST_BUFFERS)], SEND_FLAGS)
    }

    pub(in crate::net) fn send_to(&self, buf: &[u8], address: &SockAddr) -> io::Result<usize> {
        self.0.send_to_with_flags(buf, address, SEND_FLAGS)
    }

    /// What is true of the socket at this moment.
    pub(in crate::net) fn readiness(&self) -> io::Result<Ready> {
        readiness_by(|interest| {
            let mut asked = [PollFd::new(&self.0, interest)];
            rustix::io::retry_on_intr(|| poll(&mut asked, Some(&Timespec::default())))?;
            Ok(asked[0].revents())
        })
    }
}

fn readiness_by(poll: impl Fn(PollFlags) -> io::Result<PollFlags>) -> io::Result<Ready> {
    let reading = poll(PollFlags::IN | PollFlags::OUT | READ_CLOSED)?;
    // macOS gives `HUP`, and drops `OUT`, if any direction that was asked about has ended.
    let writing = if reading.contains(PollFlags::HUP) {
        poll(PollFlags::OUT)?
    } else {
        reading
    };
    let meanings = [
        (reading & PollFlags::IN, Ready::READABLE),
        (reading & (PollFlags::HUP | READ_CLOSED), Ready::READ_CLOSED),
        (reading & PollFlags::ERR, Ready::ERROR),
        (writing & PollFlags::OUT, Ready::WRITABLE),
        (writing & PollFlags::HUP, Ready::WRITE_CLOSED),
    ];
    let found = meanings.iter().filter(|(flags, _)| !flags.is_empty());
    Ok(found.fold(Ready::EMPTY, |all, (_, ready)| all | *ready))
}

/// Lends initialised bytes to one of socket2's receiving methods, and to nothing else.
#[allow(unsafe_code)]
#[inline]
fn lend(buf: &mut [u8]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: The two have one layout. The bytes stay initialised, because socket2 documents that
    // those methods write no uninitialised ones, so that this very cast is allowed.
    unsafe { &mut *(std::ptr::from_mut(buf) as *mut [MaybeUninit<u8>]) }
}

/// Addresses and options are socket2's as they are.
impl std::ops::Deref for Socket {
    type Target = socket2::Socket;

    fn deref(&self) -> &socket2::Socket {
        &self.0
    }
}

impl_descriptor!(Socket, |socket| &socket.0);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_s_half_close_leaves_writing_open_under_macos_s_poll() {
        let poll = |interest: PollFlags| {
            if interest.contains(PollFlags::IN) {
                Ok(PollFlags::IN | PollFlags::HUP)
            } else {
                Ok(PollFlags::OUT)
            }
        };
        let expected = Ready::READABLE | Ready::READ_CLOSED | Ready::WRITABLE;
        assert_eq!(readiness_by(poll).unwrap(), expected);
    }
}
