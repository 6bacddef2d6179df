//! The simulated sockets' descriptors, and a level-triggered poller for them.

use std::mem;

use microtick_common::Key;

use super::network::Network;
use super::socket::Role;
use crate::poller::Report;

/// Stands for a descriptor. It holds only numbers, so that a `TcpSocket` stays `Send`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor {
    pub(super) network: u64,
    pub(crate) number: u32,
}

struct Handle {
    socket: Key,
    /// The index of the source that waits on it, and for which directions.
    watch: Option<(u32, [bool; 2])>,
    is_candidate: bool,
}

#[derive(Default)]
pub(super) struct Handles {
    /// By a descriptor's number.
    all: Vec<Option<Handle>>,
    free: Vec<u32>,
    /// Those that may be ready, in the order in which they became so.
    candidates: Vec<u32>,
    /// Reused by each look.
    reports: Vec<Report>,
}

impl Handles {
    #[inline]
    pub(super) fn socket_of(&self, number: u32) -> Key {
        let handle = self.all[number as usize].as_ref();
        handle.expect("its descriptor is open").socket
    }

    pub(super) fn sockets(&self) -> Vec<Key> {
        self.all.iter().flatten().map(|it| it.socket).collect()
    }

    #[inline]
    fn nominate(&mut self, number: u32) {
        if let Some(handle) = &mut self.all[number as usize]
            && handle.watch.is_some()
            && !mem::replace(&mut handle.is_candidate, true)
        {
            self.candidates.push(number);
        }
    }
}

impl Network {
    pub(super) fn open_descriptor(&mut self, socket: Key) -> Descriptor {
        let Handles { all, free, .. } = &mut self.handles;
        let number = free.pop().unwrap_or_else(|| {
            all.push(None);
            (all.len() - 1) as u32
        });
        all[number as usize] = Some(Handle {
            socket,
            watch: None,
            is_candidate: false,
        });
        if let Some(socket) = self.sockets.get_mut(socket) {
            socket.handles.push(number);
        }
        let network = self.id;
        Descriptor { network, number }
    }

    pub(super) fn close_descriptor(&mut self, number: u32) {
        let handle = self.handles.all[number as usize].take();
        let handle = handle.expect("it is closed once");
        if handle.is_candidate {
            self.handles.candidates.retain(|&other| other != number);
        }
        self.handles.free.push(number);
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
            (socket.handles.iter()).for_each(|&number| self.handles.nominate(number));
        }
    }

    /// Finds the reports, and forgets the candidates that have none.
    fn scan(&mut self) {
        let mut candidates = mem::take(&mut self.handles.candidates);
        self.handles.reports.clear();
        candidates.retain(|&number| {
            let socket = self.handles.socket_of(number);
            let ready = self.readiness(socket);
            let handle = self.handles.all[number as usize].as_mut();
            let handle = handle.expect("a candidate is open");
            let (index, [reads, writes]) = handle.watch.unwrap_or_default();
            let is_ready = [
                reads && (ready.is_readable() || ready.is_error()),
                writes && (ready.is_writable() || ready.is_error()),
            ];
            let role = || self.sockets.get(socket).map(|socket| &socket.role);
            handle.is_candidate = is_ready != [false; 2]
                || (writes && matches!(role(), Some(Role::Datagram(it)) if it.has_peer()));
            let stays = handle.is_candidate;
            if is_ready != [false; 2] {
                self.handles.reports.push(Report { index, is_ready });
            }
            stays
        });
        self.handles.candidates = candidates;
    }

    pub(super) fn is_any_ready(&mut self) -> bool {
        self.catch_up();
        !self.handles.candidates.is_empty() && {
            self.scan();
            !self.handles.reports.is_empty()
        }
    }
}

impl Descriptor {
    /// Whether it belongs to the network that this thread has now.
    pub(crate) fn is_current(self) -> bool {
        super::with(|network| network.id) == Some(self.network)
    }

    /// Reports it to the source with this index, for these directions, or no longer.
    pub(crate) fn watch(self, watch: Option<(u32, [bool; 2])>) {
        super::with(|network| {
            if network.id == self.network
                && let Some(handle) = &mut network.handles.all[self.number as usize]
            {
                handle.watch = watch;
                network.handles.nominate(self.number);
            }
        });
    }
}

/// Reports what is ready now.
pub(crate) fn look(report: impl FnMut(Report)) {
    let reports = super::with(|network| {
        network.catch_up();
        network.scan();
        mem::take(&mut network.handles.reports)
    });
    let mut reports = reports.unwrap_or_default();
    reports.drain(..).for_each(report);
    super::with(|network| network.handles.reports = reports);
}
