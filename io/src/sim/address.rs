//! Names, addresses and ports.
//!
//! Machine *n* is 10.0.0.0 and fd00:: plus *n* + 1. IPv4 addresses are kept as such, even in an
//! IPv6 socket.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::rc::Rc;

use microtick_common::Key;
use rustix::io::Errno;
use socket2::SockAddr;

use super::network::Network;
use super::socket::{Family, Role, SocketState};

const FIRST_V4: u32 = Ipv4Addr::new(10, 0, 0, 1).to_bits();
const FIRST_V6: u128 = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 1).to_bits();
/// Linux's default range.
const EPHEMERAL_PORTS: RangeInclusive<u16> = 32_768..=60_999;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Address {
    Ip(SocketAddr),
    Unix(Rc<SockAddr>),
}

impl Address {
    /// Refuses an address that is not of `family`.
    pub(super) fn from_raw(raw: &SockAddr, family: Family) -> io::Result<Self> {
        match (raw.as_socket(), family) {
            (None, Family::Unix) => Ok(Self::Unix(Rc::new(raw.clone()))),
            (Some(ip @ SocketAddr::V4(_)), Family::V4) | (Some(ip), Family::V6) => {
                Ok(Self::Ip(SocketAddr::new(ip.ip().to_canonical(), ip.port())))
            }
            _ => Err(Errno::AFNOSUPPORT.into()),
        }
    }

    /// `address` as a socket of `family` shows it. `None` is the address of a socket that is not bound.
    pub(super) fn to_raw(address: Option<&Self>, family: Family) -> io::Result<SockAddr> {
        Ok(match (address, family) {
            (Some(Self::Ip(SocketAddr::V4(v4))), Family::V6) => {
                SocketAddr::from((v4.ip().to_ipv6_mapped(), v4.port())).into()
            }
            (Some(Self::Ip(address)), _) => (*address).into(),
            (Some(Self::Unix(address)), _) => (**address).clone(),
            (None, Family::Unix) => SockAddr::unix("")?,
            (None, _) => SocketAddr::new(unspecified(family), 0).into(),
        })
    }

    pub(super) fn ip(&self) -> Option<SocketAddr> {
        match self {
            Self::Ip(address) => Some(*address),
            Self::Unix(_) => None,
        }
    }

    pub(super) fn port(&self) -> u16 {
        self.ip().map_or(0, |address| address.port())
    }
}

pub(super) fn unspecified(family: Family) -> IpAddr {
    match family {
        Family::V6 => Ipv6Addr::UNSPECIFIED.into(),
        Family::V4 | Family::Unix => Ipv4Addr::UNSPECIFIED.into(),
    }
}

fn loopback(is_v6: bool) -> IpAddr {
    if is_v6 {
        Ipv6Addr::LOCALHOST.into()
    } else {
        Ipv4Addr::LOCALHOST.into()
    }
}

pub(super) fn ip_of(machine: u32, is_v6: bool) -> IpAddr {
    if is_v6 {
        Ipv6Addr::from_bits(FIRST_V6 + u128::from(machine)).into()
    } else {
        Ipv4Addr::from_bits(FIRST_V4 + machine).into()
    }
}

pub(super) fn is_for_many(ip: IpAddr) -> bool {
    ip.is_multicast() || ip == Ipv4Addr::BROADCAST
}

/// Whether `socket`, bound to `bound`, gets what is sent to `ip`. By default `::` takes IPv4 as well.
fn covers(socket: &SocketState, bound: IpAddr, ip: IpAddr) -> bool {
    let takes_both = bound.is_ipv6() && !socket.options.only_v6;
    bound == ip || (bound.is_unspecified() && (takes_both || bound.is_ipv4() == ip.is_ipv4()))
}

/// One machine's name and bound sockets.
pub(super) struct Host {
    name: Box<str>,
    /// By whether it is UDP's, and its number.
    ports: BTreeMap<(bool, u16), Vec<Key>>,
    next_port: u16,
    /// The names of Unix sockets, which stay after those have closed.
    pub(super) paths: HashMap<Rc<SockAddr>, Key>,
}

impl Host {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            ports: BTreeMap::new(),
            next_port: *EPHEMERAL_PORTS.start(),
            paths: HashMap::new(),
        }
    }

    fn free_port(&mut self, is_udp: bool) -> io::Result<u16> {
        for _ in EPHEMERAL_PORTS {
            let port = self.next_port;
            self.next_port = if port == *EPHEMERAL_PORTS.end() {
                *EPHEMERAL_PORTS.start()
            } else {
                port + 1
            };
            if !self.ports.contains_key(&(is_udp, port)) {
                return Ok(port);
            }
        }
        Err(io::ErrorKind::AddrNotAvailable.into())
    }
}

/// Looks up a machine's name or `localhost`. The port is `None` if it is still part of the name.
pub(crate) fn resolve(name: &str, port: Option<u16>) -> io::Result<SocketAddr> {
    let split = || {
        let (host, port) = name.rsplit_once(':')?;
        Some((host, port.parse().ok()?))
    };
    let Some((host, port)) = port.map(|port| (name, port)).or_else(split) else {
        let message = format!("could not resolve {name:?}: write it as `host:port`");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    };
    let is_named = |name: &str| name.eq_ignore_ascii_case(host);
    let machine = super::with(|network| network.hosts.iter().position(|it| is_named(&it.name)));
    match machine.flatten() {
        Some(machine) => Ok(SocketAddr::new(ip_of(machine as u32, false), port)),
        None if is_named("localhost") => Ok(SocketAddr::new(loopback(false), port)),
        None => Err(io::Error::other(format!(
            "could not resolve {name:?}: no simulated machine has that name; make one with \
             `sim::machine`"
        ))),
    }
}

