//! UDP, and Unix datagrams, which arrive at once and are never lost.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use microtick_common::{Key, mix};
use rustix::io::Errno;

use super::address::{self, Address, is_for_many};
use super::network::{Network, Payload, Route, arrival_of};
use super::socket::{Role, SocketState};
use super::{Fault, Kind, LATENCY, Packet};

const LONGEST_V4: usize = 65_507;
const LONGEST_V6: usize = 65_527;

#[derive(Default)]
pub(super) struct Mailbox {
    arrived: VecDeque<Datagram>,
    /// How much of the buffer is taken.
    used: usize,
    /// The Unix socket that this one is connected to.
    peer: Option<Key>,
}

impl Mailbox {
    pub(super) fn has_any(&self) -> bool {
        !self.arrived.is_empty()
    }

    /// Whether its room is another socket's, which does not know who waits for it.
    pub(super) fn has_peer(&self) -> bool {
        self.peer.is_some()
    }

    /// Where the next datagram is from, and the call that sent it.
    pub(super) fn next_sender(&self) -> Option<(Option<Address>, Option<u64>)> {
        self.arrived.front().map(|it| (it.source.clone(), it.call))
    }
}

#[derive(Clone)]
pub(super) struct Datagram {
    /// The number of the call that sent it, in a recorded run.
    call: Option<u64>,
    sender: Key,
    source: Option<Address>,
    /// A Unix datagram has none.
    destination: Option<SocketAddr>,
    bytes: Vec<u8>,
}

/// How much of a buffer a datagram takes, with the system's own notes on it.
fn cost(length: usize) -> usize {
    (length + 512).max(768)
}

fn mailbox_of(socket: &mut SocketState) -> io::Result<&mut Mailbox> {
    match &mut socket.role {
        Role::Datagram(mailbox) => Ok(mailbox),
        _ => Err(Errno::PROTOTYPE.into()),
    }
}

fn is_full(socket: &SocketState) -> bool {
    matches!(&socket.role, Role::Datagram(it) if it.used >= socket.options.recv_buffer_size)
}

impl Network {
    pub(super) fn connect_datagrams(&mut self, key: Key, address: Address) -> io::Result<()> {
        let machine = self.socket(key)?.machine;
        match &address {
            Address::Ip(to) => {
                self.check_destination(key, *to)?;
                let (from, to) = self.endpoints(key, *to)?;
                let socket = self.socket(key)?;
                (socket.local, socket.remote) = (Some(Address::Ip(from)), Some(Address::Ip(to)));
            }
            Address::Unix(path) => {
                let peer = self.socket_named(machine, path)?;
                self.check_welcome(key, peer)?;
                self.set_peer(key, peer)?;
                self.socket(key)?.remote = Some(address);
            }
        }
        Ok(())
    }

    pub(super) fn set_peer(&mut self, key: Key, peer: Key) -> io::Result<()> {
        mailbox_of(self.socket(key)?)?.peer = Some(peer);
        Ok(())
    }

    /// A Unix socket that is connected hears only its peer.
    fn check_welcome(&mut self, sender: Key, receiver: Key) -> io::Result<()> {
        match mailbox_of(self.socket(receiver)?)?.peer {
            Some(peer) if peer != sender => Err(io::ErrorKind::PermissionDenied.into()),
            _ => Ok(()),
        }
    }

    fn check_destination(&mut self, key: Key, to: SocketAddr) -> io::Result<()> {
        let socket = self.socket(key)?;
        let machine = socket.machine;
        if to.ip() == Ipv4Addr::BROADCAST && !socket.options.broadcast {
            Err(io::ErrorKind::PermissionDenied.into())
        } else if !is_for_many(to.ip()) && self.machine_at(to.ip(), machine).is_none() {
            Err(address::unreachable(to))
        } else {
            Ok(())
        }
    }

    pub(super) fn can_send(&self, mailbox: &Mailbox) -> bool {
        let peer = mailbox.peer.and_then(|peer| self.sockets.get(peer));
        peer.is_none_or(|peer| !is_full(peer) || peer.is_read_shut)
    }

