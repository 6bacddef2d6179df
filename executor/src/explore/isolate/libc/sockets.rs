//! The calls on sockets, each as one call on the simulated network.

use std::cell::Cell;
use std::ffi::c_int;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::net::Shutdown;
use std::os::fd::BorrowedFd;
use std::ptr::{self, null, null_mut};
use std::rc::Rc;
use std::slice;

use libc::{iovec, msghdr, sockaddr};
use microtick_io::Interest;
use microtick_io::sim::Socket;
use socket2::{SockAddr, SockAddrStorage};

use super::descriptors::{
    Descriptor, Shared, is_poller, is_socket, new_poller, require_loop, with,
};
use super::to_c;
use crate::explore::isolate::escape::escape;
use crate::explore::isolate::run;

/// As [`with`], for a call that would reach the network if it were passed on.
#[inline]
fn with_socket<T: From<i8>>(fd: c_int, f: impl FnOnce(&Descriptor) -> io::Result<T>) -> Option<T> {
    let explain = |it: &Descriptor| {
        f(it).inspect_err(|error| match error.kind() {
            ErrorKind::WouldBlock => it.would_block(),
            ErrorKind::NetworkUnreachable => escape("a real address", &error.to_string()),
            _ => {}
        })
    };
    with(fd, explain).or_else(|| {
        run::is_inside()
            .then(|| escape("a real socket", "make the test's sockets inside the search"))
    })
}

/// Whether a call that takes any descriptor has a socket, be that simulated or real.
#[inline]
fn is_any_socket(fd: c_int) -> bool {
    // SAFETY: the descriptor is the caller's, and a closed one only gives an error.
    let status = || rustix::fs::fstat(unsafe { BorrowedFd::borrow_raw(fd) });
    let is_real = || status().is_ok_and(|it| it.st_mode & libc::S_IFMT == libc::S_IFSOCK);
    is_socket(fd) || (fd >= 0 && run::is_inside() && is_real())
}

unsafe fn read_address(address: *const sockaddr, length: u32) -> io::Result<SockAddr> {
    let mut storage = SockAddrStorage::zeroed();
    let length = length.min(storage.size_of());
    // SAFETY: the caller gives that many bytes of an address, and they fit.
    let address = unsafe {
        ptr::copy(
            address.cast::<u8>(),
            (&raw mut storage).cast(),
            length as usize,
        );
        SockAddr::new(storage, length)
    };
    // Callers differ in whether they count a path's last zero.
    address
        .as_pathname()
        .map(SockAddr::unix)
        .unwrap_or(Ok(address))
}

unsafe fn write_address(address: &SockAddr, out: *mut sockaddr, length: *mut u32) {
    if !out.is_null() {
        // SAFETY: the caller has room for `length` bytes, and is told the whole length.
        unsafe {
            ptr::copy(
                address.as_ptr().cast::<u8>(),
                out.cast(),
                length.replace(address.len()).min(address.len()) as usize,
            )
        };
    }
}

fn shared(domain: c_int, kind: c_int) -> Shared {
    require_loop();
    let is_nonblocking = Cell::new(kind & libc::SOCK_NONBLOCK != 0);
    match (domain, kind & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)) {
        (
            libc::AF_INET | libc::AF_INET6 | libc::AF_UNIX,
            kind @ (libc::SOCK_STREAM | libc::SOCK_DGRAM),
        ) => {
            let options = Default::default();
            Shared {
                domain,
                kind,
                is_nonblocking,
                options,
            }
        }
        _ => escape(
            "a socket that is not TCP's, UDP's, or a Unix stream or datagram",
            "put a stand-in in its place",
        ),
    }
}

pub unsafe fn socket(domain: c_int, kind: c_int, _: c_int) -> Option<c_int> {
    let shared = run::is_inside().then(|| shared(domain, kind))?;
    to_c(
        Socket::new(domain.into(), shared.kind.into())
            .map(|it| Descriptor::open(it, Rc::new(shared))),
    )
}

pub unsafe fn socketpair(
    domain: c_int,
    kind: c_int,
    _: c_int,
    pair: *mut [c_int; 2],
) -> Option<c_int> {
    // tokio makes a pair for signals. std makes one of this type on its way to a child process, which
    // is the better thing to name.
    let is_real = new_poller().is_some() || kind & 0xf == libc::SOCK_SEQPACKET;
    let shared = (run::is_inside() && !is_real).then(|| shared(domain, kind))?;
    to_c(Socket::pair(shared.kind.into()).map(|sockets| {
        let sockets: [Socket; 2] = sockets.into();
        // SAFETY: the caller has room for two.
        unsafe { *pair = sockets.map(|it| Descriptor::open(it, Rc::new(shared.clone()))) };
        0
    }))
}

pub unsafe fn bind(fd: c_int, address: *const sockaddr, length: u32) -> Option<c_int> {
    // SAFETY: the caller gives an address.
    let address = || unsafe { read_address(address, length) };
    with_socket(fd, |it| it.socket.bind(&address()?).map(|()| 0))
}

pub unsafe fn listen(fd: c_int, backlog: c_int) -> Option<c_int> {
    with_socket(fd, |it| it.socket.listen(backlog as u32).map(|()| 0))
}

