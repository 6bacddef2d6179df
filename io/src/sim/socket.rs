//! What the system would know of one socket.

use std::io;
use std::net::Shutdown;

use microtick_common::Key;

use super::address::Address;
use super::connection::Listener;
use super::datagram::Mailbox;
use super::network::Network;
use super::options::Options;
use super::stream::Stream;
use crate::Ready;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    V4,
    V6,
    Unix,
}

pub(super) enum Role {
    /// A stream socket that neither listens nor connects yet.
    Unconnected,
    Listener(Listener),
    Stream(Stream),
    Datagram(Mailbox),
    /// With each socket that may have become ready, and its token.
    Epoll(Vec<(Key, u64)>),
}

pub(super) struct SocketState {
    pub(super) machine: u32,
    pub(super) family: Family,
    pub(super) role: Role,
    pub(super) local: Option<Address>,
    pub(super) remote: Option<Address>,
    pub(super) error: Option<io::ErrorKind>,
    pub(super) is_read_shut: bool,
    pub(super) is_write_shut: bool,
    /// A Unix socket whose wake is late does not count as readable until then.
    pub(super) wakes_at: Option<u64>,
    pub(super) options: Options,
    /// The numbers of its descriptors.
    pub(super) handles: Vec<u32>,
    /// The epoll instances that have it, and its token in each.
    pub(super) epolls: Vec<(Key, u64)>,
}

impl SocketState {
    pub(super) fn new(machine: u32, family: Family, role: Role) -> Self {
        Self {
            machine,
            family,
            role,
            local: None,
            remote: None,
            error: None,
            is_read_shut: false,
            is_write_shut: false,
            wakes_at: None,
            options: Options::default(),
            handles: Vec::new(),
            epolls: Vec::new(),
        }
    }

    pub(super) fn is_unix(&self) -> bool {
        self.family == Family::Unix
    }

    pub(super) fn is_datagram(&self) -> bool {
        matches!(self.role, Role::Datagram(_))
    }

    /// Whether it has data, and whether no more will come.
    #[inline]
    fn input(&self) -> (bool, bool) {
        let (has_data, has_ended) = match &self.role {
            Role::Unconnected => (false, true),
            Role::Listener(listener) => (!listener.waiting.is_empty(), false),
            Role::Stream(stream) => (stream.arrived > 0, stream.has_ended),
            Role::Datagram(mailbox) => (mailbox.has_any(), false),
            Role::Epoll(edges) => (!edges.is_empty(), false),
        };
        (has_data, has_ended || self.is_read_shut)
    }

    /// Whether the poller reports it to a reader.
    #[inline]
    pub(super) fn can_read(&self) -> bool {
        (self.input() != (false, false) || self.error.is_some()) && self.wakes_at.is_none()
    }

    /// Returns the error that was left for the next call, once.
    #[inline]
    pub(super) fn check_error(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), |kind| Err(kind.into()))
    }
}

impl Network {
    /// What `poll` would say.
    pub(super) fn readiness(&self, key: Key) -> Ready {
        let Some(socket) = self.sockets.get(key) else {
            return Ready::READ_CLOSED | Ready::WRITE_CLOSED | Ready::ERROR;
        };
        let has_room = match &socket.role {
            Role::Unconnected => true,
            Role::Listener(_) | Role::Epoll(_) => false,
            Role::Stream(stream) => stream.has_room(),
            Role::Datagram(mailbox) => self.can_send(mailbox),
        };
        let (has_data, is_read_closed) = socket.input();
        let when = |is_so, flag| if is_so { flag } else { Ready::EMPTY };
        let writable = when(has_room || socket.is_write_shut, Ready::WRITABLE);
        if socket.wakes_at.is_some() {
            return writable;
        }
        when(has_data, Ready::READABLE)
            | writable
            | when(is_read_closed, Ready::READ_CLOSED)
            | when(is_read_closed && socket.is_write_shut, Ready::WRITE_CLOSED)
            | when(socket.error.is_some(), Ready::ERROR)
    }

    /// Whether a TCP socket has a connection that has neither failed nor finished.
    pub(super) fn is_connected(&self, key: Key) -> bool {
        self.sockets.get(key).is_some_and(|socket| {
            matches!(&socket.role, Role::Stream(it) if it.is_open()) && !socket.is_finished()
        })
    }

    pub(super) fn shutdown(&mut self, key: Key, how: Shutdown) -> io::Result<()> {
        if !self.socket(key)?.is_unix() && !self.is_connected(key) {
            return Err(io::ErrorKind::NotConnected.into());
        }
        let socket = self.socket(key)?;
        let (reads, writes) = (how != Shutdown::Write, how != Shutdown::Read);
        let (ends, is_unix) = (writes && !socket.is_write_shut, socket.is_unix());
        socket.is_read_shut |= reads;
        socket.is_write_shut |= writes;
        if let Role::Stream(stream) = &socket.role
            && let Some(peer) = stream.peer
        {
            if ends {
                self.send_end_from(key, peer);
            }
            if reads && is_unix {
                self.stop_writes(peer);
            }
        }
        self.touch(key);
        Ok(())
    }
}
