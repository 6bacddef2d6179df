//! A simulated socket, with the methods of the system's.

#![expect(missing_docs, reason = "each method is the system call of its name")]

use std::io::{self, IoSlice, IoSliceMut};
use std::net::Shutdown;

use microtick_common::Key;
use socket2::{Domain, SockAddr, Type};

use super::address::Address;
use super::calls::{NO_BYTES, Verb};
use super::datagram::Mailbox;
use super::network::{self, Network};
use super::poller::SimulatedDescriptor;
use super::socket::{Family, Role, SocketState};
use crate::net::MOST_BUFFERS;
use crate::{Interest, Ready};

#[derive(Debug)]
pub struct Socket(SimulatedDescriptor);

/// Making and unmaking.
impl Socket {
    pub fn new(domain: Domain, kind: Type) -> io::Result<Self> {
        let family = match domain {
            Domain::IPV4 => Family::V4,
            Domain::IPV6 => Family::V6,
            _ => Family::Unix,
        };
        let role = match kind {
            Type::DGRAM => Role::Datagram(Mailbox::default()),
            _ => Role::Unconnected,
        };
        Self::open(family, role)
    }

    pub(super) fn open(family: Family, role: Role) -> io::Result<Self> {
        let descriptor = super::with(|network| {
            let machine = network.environment.machine()?;
            let key = network
                .sockets
                .insert(SocketState::new(machine, family, role));
            Some(network.open_descriptor(key))
        });
        descriptor.flatten().map(Self).ok_or_else(network::crashed)
    }

    #[cfg(unix)]
    pub fn pair(kind: Type) -> io::Result<(Self, Self)> {
        let (one, other) = (
            Self::new(Domain::UNIX, kind)?,
            Self::new(Domain::UNIX, kind)?,
        );
        let other_key = other.with(|_, key| Ok(key))?;
        one.with(|network, key| match kind {
            Type::DGRAM => network
                .set_peer(key, other_key)
                .and(network.set_peer(other_key, key)),
            _ => network.pair_streams(key, other_key),
        })?;
        Ok((one, other))
    }

    pub(crate) fn descriptor(&self) -> SimulatedDescriptor {
        self.0
    }

    #[inline(always)]
    pub(super) fn with<R>(
        &self,
        f: impl FnOnce(&mut Network, Key) -> io::Result<R>,
    ) -> io::Result<R> {
        self.0.with_network(
            #[inline(always)]
            |network| {
                network.catch_up();
                let key = network.handles.socket_of(self.0.number);
                f(network, key)
            },
        )
    }

    pub(super) fn state<R>(
        &self,
        f: impl FnOnce(&mut SocketState) -> io::Result<R>,
    ) -> io::Result<R> {
        self.with(|network, key| f(network.socket(key)?))
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.with(|network, key| Ok(Self(network.open_descriptor(key))))
    }

    pub(crate) fn set_nonblocking(&self) -> io::Result<()> {
        Ok(())
    }

    pub fn bind(&self, address: &SockAddr) -> io::Result<()> {
        self.call_to(Verb::Bind, Some(address), NO_BYTES, |network, key| {
            let address = Address::from_raw(address, network.socket(key)?.family)?;
            network.bind(key, address)
        })
    }

    pub fn listen(&self, backlog: u32) -> io::Result<()> {
        self.call(Verb::Listen, |network, key| network.listen(key, backlog))
    }

    pub fn accept(&self) -> io::Result<(Self, SockAddr)> {
        self.call(Verb::Accept, |network, key| {
            let accepted = network.accept(key)?;
            let socket = network.socket(accepted)?;
            let address = Address::to_raw(socket.remote.as_ref(), socket.family)?;
            Ok((Self(network.open_descriptor(accepted)), address))
        })
    }

    pub fn connect(&self, address: &SockAddr) -> io::Result<bool> {
        self.call_to(Verb::Connect, Some(address), NO_BYTES, |network, key| {
            let socket = network.socket(key)?;
            let address = Address::from_raw(address, socket.family)?;
            if socket.is_datagram() {
                network.connect_datagrams(key, address).map(|()| false)
            } else {
                network.connect_stream(key, address)
            }
        })
    }

    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.call(how.into(), |network, key| network.shutdown(key, how))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        _ = self.call(Verb::Close, |network, _| {
            network.close_descriptor(self.0.number);
            Ok(())
        });
    }
}