pub unsafe fn accept(fd: c_int, address: *mut sockaddr, length: *mut u32) -> Option<c_int> {
    // SAFETY: the contracts are alike.
    unsafe { accept4(fd, address, length, 0) }
}

pub unsafe fn accept4(
    fd: c_int,
    address: *mut sockaddr,
    length: *mut u32,
    flags: c_int,
) -> Option<c_int> {
    with_socket(fd, |listener| {
        let ((socket, peer), shared) = (listener.socket.accept()?, (*listener.shared).clone());
        shared.is_nonblocking.set(flags & libc::SOCK_NONBLOCK != 0);
        // SAFETY: the caller gives room for an address, or a null pointer.
        unsafe { write_address(&peer, address, length) };
        Ok(Descriptor::open(socket, Rc::new(shared)))
    })
}

pub unsafe fn connect(fd: c_int, address: *const sockaddr, length: u32) -> Option<c_int> {
    // SAFETY: the caller gives an address.
    let address = || unsafe { read_address(address, length) };
    with_socket(fd, |it| {
        if !it.socket.connect(&address()?)? {
            return Ok(0);
        }
        it.would_block();
        Err(io::Error::from_raw_os_error(libc::EINPROGRESS))
    })
}

pub unsafe fn shutdown(fd: c_int, how: c_int) -> Option<c_int> {
    let how = match how {
        libc::SHUT_RD => Shutdown::Read,
        libc::SHUT_WR => Shutdown::Write,
        _ => Shutdown::Both,
    };
    with_socket(fd, |it| it.socket.shutdown(how).map(|()| 0))
}

pub unsafe fn getsockname(fd: c_int, out: *mut sockaddr, length: *mut u32) -> Option<c_int> {
    // SAFETY: the caller gives room for an address.
    let write = |address| unsafe { write_address(&address, out, length) };
    with(fd, |it| it.socket.local_addr().map(write).map(|()| 0))
}

pub unsafe fn getpeername(fd: c_int, out: *mut sockaddr, length: *mut u32) -> Option<c_int> {
    // SAFETY: the caller gives room for an address.
    let write = |address| unsafe { write_address(&address, out, length) };
    with(fd, |it| it.socket.peer_addr().map(write).map(|()| 0))
}

/// A buffer of no bytes may have a null pointer.
unsafe fn buffers<'a>(bufs: *const iovec, count: usize) -> impl Iterator<Item = &'a mut [u8]> {
    // SAFETY: the caller gives that many buffers, which are only written.
    let bufs = (0..count).map(move |place| unsafe { *bufs.add(place) });
    // SAFETY: as above.
    bufs.filter(|it| it.iov_len > 0)
        .map(|it| unsafe { slice::from_raw_parts_mut(it.iov_base.cast(), it.iov_len) })
}

