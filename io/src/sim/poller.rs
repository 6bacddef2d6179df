//! The simulated sockets' descriptors, and a level-triggered poller for them.

use std::{io, mem};

use microtick_common::Key;

use super::network::Network;
use super::socket::Role;
use crate::poller::{Registration, Report};

/// Stands for a descriptor. It holds only numbers, so that a `TcpSocket` stays `Send`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SimulatedDescriptor {
    pub(super) network: u64,
    pub(crate) number: u32,
}

struct Handle {
    socket: Key,
    watch: Option<Registration>,
    is_candidate: bool,
}

#[derive(Default)]
pub(super) struct Handles {
    /// By a descriptor's number.
    all: slab::Slab<Handle>,
    /// Those that may be ready, in the order in which they became so.
    candidates: Vec<u32>,
    /// Empty between looks, and kept for its memory.
    reports: Vec<Report>,
}

impl Handles {
    #[inline]
    pub(super) fn socket_of(&self, number: u32) -> Key {
        self.all[number as usize].socket
    }

    pub(super) fn sockets(&self) -> Vec<Key> {
        self.all.iter().map(|(_, it)| it.socket).collect()
    }

    #[inline]
    fn nominate(&mut self, number: u32) {
        if let Some(handle) = self.all.get_mut(number as usize)
            && handle.watch.is_some()
            && !mem::replace(&mut handle.is_candidate, true)
        {
            self.candidates.push(number);
        }
    }
}

impl Network {
    pub(super) fn open_descriptor(&mut self, socket: Key) -> SimulatedDescriptor {
        let handle = Handle {
            socket,
            watch: None,
            is_candidate: false,
        };
        let number = self.handles.all.insert(handle) as u32;
        if let Some(socket) = self.sockets.get_mut(socket) {
            socket.handles.push(number);
        }
        let network = self.id;
        SimulatedDescriptor { network, number }
    }

    pub(super) fn close_descriptor(&mut self, number: u32) {
        let handle = self.handles.all.remove(number as usize);
        if handle.is_candidate {
            self.handles.candidates.retain(|&other| other != number);
        }
        if let Some(socket) = self.sockets.get_mut(handle.socket) {
            socket.handles.retain(|&other| other != number);
            if socket.handles.is_empty() {
                self.close(handle.socket, false);
            }
        }
    }

    /// Call it when a socket may have become ready.
    #[inline]
    pub(super) fn touch(&mut self, key: Key) {
        if let Some(socket) = self.sockets.get(key) {
            socket
                .handles
                .iter()
                .for_each(|&number| self.handles.nominate(number));
            if !socket.epolls.is_empty() {
                self.note_edge(key);
            }
        }
    }

    /// Reports what is ready now, and forgets the candidates that are not.
    pub(super) fn look(&mut self, mut report: impl FnMut(Report)) {
        self.catch_up();
        let mut candidates = mem::take(&mut self.handles.candidates);
        candidates.retain(|&number| {
            let socket = self.handles.socket_of(number);
            let ready = self.readiness(socket);
            let handle = &mut self.handles.all[number as usize];
            let (index, [reads, writes]) = handle
                .watch
                .map(|it| (it.index, it.interest))
                .unwrap_or_default();
            let is_ready = [
                reads && (ready.is_readable() || ready.is_error()),
                writes && (ready.is_writable() || ready.is_error()),
            ];
            if is_ready != [false; 2] {
                report(Report { index, is_ready });
            }
            let role = || self.sockets.get(socket).map(|socket| &socket.role);
            handle.is_candidate = is_ready != [false; 2]
                || (writes && matches!(role(), Some(Role::Datagram(it)) if it.has_peer()));
            handle.is_candidate
        });
        self.handles.candidates = candidates;
    }
}

impl SimulatedDescriptor {
    /// Lends the network that it belongs to, if this thread still has that.
    #[inline]
    pub(super) fn with_network<R>(
        self,
        f: impl FnOnce(&mut Network) -> io::Result<R>,
    ) -> io::Result<R> {
        let result = super::with(|network| (network.id == self.network).then(|| f(network)));
        result.flatten().unwrap_or_else(|| {
            Err(io::Error::other(
                "a simulated socket works only in the run and on the thread that made it: make it \
                 inside the test",
            ))
        })
    }

    /// Fails if it is used outside its run.
    pub(crate) fn check_network(self) -> io::Result<()> {
        self.with_network(|_| Ok(()))
    }

    /// Has it reported as `watch` says, or no longer.
    pub(crate) fn watch(self, watch: Option<Registration>) -> io::Result<()> {
        self.with_network(|network| {
            network.handles.all[self.number as usize].watch = watch;
            network.handles.nominate(self.number);
            Ok(())
        })
    }
}

/// Reports what is ready now. `report` may change what is watched.
pub(crate) fn look(report: impl FnMut(Report)) {
    let found = super::with(|network| {
        let mut reports = mem::take(&mut network.handles.reports);
        network.look(|found| reports.push(found));
        reports
    });
    let mut reports = found.unwrap_or_default();
    reports.drain(..).for_each(report);
    super::with(|network| network.handles.reports = reports);
}
