//! The machines, and the packets on their way between them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use microtick_common::{Key, Slab, mix};

use super::address::Host;
use super::cuts::Cuts;
use super::datagram::Datagram;
use super::paths::SocketFiles;
use super::poller::Handles;
use super::retries::Stall;
use super::socket::{Role, SocketState};
use super::{Environment, Kind, LATENCY, Packet};

pub(super) struct Network {
    /// Tells this network's sockets from those of other runs and threads.
    pub(super) id: u64,
    pub(super) environment: Rc<dyn Environment>,
    pub(super) now: u64,
    /// Whether the environment had a witness as the run began.
    pub(super) is_recorded: bool,
    notes_times: bool,
    pub(super) hosts: Vec<Host>,
    pub(super) sockets: Slab<SocketState>,
    pub(super) handles: Handles,
    pub(super) files: SocketFiles,
    /// In order of arrival. All that the network does at a later time is here, timers too.
    flights: VecDeque<Flight>,
    sent: u64,
    pub(super) cuts: Cuts,
    /// By the sending socket.
    pub(super) stalls: HashMap<Key, Stall>,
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
    /// The route of a Unix socket.
    pub(super) fn within(machine: u32) -> Self {
        Self {
            from: machine,
            to: machine,
            port: 0,
        }
    }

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
}

/// A place in the queue of flights.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slot {
    arrives_at: u64,
    /// Orders those that arrive together.
    number: u64,
}

pub(super) struct Flight {
    slot: Slot,
    pub(super) route: Route,
    /// It has met a block already, even if that is healed by the time it is due.
    pub(super) is_lost: bool,
    pub(super) payload: Payload,
}

pub(super) enum Payload {
    /// A request from this client.
    Connect(Key),
    Segment(Segment),
    /// A reset for this socket.
    Reset(Key),
    /// A reset that is itself the fault, and so gets through any cut.
    ForcedReset(Key),
    Datagram(Box<Datagram>),
    /// Nobody had the port to which this socket sent a datagram.
    Unreachable(Key),
    /// The reader of this Unix socket learns, late, what has come.
    Wake(Key),
    /// The timer of this stalled sender.
    Retry(Key),
}

/// What TCP keeps in order, and sends again if it is lost.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub(super) to: Key,
    pub(super) from: Key,
    pub(super) content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Accept,
    /// The bytes are in the receiver's buffer already, behind those that have arrived. `number` is
    /// their write's.
    Bytes {
        length: u32,
        number: u32,
    },
    End,
}

