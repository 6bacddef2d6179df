//! UDP sockets.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::{Context, Poll};

use socket2::{Domain, Type};

use super::address::{no_address, try_each};
use super::socket::Socket;
use super::{ToSocketAddrs, connect, lookup_host, sys};
use crate::Interest;
use crate::direction::Direction::Write;

/// A UDP socket. Every method takes `&self`, so tasks can share it in an `Rc`.
pub struct UdpSocket(Socket);

impl UdpSocket {
    /// Binds the first of the addresses that can be bound. Port 0 picks a free port. If cancelled,
    /// it has bound nothing.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        try_each(address, async |address| {
            let socket = sys::Socket::new(Domain::for_address(address), Type::DGRAM)?;
            socket.bind(&address.into())?;
            Self::from_sys(socket)
        })
        .await
    }

    /// Sends to, and receives only from, the first of the addresses that suits this socket. Each
    /// try takes a macrotask. If cancelled, it may or may not have taken effect.
    pub async fn connect(&self, address: impl ToSocketAddrs) -> io::Result<()> {
        try_each(address, async |address| {
            connect::datagram(&self.0, Ok(address.into())).await
        })
        .await
    }

    /// Sends one datagram to the first of the addresses that is of this socket's family, or failing
    /// that to the first. If cancelled, it has sent nothing.
    pub async fn send_to(&self, buf: &[u8], address: impl ToSocketAddrs) -> io::Result<usize> {
        let mut addresses = lookup_host(address).await?;
        let mut address = addresses.next().ok_or_else(no_address)?;
        if let Some(other) = addresses.find(|other| other.is_ipv4() != address.is_ipv4())
            && other.is_ipv4() == self.local_addr()?.is_ipv4()
        {
            address = other;
        }
        let send = || self.sys().send_to(buf, &address.into());
        self.0.source.with(Write, send).await
    }

    /// Sends to `address`, or fails with `WouldBlock`. It never waits.
    pub fn try_send_to(&self, buf: &[u8], address: SocketAddr) -> io::Result<usize> {
        let send = || self.sys().send_to(buf, &address.into());
        self.0.source.try_with(Interest::WRITABLE, send)
    }

    /// One step of [`send_to`](Self::send_to), for implementing futures and sinks.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        address: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        let send = || self.sys().send_to(buf, &address.into());
        self.0.source.poll_with(Write, cx, send)
    }

    forward! {
        /// Whether it may send to a broadcast address, `SO_BROADCAST`.
        fn broadcast(&self) -> bool;
        /// Sets whether it may send to a broadcast address, `SO_BROADCAST`.
        fn set_broadcast(&self, allowed: bool) -> ();
        /// The time to live of outgoing packets, `IP_TTL`.
        fn ttl(&self) -> u32 = ttl_v4;
        /// Sets the time to live of outgoing packets, `IP_TTL`.
        fn set_ttl(&self, ttl: u32) -> () = set_ttl_v4;
        /// Whether its IPv4 multicasts come back to this host, `IP_MULTICAST_LOOP`.
        fn multicast_loop_v4(&self) -> bool;
        /// Sets whether its IPv4 multicasts come back to this host, `IP_MULTICAST_LOOP`.
        fn set_multicast_loop_v4(&self, looped: bool) -> ();
        /// Whether its IPv6 multicasts come back to this host, `IPV6_MULTICAST_LOOP`.
        fn multicast_loop_v6(&self) -> bool;
        /// Sets whether its IPv6 multicasts come back to this host, `IPV6_MULTICAST_LOOP`.
        fn set_multicast_loop_v6(&self, looped: bool) -> ();
        /// The time to live of its IPv4 multicasts, `IP_MULTICAST_TTL`.
        fn multicast_ttl_v4(&self) -> u32;
        /// Sets the time to live of its IPv4 multicasts, `IP_MULTICAST_TTL`.
        fn set_multicast_ttl_v4(&self, ttl: u32) -> ();
        /// Joins an IPv4 multicast group on the interface with that address.
        fn join_multicast_v4(&self, group: &Ipv4Addr, interface: &Ipv4Addr) -> ();
        /// Leaves an IPv4 multicast group.
        fn leave_multicast_v4(&self, group: &Ipv4Addr, interface: &Ipv4Addr) -> ();
        /// Joins an IPv6 multicast group on the interface with that index.
        fn join_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> ();
        /// Leaves an IPv6 multicast group.
        fn leave_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> ();
    }
}

impl_socket!(UdpSocket, std::net::UdpSocket, SocketAddr);
impl_datagram!(UdpSocket, SocketAddr);