/// Moving data.
impl Socket {
    #[inline(never)]
    pub fn read(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.call_into(
            &mut [buf],
            false,
            #[inline(always)]
            |network, key, bufs| network.read(key, &mut [IoSliceMut::new(bufs[0])], false),
        )
    }

    pub fn read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let count = bufs.len().min(MOST_BUFFERS);
        self.call_into(&mut bufs[..count], false, |network, key, bufs| {
            network.read(key, bufs, false)
        })
    }

    pub fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.call_into(&mut [IoSliceMut::new(buf)], true, |network, key, bufs| {
            network.read(key, bufs, true)
        })
    }

    pub fn recv(&self, buf: &mut [u8], peek: bool) -> io::Result<usize> {
        self.call_into(&mut [buf], peek, |network, key, bufs| {
            Ok(network.receive(key, bufs[0], peek)?.0)
        })
    }

    pub fn recv_from(&self, buf: &mut [u8], peek: bool) -> io::Result<(usize, SockAddr)> {
        self.call_into(&mut [buf], peek, |network, key, bufs| {
            let (length, sender) = network.receive(key, bufs[0], peek)?;
            let family = network.socket(key)?.family;
            Ok((length, Address::to_raw(sender.as_ref(), family)?))
        })
    }

    #[inline(never)]
    pub fn send(&self, buf: &[u8]) -> io::Result<usize> {
        self.call_to(
            Verb::Write,
            None,
            &[buf],
            #[inline(always)]
            |network, key| {
                if network.socket(key)?.is_datagram() {
                    network.send_datagram(key, buf, None)
                } else {
                    network.write(key, &[IoSlice::new(buf)])
                }
            },
        )
    }

    pub fn send_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        if bufs.iter().all(|buf| buf.is_empty()) {
            return Ok(0);
        }
        self.call_to(Verb::Write, None, bufs, |network, key| {
            network.write(key, &bufs[..bufs.len().min(MOST_BUFFERS)])
        })
    }

    pub fn send_to(&self, buf: &[u8], address: &SockAddr) -> io::Result<usize> {
        self.call_to(Verb::Write, Some(address), &[buf], |network, key| {
            let address = Address::from_raw(address, network.socket(key)?.family)?;
            network.send_datagram(key, buf, Some(address))
        })
    }

    /// Gives each epoll instance that has it another event, if it is still ready for `interest`.
    pub fn repeat_edge(&self, interest: Interest) {
        _ = self.with(|network, key| {
            let ready = network.readiness(key);
            if (interest.is_readable() && ready.is_readable())
                || (interest.is_writable() && ready.is_writable())
            {
                network.note_edge(key);
            }
            Ok(())
        });
    }

    pub fn readiness(&self) -> io::Result<Ready> {
        self.with(|network, key| Ok(network.readiness(key)))
    }
}

/// Addresses and errors.
impl Socket {
    pub fn local_addr(&self) -> io::Result<SockAddr> {
        self.state(|socket| Address::to_raw(socket.local.as_ref(), socket.family))
    }

    pub fn peer_addr(&self) -> io::Result<SockAddr> {
        self.with(|network, key| {
            let has_connection = network.is_connected(key);
            let socket = network.socket(key)?;
            let is_connected = match &socket.role {
                Role::Stream(_) => has_connection || socket.is_unix(),
                Role::Datagram(mailbox) => socket.remote.is_some() || mailbox.has_peer(),
                Role::Unconnected | Role::Listener(_) | Role::Epoll(_) => false,
            };
            if is_connected {
                Address::to_raw(socket.remote.as_ref(), socket.family)
            } else {
                Err(io::ErrorKind::NotConnected.into())
            }
        })
    }

    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.call(Verb::TakeError, |network, key| {
            Ok(network.socket(key)?.check_error().err())
        })
    }
}