impl Network {
    pub(super) fn new(environment: Rc<dyn Environment>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            now: 0,
            notes_times: environment.notes_times(),
            is_recorded: environment.witness().is_some(),
            environment,
            hosts: Vec::new(),
            sockets: Slab::new(),
            handles: Handles::default(),
            files: SocketFiles::default(),
            flights: VecDeque::new(),
            sent: 0,
            cuts: Cuts::default(),
            stalls: HashMap::new(),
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

    /// Tells the reader of a Unix socket of `packet`, which it can read already. The choice of a
    /// delay stands for a process that is slow to be scheduled.
    pub(super) fn wake(&mut self, to: Key, packet: &Packet<'_>) {
        let Some(socket) = self.sockets.get_mut(to) else {
            return;
        };
        let now = self.now;
        let earliest = socket.wakes_at.map_or(now, |late| late.max(now));
        if let Some(delay) = self.environment.delay(packet, earliest) {
            let (wakes_at, route) = (earliest.max(now + delay), Route::within(socket.machine));
            socket.wakes_at = Some(wakes_at);
            self.launch(route, wakes_at, Payload::Wake(to));
        }
        self.touch(to);
    }

    fn receive_wake(&mut self, to: Key) {
        if let Some(socket) = self.sockets.get_mut(to) {
            let now = self.now;
            socket.wakes_at.take_if(|wakes_at| *wakes_at <= now);
            self.touch(to);
        }
    }

    #[inline(always)]
    pub(super) fn launch(&mut self, route: Route, arrives_at: u64, payload: Payload) -> Slot {
        self.sent += 1;
        let number = self.sent;
        let slot = Slot { arrives_at, number };
        self.enqueue(Flight {
            slot,
            route,
            is_lost: self.cuts.blocks(route),
            payload,
        });
        slot
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, flight: Flight) {
        if self.notes_times {
            self.environment.note_departure(flight.slot.arrives_at);
        }
        if self.flights.back().is_none_or(|it| it.slot < flight.slot) {
            self.flights.push_back(flight)
        } else {
            self.overtake(flight)
        }
    }

    #[cold]
    fn overtake(&mut self, flight: Flight) {
        let place = self.flights.partition_point(|it| it.slot < flight.slot);
        self.flights.insert(place, flight);
    }

    /// Takes a flight out of the queue, if it is still there.
    pub(super) fn cancel(&mut self, slot: Slot) {
        if let Ok(index) = self.flights.binary_search_by_key(&slot, |it| it.slot) {
            self.flights.remove(index);
        }
    }

    /// Shows `keep` each segment on its way to `to`, in order, and drops those that it refuses.
    pub(super) fn retain_segments(&mut self, to: Key, mut keep: impl FnMut(&mut Content) -> bool) {
        let mut keep = |flight: &mut Flight| match &mut flight.payload {
            Payload::Segment(segment) if segment.to == to => keep(&mut segment.content),
            _ => true,
        };
        self.cuts.held.retain_mut(&mut keep);
        self.flights.retain_mut(keep);
    }

    #[inline]
    pub(super) fn next_arrival(&self) -> Option<u64> {
        Some(self.flights.front()?.slot.arrives_at)
    }

    /// Call it before anything that shows what has arrived, since any code can advance the clock.
    #[inline]
    pub(super) fn catch_up(&mut self) {
        if self.is_any_due() {
            self.deliver();
        }
    }

    #[inline]
    fn is_any_due(&self) -> bool {
        self.next_arrival().is_some_and(|moment| moment <= self.now)
    }

    fn deliver(&mut self) {
        while self.is_any_due() {
            let flight = self.flights.pop_front().expect("one is due");
            if flight.is_lost || !self.cuts.is_empty() || !self.stalls.is_empty() {
                self.land_among_cuts(flight);
            } else {
                if self.notes_times {
                    self.environment.note_arrival();
                }
                self.land(flight.route, flight.payload);
            }
        }
    }

    #[inline(always)]
    pub(super) fn land(&mut self, route: Route, payload: Payload) {
        match payload {
            Payload::Connect(client) => self.receive_request(route, client),
            Payload::Segment(segment) => self.receive_segment(segment),
            Payload::Reset(to) | Payload::ForcedReset(to) => self.receive_reset(to),
            Payload::Datagram(datagram) => self.receive_datagram(route, *datagram),
            Payload::Unreachable(to) => self.fail(to, io::ErrorKind::ConnectionRefused),
            Payload::Wake(to) => self.receive_wake(to),
            Payload::Retry(sender) => self.retry(sender),
        }
    }

    /// Leaves an error for the socket's next call.
    pub(super) fn fail(&mut self, key: Key, error: io::ErrorKind) {
        if let Some(socket) = self.sockets.get_mut(key) {
            socket.error = Some(error);
            self.touch(key);
        }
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
                self.close(key, false);
            }
        }
    }

    /// Removes a socket, and tells nobody.
    pub(super) fn remove_socket(&mut self, key: Key) -> Option<SocketState> {
        let socket = self.sockets.remove(key)?;
        self.release_address(key, &socket);
        Some(socket)
    }

    /// Closes a socket. With `resets`, its peer gets a reset in place of the end of the stream.
    pub(super) fn close(&mut self, key: Key, resets: bool) {
        let Some(socket) = self.remove_socket(key) else {
            return;
        };
        match &socket.role {
            Role::Listener(listener) => {
                listener
                    .waiting
                    .iter()
                    .for_each(|&waiting| self.close(waiting, true));
            }
            Role::Stream(_) => self.close_stream(key, &socket, resets),
            Role::Datagram(_) if socket.is_unix() => self.touch_unix_senders(),
            Role::Unconnected | Role::Datagram(_) | Role::Epoll(_) => {}
        }
    }
}

/// When `packet` arrives, which is no sooner than `after`.
#[inline]
pub(super) fn arrival_of(
    environment: &dyn Environment,
    packet: &Packet<'_>,
    now: u64,
    after: u64,
) -> u64 {
    let earliest = after.max(now + LATENCY);
    let delay = environment.delay(packet, earliest);
    delay.map_or(earliest, |delay| earliest.max(now + delay))
}

pub(super) fn crashed() -> io::Error {
    io::Error::new(
        io::ErrorKind::ConnectionAborted,
        "the socket's machine has crashed: make a new socket after `restart`",
    )
}
