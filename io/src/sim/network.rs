//! The machines, and the packets on their way between them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::mem;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use microtick_common::{Key, Slab, mix};

use super::address::Host;
use super::connection::Request;
use super::datagram::Datagram;
use super::poller::Handles;
use super::socket::{Role, SocketState};
use super::{Environment, Kind, LATENCY, Packet};

pub(super) struct Network {
    /// Tells this network's sockets from those of other runs and threads.
    pub(super) id: u64,
    pub(super) environment: Rc<dyn Environment>,
    pub(super) hosts: Vec<Host>,
    pub(super) sockets: Slab<SocketState>,
    pub(super) handles: Handles,
    /// In order of arrival.
    flights: VecDeque<Flight>,
    sent: u64,
    partitions: BTreeSet<[u32; 2]>,
    /// What has run into a partition.
    held: Vec<Flight>,
    /// How many connections or datagrams each route has had.
    counts: BTreeMap<(Route, bool), u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    pub(super) from: u32,
    pub(super) to: u32,
    pub(super) port: u16,
}

impl Route {
    pub(super) fn reversed(self) -> Self {
        Self {
            from: self.to,
            to: self.from,
            port: self.port,
        }
    }

    pub(super) fn id(self) -> u64 {
        let machines = mix(self.from.into(), self.to.into());
        mix(machines, self.port.into())
    }

    /// A packet with no bytes. `id` need not tell it from those of other kinds.
    pub(super) fn packet(self, kind: Kind, id: u64) -> Packet<'static> {
        Packet {
            id: mix(id, kind as u64),
            kind,
            from: self.from,
            to: self.to,
            port: self.port,
            connection: 0,
            number: 0,
            length: 0,
            bytes: &[],
        }
    }

    fn pair(self) -> [u32; 2] {
        pair(self.from, self.to)
    }
}

fn pair(one: u32, other: u32) -> [u32; 2] {
    [one.min(other), one.max(other)]
}

struct Flight {
    arrives_at: u64,
    /// Orders those that arrive together.
    number: u64,
    route: Route,
    payload: Payload,
}

/// A key is that of the receiving socket.
pub(super) enum Payload {
    Connect(Box<Request>),
    Accept(Key),
    /// The bytes are in the receiver's buffer already, behind those that have arrived.
    Segment {
        to: Key,
        from: Key,
        length: usize,
    },
    End(Key),
    Reset(Key),
    Datagram(Box<Datagram>),
    /// Nobody had the port to which this socket sent a datagram.
    Unreachable(Key),
}

impl Network {
    pub(super) fn new(environment: Rc<dyn Environment>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            environment,
            hosts: Vec::new(),
            sockets: Slab::new(),
            handles: Handles::default(),
            flights: VecDeque::new(),
            sent: 0,
            partitions: BTreeSet::new(),
            held: Vec::new(),
            counts: BTreeMap::new(),
        }
    }

    pub(super) fn add_machine(&mut self, name: &str) {
        self.hosts.push(Host::new(name));
    }

    /// A socket that has a handle is only ever missing because of a crash.
    #[inline]
    pub(super) fn socket(&mut self, key: Key) -> io::Result<&mut SocketState> {
        self.sockets.get_mut(key).ok_or_else(crashed)
    }

    /// Counts one more connection, or datagram, on `route`.
    pub(super) fn count(&mut self, route: Route, is_stream: bool) -> u32 {
        let count = self.counts.entry((route, is_stream)).or_default();
        *count = count.wrapping_add(1);
        *count
    }

    /// When `packet` arrives, which is no sooner than `after`.
    #[inline]
    pub(super) fn arrival_of(&self, packet: &Packet<'_>, after: u64) -> u64 {
        let now = self.environment.now();
        let earliest = after.max(now + LATENCY);
        earliest.max(now + self.environment.delay(packet, earliest))
    }

    #[inline]
    pub(super) fn launch(&mut self, route: Route, arrives_at: u64, payload: Payload) {
        self.sent += 1;
        self.enqueue(Flight {
            arrives_at,
            number: self.sent,
            route,
            payload,
        });
    }

    #[inline]
    fn enqueue(&mut self, flight: Flight) {
        let is_ahead =
            |other: &Flight| (other.arrives_at, other.number) < (flight.arrives_at, flight.number);
        if self.flights.back().is_none_or(is_ahead) {
            self.flights.push_back(flight)
        } else {
            self.flights
                .insert(self.flights.partition_point(is_ahead), flight)
        }
    }

    pub(super) fn next_arrival(&self) -> Option<u64> {
        Some(self.flights.front()?.arrives_at)
    }

    /// Call it before anything that shows what has arrived, since any code can advance the clock.
    #[inline]
    pub(super) fn catch_up(&mut self) {
        if let Some(first) = self.flights.front()
            && let now = self.environment.now()
            && first.arrives_at <= now
        {
            self.deliver(now);
        }
    }

    fn deliver(&mut self, now: u64) {
        while self.next_arrival().is_some_and(|moment| moment <= now) {
            let flight = self.flights.pop_front().expect("one is due");
            if !self.partitions.is_empty() && self.partitions.contains(&flight.route.pair()) {
                self.held.push(flight);
                continue;
            }
            self.environment.note_arrival();
            match flight.payload {
                Payload::Connect(request) => self.receive_request(flight.route, request),
                Payload::Accept(to) => self.receive_acceptance(to),
                Payload::Segment { to, from, length } => self.receive_segment(to, from, length),
                Payload::End(to) => self.receive_end(to),
                Payload::Reset(to) => self.receive_reset(to),
                Payload::Datagram(datagram) => self.receive_datagram(flight.route, *datagram),
                Payload::Unreachable(to) => self.fail(to, io::ErrorKind::ConnectionRefused),
            }
        }
    }

    /// Leaves an error for the socket's next call.
    pub(super) fn fail(&mut self, key: Key, error: io::ErrorKind) {
        if let Some(socket) = self.sockets.get_mut(key) {
            socket.error = Some(error);
            self.touch(key);
        }
    }

    pub(super) fn set_partitioned(&mut self, one: u32, other: u32, is_partitioned: bool) -> bool {
        self.catch_up();
        let pair = pair(one, other);
        if is_partitioned {
            return self.partitions.insert(pair);
        }
        // Held packets keep their times, which are past, and so stay ahead of all that followed them.
        for flight in mem::take(&mut self.held) {
            if flight.route.pair() == pair {
                self.enqueue(flight)
            } else {
                self.held.push(flight)
            }
        }
        self.partitions.remove(&pair)
    }

    pub(super) fn crash(&mut self, machine: u32) {
        self.catch_up();
        for key in self.handles.sockets() {
            if self
                .sockets
                .get(key)
                .is_some_and(|socket| socket.machine == machine)
            {
                self.touch(key);
                self.close(key, true);
            }
        }
    }

    /// Removes a socket. With `resets`, its peer gets a reset in place of the end of the stream.
    pub(super) fn close(&mut self, key: Key, resets: bool) {
        let Some(socket) = self.sockets.remove(key) else {
            return;
        };
        self.release_address(key, &socket);
        match &socket.role {
            Role::Listener(listener) => {
                listener
                    .waiting
                    .iter()
                    .for_each(|&waiting| self.close(waiting, true));
            }
            Role::Stream(stream) => self.close_stream(&socket, stream, resets),
            Role::Unconnected | Role::Datagram(_) => {}
        }
    }
}

pub(super) fn crashed() -> io::Error {
    io::Error::new(
        io::ErrorKind::ConnectionAborted,
        "the socket's machine has crashed: make a new socket after `restart`",
    )
}
