//! A socket that is the system's, or if it was made during a simulation, a simulated one.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown};
use std::time::Duration;

use socket2::{Domain, SockAddr, Type};

use super::system;
use crate::poller::{Descriptor, impl_descriptor};
use crate::{Ready, sim};

pub(in crate::net) enum Socket {
    Real(system::Socket),
    Simulated(sim::Socket),
}

use Socket::{Real, Simulated};

impl Socket {
    pub(in crate::net) fn new(domain: Domain, kind: Type) -> io::Result<Self> {
        if sim::is_on() {
            sim::Socket::new(domain, kind).map(Simulated)
        } else {
            system::Socket::new(domain, kind).map(Real)
        }
    }

    #[cfg(unix)]
    pub(in crate::net) fn pair(kind: Type) -> io::Result<(Self, Self)> {
        if sim::is_on() {
            sim::Socket::pair(kind).map(|(a, b)| (Simulated(a), Simulated(b)))
        } else {
            system::Socket::pair(kind).map(|(a, b)| (Real(a), Real(b)))
        }
    }

    pub(in crate::net) fn from_std(socket: impl Into<socket2::Socket>) -> Self {
        Real(system::Socket::from_std(socket))
    }

    pub(in crate::net) fn into_std<T: From<socket2::Socket>>(self) -> io::Result<T> {
        match self {
            Real(socket) => socket.into_std(),
            Simulated(_) => Err(sim::unsupported(
                "`into_std`, which needs a real descriptor,",
            )),
        }
    }

    pub(in crate::net) fn try_clone(&self) -> io::Result<Self> {
        match self {
            Real(socket) => socket.try_clone().map(Real),
            Simulated(socket) => socket.try_clone().map(Simulated),
        }
    }

    pub(in crate::net) fn accept(&self) -> io::Result<(Self, SockAddr)> {
        match self {
            Real(socket) => socket.accept().map(|(it, peer)| (Real(it), peer)),
            Simulated(socket) => socket.accept().map(|(it, peer)| (Simulated(it), peer)),
        }
    }

    pub(in crate::net) fn descriptor(&self) -> Descriptor {
        match self {
            Real(socket) => socket.descriptor(),
            Simulated(socket) => Descriptor::Simulated(socket.descriptor()),
        }
    }

    #[cfg(unix)]
    pub(in crate::net) fn peer_cred(&self) -> io::Result<super::UCred> {
        match self {
            Real(socket) => socket.peer_cred(),
            Simulated(_) => Ok(super::UCred::of_this_process()),
        }
    }

    fn real(&self) -> &system::Socket {
        match self {
            Real(socket) => socket,
            Simulated(_) => panic!("{}", sim::unsupported("a call on a socket's descriptor")),
        }
    }
}

impl_descriptor!(Socket, |socket| socket.real());

/// A real socket that was made before the simulation must not reach the network during it.
#[inline]
fn outside_simulation(socket: &system::Socket) -> io::Result<&system::Socket> {
    if sim::is_on() {
        Err(sim::unsupported("a real socket"))
    } else {
        Ok(socket)
    }
}

macro_rules! dispatch {
    ($($(#[$cfg:meta])* fn $name:ident($($arg:ident: $type:ty),*) -> $output:ty;)*) => {
        impl Socket {$(
            $(#[$cfg])*
            #[inline]
            pub(in crate::net) fn $name(&self $(, $arg: $type)*) -> io::Result<$output> {
                match self {
                    Real(socket) => outside_simulation(socket)?.$name($($arg),*),
                    Simulated(socket) => socket.$name($($arg),*),
                }
            }
        )*}
    };
}

dispatch! {
    fn set_nonblocking() -> ();
    fn bind(address: &SockAddr) -> ();
    fn listen(backlog: u32) -> ();
    fn connect(address: &SockAddr) -> bool;
    fn shutdown(how: Shutdown) -> ();
    fn read(buf: &mut [u8]) -> usize;
    fn read_vectored(bufs: &mut [IoSliceMut<'_>]) -> usize;
    fn peek(buf: &mut [u8]) -> usize;
    fn recv(buf: &mut [u8], peek: bool) -> usize;
    fn recv_from(buf: &mut [u8], peek: bool) -> (usize, SockAddr);
    fn send(buf: &[u8]) -> usize;
    fn send_vectored(bufs: &[IoSlice<'_>]) -> usize;
    fn send_to(buf: &[u8], address: &SockAddr) -> usize;
    fn readiness() -> Ready;
    fn local_addr() -> SockAddr;
    fn peer_addr() -> SockAddr;
    fn take_error() -> Option<io::Error>;
    fn ttl_v4() -> u32;
    fn set_ttl_v4(ttl: u32) -> ();
    fn tcp_nodelay() -> bool;
    fn set_tcp_nodelay(on: bool) -> ();
    fn linger() -> Option<Duration>;
    fn set_linger(limit: Option<Duration>) -> ();
    fn keepalive() -> bool;
    fn set_keepalive(on: bool) -> ();
    fn reuse_address() -> bool;
    fn set_reuse_address(on: bool) -> ();
    #[cfg(unix)]
    fn reuse_port() -> bool;
    #[cfg(unix)]
    fn set_reuse_port(on: bool) -> ();
    fn send_buffer_size() -> usize;
    fn set_send_buffer_size(bytes: usize) -> ();
    fn recv_buffer_size() -> usize;
    fn set_recv_buffer_size(bytes: usize) -> ();
    fn broadcast() -> bool;
    fn set_broadcast(on: bool) -> ();
    fn multicast_loop_v4() -> bool;
    fn set_multicast_loop_v4(on: bool) -> ();
    fn multicast_loop_v6() -> bool;
    fn set_multicast_loop_v6(on: bool) -> ();
    fn multicast_ttl_v4() -> u32;
    fn set_multicast_ttl_v4(ttl: u32) -> ();
    fn join_multicast_v4(group: &Ipv4Addr, interface: &Ipv4Addr) -> ();
    fn leave_multicast_v4(group: &Ipv4Addr, interface: &Ipv4Addr) -> ();
    fn join_multicast_v6(group: &Ipv6Addr, interface: u32) -> ();
    fn leave_multicast_v6(group: &Ipv6Addr, interface: u32) -> ();
}