impl Descriptor {
    #[inline]
    fn receive(
        &self,
        bufs: &mut [IoSliceMut<'_>],
        flags: c_int,
        note_sender: impl FnOnce(&SockAddr),
    ) -> io::Result<isize> {
        let (is_peek, room) = (
            flags & libc::MSG_PEEK != 0,
            bufs.iter().map(|it| it.len()).sum(),
        );
        if self.shared.kind == libc::SOCK_DGRAM {
            let mut whole = vec![0; room];
            let (length, sender) = self.socket.recv_from(&mut whole, is_peek)?;
            note_sender(&sender);
            return io::Read::read_vectored(&mut &whole[..length], bufs).map(|it| it as isize);
        }
        let length = match bufs.first_mut() {
            Some(first) if is_peek => self.socket.peek(first)?,
            _ => self.socket.read_vectored(bufs)?,
        };
        // tokio takes a short read to mean that nothing is left, as on Linux it would.
        if length > 0 && length < room && !is_peek {
            self.socket.repeat_edge(Interest::READABLE);
        }
        Ok(length as isize)
    }

    #[inline]
    fn transmit(&self, bufs: &[IoSlice<'_>], to: Option<SockAddr>) -> io::Result<isize> {
        if self.shared.kind == libc::SOCK_DGRAM {
            let whole = Vec::from_iter(bufs.iter().map(|it| &**it)).concat();
            let sent = to.map_or_else(
                || self.socket.send(&whole),
                |to| self.socket.send_to(&whole, &to),
            );
            return Ok(sent? as isize);
        }
        let length = match bufs {
            [only] => self.socket.send(only)?,
            _ => self.socket.send_vectored(bufs)?,
        };
        if length < bufs.iter().map(|it| it.len()).sum() {
            self.socket.repeat_edge(Interest::WRITABLE);
        }
        Ok(length as isize)
    }

    unsafe fn receive_into(
        &self,
        buf: *mut u8,
        room: usize,
        flags: c_int,
        note_sender: impl FnOnce(&SockAddr),
    ) -> io::Result<isize> {
        let buf = iovec {
            iov_base: buf.cast(),
            iov_len: room,
        };
        // SAFETY: the caller gives that much room, which is only written.
        let buf = unsafe { buffers(&buf, 1) }.next().unwrap_or_default();
        self.receive(&mut [IoSliceMut::new(buf)], flags, note_sender)
    }

    unsafe fn transmit_from(
        &self,
        bufs: *const iovec,
        count: usize,
        address: *const sockaddr,
        length: u32,
    ) -> io::Result<isize> {
        // SAFETY: the caller gives an address or a null pointer, and that many buffers. On Unix an
        // `IoSlice` is an `iovec`.
        unsafe {
            let to = (!address.is_null())
                .then(|| read_address(address, length))
                .transpose()?;
            let count = if count == 1 && (*bufs).iov_len == 0 {
                0
            } else {
                count
            };
            let empty = [IoSlice::new(&[])];
            self.transmit(
                if count == 0 {
                    &empty
                } else {
                    slice::from_raw_parts(bufs.cast(), count)
                },
                to,
            )
        }
    }
}

#[inline]
pub unsafe fn read(fd: c_int, buf: *mut u8, room: usize) -> Option<isize> {
    // SAFETY: the caller gives that much room.
    is_any_socket(fd).then(|| unsafe { recv(fd, buf, room, 0) })?
}

pub unsafe fn readv(fd: c_int, bufs: *const iovec, count: c_int) -> Option<isize> {
    // SAFETY: the caller gives that many buffers, and zeros are an empty message.
    is_any_socket(fd).then(|| unsafe {
        let mut message = msghdr {
            msg_iov: bufs.cast_mut(),
            msg_iovlen: count as usize,
            ..std::mem::zeroed()
        };
        recvmsg(fd, &mut message, 0)
    })?
}

#[inline]
pub unsafe fn recv(fd: c_int, buf: *mut u8, room: usize, flags: c_int) -> Option<isize> {
    // SAFETY: the contracts are alike.
    unsafe { recvfrom(fd, buf, room, flags, null_mut(), null_mut()) }
}

#[inline]
pub unsafe fn recvfrom(
    fd: c_int,
    buf: *mut u8,
    room: usize,
    flags: c_int,
    address: *mut sockaddr,
    length: *mut u32,
) -> Option<isize> {
    // SAFETY: the caller gives that much room, and room for an address or a null pointer.
    with_socket(fd, |it| unsafe {
        it.receive_into(buf, room, flags, |sender| {
            write_address(sender, address, length)
        })
    })
}

pub unsafe fn recvmsg(fd: c_int, message: *mut msghdr, flags: c_int) -> Option<isize> {
    // SAFETY: the caller gives a message, with its buffers, and room for an address or a null pointer.
    with_socket(fd, |it| unsafe {
        let message = &mut *message;
        (message.msg_controllen, message.msg_flags) = (0, 0);
        let mut bufs =
            Vec::from_iter(buffers(message.msg_iov, message.msg_iovlen).map(IoSliceMut::new));
        it.receive(&mut bufs, flags, |sender| {
            write_address(sender, message.msg_name.cast(), &mut message.msg_namelen)
        })
    })
}

/// A write to a runtime's eventfd is dropped: it only comes while tokio sleeps, which it never does.
#[inline]
pub unsafe fn write(fd: c_int, buf: *const u8, count: usize) -> Option<isize> {
    // SAFETY: the caller gives that many bytes.
    let send = || is_any_socket(fd).then(|| unsafe { send(fd, buf, count, 0) })?;
    is_poller(fd).then_some(count as isize).or_else(send)
}

pub unsafe fn writev(fd: c_int, bufs: *const iovec, count: c_int) -> Option<isize> {
    // SAFETY: the caller gives that many buffers.
    let send = |it: &Descriptor| unsafe { it.transmit_from(bufs, count as usize, null(), 0) };
    is_any_socket(fd).then(|| with_socket(fd, send))?
}

#[inline]
pub unsafe fn send(fd: c_int, buf: *const u8, count: usize, flags: c_int) -> Option<isize> {
    // SAFETY: the contracts are alike.
    unsafe { sendto(fd, buf, count, flags, null(), 0) }
}

#[inline]
pub unsafe fn sendto(
    fd: c_int,
    buf: *const u8,
    count: usize,
    _: c_int,
    address: *const sockaddr,
    length: u32,
) -> Option<isize> {
    let buf = iovec {
        iov_base: buf.cast_mut().cast(),
        iov_len: count,
    };
    // SAFETY: the caller gives that many bytes, and an address or a null pointer.
    with_socket(fd, |it| unsafe {
        it.transmit_from(&buf, 1, address, length)
    })
}

pub unsafe fn sendmsg(fd: c_int, message: *const msghdr, _: c_int) -> Option<isize> {
    // SAFETY: the caller gives a message, with its buffers, and an address or a null pointer.
    with_socket(fd, |it| unsafe {
        let message = &*message;
        if message.msg_controllen > 0 && it.shared.domain == libc::AF_UNIX {
            escape(
                "passing descriptors or credentials over a socket",
                "put a stand-in in its place",
            );
        }
        it.transmit_from(
            message.msg_iov,
            message.msg_iovlen,
            message.msg_name.cast(),
            message.msg_namelen,
        )
    })
}