impl Network {
    /// The machine that `ip` means on the machine `from`.
    pub(super) fn machine_at(&self, ip: IpAddr, from: u32) -> Option<u32> {
        let number = match ip {
            _ if ip.is_loopback() || ip.is_unspecified() => return Some(from),
            IpAddr::V4(ip) => ip.to_bits().wrapping_sub(FIRST_V4).into(),
            IpAddr::V6(ip) => ip.to_bits().wrapping_sub(FIRST_V6),
        };
        (number < self.hosts.len() as u128).then_some(number as u32)
    }

    pub(super) fn bind(&mut self, key: Key, mut address: Address) -> io::Result<()> {
        let socket = self.socket(key)?;
        if socket.local.is_some() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let (machine, is_udp) = (socket.machine, socket.is_datagram());
        match &mut address {
            Address::Ip(address) => {
                let ip = address.ip();
                if self.machine_at(ip, machine) != Some(machine) && !(is_udp && is_for_many(ip)) {
                    return Err(io::ErrorKind::AddrNotAvailable.into());
                } else if address.port() == 0 {
                    address.set_port(self.hosts[machine as usize].free_port(is_udp)?);
                } else if self.is_in_use(key, *address) {
                    return Err(io::ErrorKind::AddrInUse.into());
                }
                let ports = &mut self.hosts[machine as usize].ports;
                ports.entry((is_udp, address.port())).or_default().push(key);
            }
            Address::Unix(name) => self.bind_name(key, machine, name)?,
        }
        self.socket(key)?.local = Some(address);
        Ok(())
    }

    /// Whether another socket keeps this one from binding `address`, or listening there.
    pub(super) fn is_in_use(&self, key: Key, address: SocketAddr) -> bool {
        let socket = self.sockets.get(key).expect("its caller has found it");
        let mut others = self.on_port(socket.machine, socket.is_datagram(), address.port());
        others.any(|(other_key, other, ip)| {
            let (ours, theirs) = (&socket.options, &other.options);
            let is_listening = matches!(other.role, Role::Listener(_));
            let may_share = (ours.reuse_port && theirs.reuse_port)
                || (ours.reuse_address && theirs.reuse_address && !is_listening);
            let overlaps = covers(other, ip, address.ip()) || covers(socket, address.ip(), ip);
            other_key != key && !may_share && overlaps
        })
    }

    fn on_port(
        &self,
        machine: u32,
        is_udp: bool,
        port: u16,
    ) -> impl Iterator<Item = (Key, &SocketState, IpAddr)> {
        let keys = self.hosts[machine as usize].ports.get(&(is_udp, port));
        keys.into_iter().flatten().filter_map(|&key| {
            let socket = self.sockets.get(key)?;
            Some((key, socket, socket.local.as_ref()?.ip()?.ip()))
        })
    }

    /// The sockets of `machine` that get what is sent to `address`.
    pub(super) fn sockets_at(
        &self,
        machine: u32,
        is_udp: bool,
        address: SocketAddr,
    ) -> impl Iterator<Item = (Key, &SocketState)> {
        self.on_port(machine, is_udp, address.port())
            .filter_map(move |(key, socket, ip)| {
                covers(socket, ip, address.ip()).then_some((key, socket))
            })
    }

    /// Gives a socket a port of its own, unless it has one.
    pub(super) fn bind_if_unbound(&mut self, key: Key) -> io::Result<SocketAddr> {
        let socket = self.socket(key)?;
        if socket.local.is_none() {
            let any = SocketAddr::new(unspecified(socket.family), 0);
            self.bind(key, Address::Ip(any))?;
        }
        let local = self.socket(key)?.local.as_ref().and_then(Address::ip);
        local.ok_or_else(|| Errno::AFNOSUPPORT.into())
    }

    /// The source and destination of what a socket sends to `to`.
    pub(super) fn endpoints(
        &mut self,
        key: Key,
        mut to: SocketAddr,
    ) -> io::Result<(SocketAddr, SocketAddr)> {
        let (mut from, machine) = (self.bind_if_unbound(key)?, self.socket(key)?.machine);
        if to.ip().is_unspecified() {
            to.set_ip(loopback(to.is_ipv6()));
        }
        if from.ip().is_unspecified() || is_for_many(from.ip()) {
            from.set_ip(if to.ip().is_loopback() {
                loopback(to.is_ipv6())
            } else {
                ip_of(machine, to.is_ipv6())
            });
        }
        let stays = is_for_many(to.ip()) || self.machine_at(to.ip(), machine) == Some(machine);
        if (from.ip().is_loopback() && !stays) || from.is_ipv6() != to.is_ipv6() {
            Err(io::ErrorKind::InvalidInput.into())
        } else {
            Ok((from, to))
        }
    }

    pub(super) fn release_address(&mut self, key: Key, socket: &SocketState) {
        let Some(Address::Ip(address)) = socket.local else {
            return;
        };
        let ports = &mut self.hosts[socket.machine as usize].ports;
        let port = (socket.is_datagram(), address.port());
        if let Some(keys) = ports.get_mut(&port) {
            keys.retain(|&other| other != key);
            if keys.is_empty() {
                ports.remove(&port);
            }
        }
    }
}

pub(super) fn unreachable(address: SocketAddr) -> io::Error {
    io::Error::new(
        io::ErrorKind::NetworkUnreachable,
        format!(
            "no simulated machine has the address {}: use the name of one from `sim::machine`",
            address.ip()
        ),
    )
}