    /// With no address, it goes to the connected peer.
    pub(super) fn send_datagram(
        &mut self,
        key: Key,
        bytes: &[u8],
        address: Option<Address>,
    ) -> io::Result<usize> {
        let socket = self.socket(key)?;
        socket.check_error()?;
        if socket.is_write_shut {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let (machine, peer) = (socket.machine, mailbox_of(socket)?.peer);
        match (address, peer, &socket.remote) {
            (Some(Address::Ip(to)), ..) | (None, _, &Some(Address::Ip(to))) => {
                self.send_udp(key, bytes, to)?;
            }
            (Some(Address::Unix(path)), ..) => {
                let receiver = self.socket_named(machine, &path)?;
                self.send_unix(key, bytes, receiver)?;
            }
            (None, Some(peer), _) => {
                if !self.sockets.contains(peer) {
                    let socket = self.socket(key)?;
                    (mailbox_of(socket)?.peer, socket.remote) = (None, None);
                    return Err(io::ErrorKind::ConnectionRefused.into());
                }
                self.send_unix(key, bytes, peer)?;
            }
            (None, None, _) if socket.is_unix() => return Err(io::ErrorKind::NotConnected.into()),
            (None, None, _) => return Err(Errno::DESTADDRREQ.into()),
        }
        Ok(bytes.len())
    }

    fn packet_of<'a>(&mut self, route: Route, bytes: &'a [u8]) -> Packet<'a> {
        let number = self.count(route, false);
        Packet {
            number,
            length: bytes.len(),
            bytes,
            ..route.packet(Kind::Datagram, mix(route.id(), number.into()))
        }
    }

    fn send_unix(&mut self, key: Key, bytes: &[u8], to: Key) -> io::Result<()> {
        let sender = self.socket(key)?;
        if bytes.len() > sender.options.send_buffer_size {
            return Err(Errno::MSGSIZE.into());
        }
        let (from, source) = (sender.machine, sender.local.clone());
        self.check_welcome(key, to)?;
        let receiver = self.socket(to)?;
        if receiver.is_read_shut {
            return Err(io::ErrorKind::BrokenPipe.into());
        } else if is_full(receiver) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let route = Route {
            from,
            to: receiver.machine,
            port: 0,
        };
        let packet = self.packet_of(route, bytes);
        let datagram = Datagram {
            call: self.call_underway(),
            sender: key,
            source,
            destination: None,
            bytes: bytes.to_vec(),
        };
        self.put(to, datagram);
        self.wake(to, &packet);
        Ok(())
    }

    fn send_udp(&mut self, key: Key, bytes: &[u8], to: SocketAddr) -> io::Result<()> {
        if bytes.len() > if to.is_ipv4() { LONGEST_V4 } else { LONGEST_V6 } {
            return Err(Errno::MSGSIZE.into());
        } else if to.port() == 0 {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        self.check_destination(key, to)?;
        let (source, to) = self.endpoints(key, to)?;
        let sender = self.socket(key)?;
        let from = sender.machine;
        let loops_back = match to {
            SocketAddr::V4(to) => sender.options.multicast_loop_v4 || to.ip().is_broadcast(),
            SocketAddr::V6(_) => sender.options.multicast_loop_v6,
        };
        let only = self.machine_at(to.ip(), from);
        for machine in only.map_or(0..self.hosts.len() as u32, |it| it..it + 1) {
            let is_heard = |network: &Self| {
                let is_in_reach = if machine == from {
                    loops_back
                } else {
                    !source.ip().is_loopback()
                };
                is_in_reach && network.receivers(machine, source, to).next().is_some()
            };
            if only.is_some() || is_heard(self) {
                let datagram = Datagram {
                    call: self.call_underway(),
                    sender: key,
                    source: Some(Address::Ip(source)),
                    destination: Some(to),
                    bytes: bytes.to_vec(),
                };
                let (to, port) = (machine, to.port());
                self.transmit(Route { from, to, port }, bytes, datagram);
            }
        }
        Ok(())
    }

    fn transmit(&mut self, route: Route, bytes: &[u8], datagram: Datagram) {
        let packet = self.packet_of(route, bytes);
        if self.cuts.blocks(route) || self.environment.suffers(&packet, Fault::Loss) {
            return;
        }
        let copy = self
            .environment
            .suffers(&packet, Fault::Duplication)
            .then(|| {
                let (id, kind) = (mix(packet.id, 1), Kind::Duplicate);
                (Packet { id, kind, ..packet }, datagram.clone())
            });
        for (packet, datagram) in [(packet, datagram)].into_iter().chain(copy) {
            let arrives_at = arrival_of(&*self.environment, &packet, self.now, 0);
            self.launch(route, arrives_at, Payload::Datagram(Box::new(datagram)));
        }
    }

    fn receivers(
        &self,
        machine: u32,
        from: SocketAddr,
        to: SocketAddr,
    ) -> impl Iterator<Item = Key> {
        self.sockets_at(machine, true, to)
            .filter_map(move |(key, socket)| {
                let is_wanted = socket
                    .remote
                    .as_ref()
                    .is_none_or(|it| *it == Address::Ip(from))
                    && (!to.ip().is_multicast() || socket.options.groups.contains(&to.ip()));
                is_wanted.then_some(key)
            })
    }

    pub(super) fn receive_datagram(&mut self, route: Route, datagram: Datagram) {
        let (&Some(Address::Ip(from)), Some(to)) = (&datagram.source, datagram.destination) else {
            unreachable!("only UDP takes time, and a UDP socket that sends is bound");
        };
        // No two UDP sockets share a port, since they have no option for that.
        let receiver = self.receivers(route.to, from, to).next();
        if let Some(receiver) = receiver {
            return self.put(receiver, datagram);
        }
        // Only a connected socket hears that the port was closed.
        let sender = self.sockets.get(datagram.sender);
        if sender.is_some_and(|it| it.remote == Some(Address::Ip(to))) && !is_for_many(to.ip()) {
            let arrives_at = self.now + LATENCY;
            let payload = Payload::Unreachable(datagram.sender);
            self.launch(route.reversed(), arrives_at, payload);
        }
    }

    /// UDP drops what a full buffer has no room for.
    fn put(&mut self, key: Key, datagram: Datagram) {
        let Some(socket) = self.sockets.get_mut(key) else {
            return;
        };
        if !is_full(socket)
            && let Role::Datagram(mailbox) = &mut socket.role
        {
            mailbox.used += cost(datagram.bytes.len());
            mailbox.arrived.push_back(datagram);
            self.touch(key);
        }
    }

    /// Gives the length that fitted, and the sender.
    pub(super) fn receive(
        &mut self,
        key: Key,
        buf: &mut [u8],
        peek: bool,
    ) -> io::Result<(usize, Option<Address>)> {
        let socket = self.socket(key)?;
        socket.check_error()?;
        let (is_shut, makes_room) = (socket.is_read_shut, socket.is_unix() && is_full(socket));
        let mailbox = mailbox_of(socket)?;
        let Some(Datagram { bytes, source, .. }) = mailbox.arrived.front() else {
            return if is_shut {
                Ok((0, None))
            } else {
                Err(io::ErrorKind::WouldBlock.into())
            };
        };
        let (length, source) = (buf.len().min(bytes.len()), source.clone());
        buf[..length].copy_from_slice(&bytes[..length]);
        if !peek {
            mailbox.used -= cost(bytes.len());
            mailbox.arrived.pop_front();
            if makes_room {
                self.touch_unix_senders();
            }
        }
        Ok((length, source))
    }

    /// A Unix receiver does not know who waits for its room.
    pub(super) fn touch_unix_senders(&mut self) {
        let may_wait = |it: &SocketState| it.is_unix() && it.is_datagram() && !it.epolls.is_empty();
        for key in Vec::from_iter(self.sockets.keys_where(may_wait)) {
            self.note_edge(key);
        }
    }
}
