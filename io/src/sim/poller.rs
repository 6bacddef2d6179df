//! The simulated sockets' descriptors, and a level-triggered poller for them.

use std::{io, mem};

use microtick_common::Key;

use super::network::Network;
use super::socket::{Role, SocketState};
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
}

impl Handles {
    #[inline]
    pub(super) fn socket_of(&self, number: u32) -> Key {
        self.all[number as usize].socket
    }

    pub(super) fn sockets(&self) -> Vec<Key> {
        self.all.iter().map(|(_, it)| it.socket).collect()
    }

    /// Spares the next look a descriptor whose read has just found nothing, if that is quickly done.
    #[inline]
    pub(super) fn note_empty(&mut self, number: u32) {
        let handle = &mut self.all[number as usize];
        if self.candidates.last() == Some(&number) && handle.watch.is_some_and(|it| !it.interest[1])
        {
            self.candidates.pop();
            handle.is_candidate = false;
        }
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
    #[inline(always)]
    pub(super) fn touch(&mut self, key: Key) {
        if let Some(socket) = self.sockets.get(key) {
            for &number in &socket.handles {
                self.handles.nominate(number);
            }
            if !socket.epolls.is_empty() {
                self.note_edge(key);
            }
        }
    }

    /// Reports the first candidate from `next` on that is ready. Those that stay candidates move
    /// down to `kept`, and once none is left the others are forgotten.
    #[inline(always)]
    fn next_report(&mut self, Cursor { kept, next }: &mut Cursor) -> Option<Report> {
        while let Some(&number) = self.handles.candidates.get(*next) {
            *next += 1;
            let (report, stays) = self.examine(number);
            if stays {
                self.handles.candidates[*kept] = number;
                *kept += 1;
            } else {
                self.handles.all[number as usize].is_candidate = false;
            }
            if report.is_ready != [false; 2] {
                return Some(report);
            }
        }
        self.handles.candidates.truncate(*kept);
        None
    }

    /// What is ready of all that is watched for, and whether to look again with no [`Self::touch`].
    #[inline(always)]
    fn examine(&self, number: u32) -> (Report, bool) {
        let handle = &self.handles.all[number as usize];
        let watch = handle.watch.map(|it| (it.index, it.interest));
        let (index, [reads, writes]) = watch.unwrap_or_default();
        let socket = self.sockets.get(handle.socket);
        let can_read = reads && socket.is_none_or(SocketState::can_read);
        let (can_write, is_polled) = if writes {
            self.can_write(handle.socket)
        } else {
            (false, false)
        };
        let is_ready = [can_read, can_write];
        (
            Report { index, is_ready },
            can_read || can_write || is_polled,
        )
    }

    /// Also says whether its room depends on a peer, which does not tell it.
    #[inline(never)]
    fn can_write(&self, key: Key) -> (bool, bool) {
        let (ready, role) = (
            self.readiness(key),
            self.sockets.get(key).map(|it| &it.role),
        );
        let has_peer = matches!(role, Some(Role::Datagram(it)) if it.has_peer());
        (ready.is_writable() || ready.is_error(), has_peer)
    }

    #[inline]
    pub(super) fn is_any_ready(&mut self) -> bool {
        self.catch_up();
        let (mut cursor, mut is_any_ready) = (Cursor::default(), false);
        while self.next_report(&mut cursor).is_some() {
            is_any_ready = true;
        }
        is_any_ready
    }
}

/// How far a look has come through the candidates.
#[derive(Default)]
struct Cursor {
    kept: usize,
    next: usize,
}

impl SimulatedDescriptor {
    /// Lends the network that it belongs to, if this thread still has that.
    #[inline(always)]
    pub(super) fn with_network<R>(
        self,
        f: impl FnOnce(&mut Network) -> io::Result<R>,
    ) -> io::Result<R> {
        super::NETWORK.with(
            #[inline(always)]
            |network| match &mut *network.borrow_mut() {
                Some(network) if network.id == self.network => f(network),
                _ => Err(outside_its_run()),
            },
        )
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

#[cold]
fn outside_its_run() -> io::Error {
    io::Error::other(
        "a simulated socket works only in the run and on the thread that made it: make it inside \
         the test",
    )
}

/// Reports what is ready now. `report` may change what is watched.
#[inline(never)]
pub(crate) fn look(mut report: impl FnMut(Report)) {
    super::with(Network::catch_up);
    let mut cursor = Cursor::default();
    while let Some(Some(found)) = super::with(
        #[inline(always)]
        |network| network.next_report(&mut cursor),
    ) {
        report(found);
    }
}
