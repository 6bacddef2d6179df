//! An edge-triggered epoll instance on the simulated network, for another runtime's reactor.
//!
//! As on Linux it is a descriptor itself, which is readable while it has events. So the loop hears of
//! them as it does of any source's.

use std::task::{Context, Poll};
use std::{io, mem};

use microtick_common::Key;

use super::Socket;
use super::network::Network;
use super::socket::{Family, Role};
use crate::direction::{Direction, SourceKind};
use crate::poller::Descriptor;
use crate::source::Source;
use crate::{Interest, Ready};

/// Reports each socket that it has whenever that may have become ready.
#[expect(missing_debug_implementations, reason = "no user sees one")]
pub struct Epoll {
    /// It has to be dropped before the descriptor.
    source: Source,
    socket: Socket,
    key: Key,
}

impl Epoll {
    /// Makes one on the running machine.
    pub fn new() -> io::Result<Self> {
        let socket = Socket::open(Family::Unix, Role::Epoll(Vec::new()))?;
        let descriptor = Descriptor::Simulated(socket.descriptor());
        Ok(Self {
            source: Source::new(Some(descriptor), SourceKind::Socket)?,
            key: socket.with(|_, key| Ok(key))?,
            socket,
        })
    }

    /// Has the events of `socket` carry `token`. If it is ready now, that is one.
    pub fn add(&self, socket: &Socket, token: u64) -> io::Result<()> {
        socket.with(|network, key| {
            network.socket(key)?.epolls.push((self.key, token));
            network.touch(key);
            Ok(())
        })
    }

    /// Undoes [`Self::add`], and with it the events that have not been taken.
    pub fn delete(&self, socket: &Socket, token: u64) -> io::Result<()> {
        socket.state(|socket| {
            socket.epolls.retain(|&it| it != (self.key, token));
            Ok(())
        })
    }

    /// Gives `report` the token and the readiness of the oldest events, up to `limit` of them.
    pub fn take_events(&self, limit: usize, mut report: impl FnMut(u64, Ready)) {
        let take = |network: &mut Network, _| {
            let mut edges = mem::take(
                network
                    .edges_of(self.key)
                    .ok_or_else(super::network::crashed)?,
            );
            for (key, token) in edges.drain(..limit.min(edges.len())) {
                let (socket, ready) = (network.sockets.get(key), network.readiness(key));
                if socket.is_some_and(|it| it.epolls.contains(&(self.key, token)))
                    && !ready.is_empty()
                {
                    report(token, ready);
                }
            }
            *network.edges_of(self.key).expect("it has just been found") = edges;
            Ok(())
        };
        // A crashed machine has no events.
        _ = (self.source).try_with(Interest::READABLE, || self.socket.with(take));
    }

    /// Ready if there may be events to take. Otherwise the first one wakes the task.
    pub fn poll_events(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.source.poll_with(Direction::Read, cx, || {
            if self.socket.readiness()?.is_readable() {
                Ok(())
            } else {
                Err(io::ErrorKind::WouldBlock.into())
            }
        })
    }
}

impl Network {
    fn edges_of(&mut self, epoll: Key) -> Option<&mut Vec<(Key, u64)>> {
        match &mut self.sockets.get_mut(epoll)?.role {
            Role::Epoll(edges) => Some(edges),
            _ => None,
        }
    }

    /// Gives an event to each instance that has the socket.
    #[inline(never)]
    pub(super) fn note_edge(&mut self, key: Key) {
        let mut place = 0;
        while let Some(&(epoll, token)) = self.sockets.get(key).and_then(|it| it.epolls.get(place))
        {
            if let Some(edges) = self.edges_of(epoll)
                && edges.last() != Some(&(key, token))
            {
                edges.push((key, token));
                self.touch(epoll);
            }
            place += 1;
        }
    }
}
