//! The bytes of a connection.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};

use microtick_common::{Key, mix};
use rustix::io::Errno;

use super::network::{Content, Network, Payload, Route, Segment, arrival_of};
use super::socket::{Role, SocketState};
use super::{Environment, Fault, Kind, LATENCY, Packet};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Connecting,
    Open,
    /// It was refused or reset, or has timed out.
    Failed,
}

/// One end of a connection. It has all that is known of the direction towards it, so that even a
/// reset from a peer that has gone keeps its place.
pub(super) struct Stream {
    pub(super) stage: Stage,
    pub(super) peer: Option<Key>,
    /// How many bytes the peer has not read yet, and how many the two buffers hold.
    unread: usize,
    window: usize,
    /// The peer's share of `window`.
    peer_room: usize,
    /// Something that it sent was answered with a reset, and so never acknowledged.
    pub(super) is_unanswered: bool,
    /// The end of its own stream has reached the peer.
    pub(super) has_end_arrived: bool,

    pub(super) route: Route,
    pub(super) connection: u32,
    pub(super) is_server: bool,
    id: u64,
    /// What has arrived, and then what is on its way.
    pub(super) bytes: VecDeque<u8>,
    pub(super) arrived: usize,
    pub(super) is_end_sent: bool,
    pub(super) has_ended: bool,
    /// The peer has forgotten the connection, and sends nothing more but resets.
    pub(super) is_abandoned: bool,
    latest_arrival: u64,
    pub(super) is_reset_coming: bool,
    pub(super) missed_resets: u32,
    /// Packets are known by these counts and not by offsets, which TLS would vary from run to run.
    /// The rest of a short write has the number of its start, so that later writes keep theirs.
    writes: u32,
    short_writes: u32,
    /// How many writes had been made at the latest read, and how many reads have been since.
    reads: (u32, u32),
}

impl Stream {
    /// `route` leads to this end.
    pub(super) fn new(route: Route, connection: u32, is_server: bool) -> Self {
        Self {
            stage: Stage::Connecting,
            peer: None,
            unread: 0,
            window: 0,
            peer_room: 0,
            is_unanswered: false,
            has_end_arrived: false,
            route,
            connection,
            is_server,
            id: mix(mix(route.id(), connection.into()), is_server.into()),
            bytes: VecDeque::new(),
            arrived: 0,
            is_end_sent: false,
            has_ended: false,
            is_abandoned: false,
            latest_arrival: 0,
            is_reset_coming: false,
            missed_resets: 0,
            writes: 0,
            short_writes: 0,
            reads: (0, 0),
        }
    }

    pub(super) fn other_end(&self) -> Self {
        Self::new(self.route.reversed(), self.connection, !self.is_server)
    }

    pub(super) fn attach(&mut self, peer: Key, own_room: usize, peer_room: usize) {
        (self.peer, self.window, self.peer_room) = (Some(peer), own_room + peer_room, peer_room);
    }

    pub(super) fn is_connecting(&self) -> bool {
        self.stage == Stage::Connecting
    }

    pub(super) fn has_failed(&self) -> bool {
        self.stage == Stage::Failed
    }

    /// Whether it has written more than the peer has room for.
    pub(super) fn has_unsent(&self) -> bool {
        self.unread > self.peer_room
    }

    pub(super) fn is_open(&self) -> bool {
        self.stage == Stage::Open
    }

    pub(super) fn has_room(&self) -> bool {
        self.is_open() && self.unread < self.window
    }

    /// When `packet` reaches it, behind all that is on its way.
    #[inline]
    pub(super) fn schedule(
        &mut self,
        environment: &dyn Environment,
        packet: &Packet<'_>,
        now: u64,
    ) -> u64 {
        self.latest_arrival = arrival_of(environment, packet, now, self.latest_arrival);
        self.latest_arrival
    }

    #[inline]
    pub(super) fn packet(&self, kind: Kind, (number, part): (u32, u32)) -> Packet<'static> {
        // The stream's id is a hash, so these need no mixing to differ from all others.
        let place = u64::from(number) << 32 | u64::from(part) << 4 | kind as u64;
        Packet {
            id: self.id ^ place,
            connection: self.connection,
            number,
            ..self.route.packet(kind, 0)
        }
    }
}

#[inline]
pub(super) fn stream_of(socket: Option<&mut SocketState>) -> Option<&mut Stream> {
    match &mut socket?.role {
        Role::Stream(stream) => Some(stream),
        _ => None,
    }
}

impl Network {
    #[inline]
    pub(super) fn stream(&mut self, key: Key) -> Option<&mut Stream> {
        stream_of(self.sockets.get_mut(key))
    }

    /// The streams whose routes, which lead to them, pass `test`.
    pub(super) fn streams_on(&self, test: impl Fn(Route) -> bool) -> Vec<Key> {
        let passes = |it: &SocketState| matches!(&it.role, Role::Stream(it) if test(it.route));
        self.sockets.keys_where(passes).collect()
    }

    /// Inlined, so that with one buffer its loops go.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        key: Key,
        bufs: &mut [IoSliceMut<'_>],
        peek: bool,
    ) -> io::Result<usize> {
        let socket = self
            .sockets
            .get_mut(key)
            .ok_or_else(super::network::crashed)?;
        let Role::Stream(stream) = &mut socket.role else {
            return Err(io::ErrorKind::NotConnected.into());
        };
        if stream.arrived == 0 {
            let has_ended = stream.has_ended;
            // TCP gives the end of the stream, and leaves a later reset for a write to find.
            if !has_ended || socket.is_unix() {
                socket.check_error()?;
            }
            return if has_ended || socket.is_read_shut {
                Ok(0)
            } else {
                if let [only] = socket.handles[..] {
                    self.handles.note_empty(only);
                }
                Err(Errno::WOULDBLOCK.into())
            };
        }

        let room: usize = bufs.iter().map(|buf| buf.len()).sum();
        let mut length = room.min(stream.arrived);
        if !peek && length > 1 {
            stream.reads = match stream.reads {
                (writes, since) if writes == stream.writes => (writes, since + 1),
                _ => (stream.writes, 0),
            };
            let front = stream.bytes.as_slices().0;
            length = self.environment.length(&Packet {
                length,
                bytes: &front[..length.min(front.len())],
                ..stream.packet(Kind::Read, stream.reads)
            });
        }
        copy_out(&stream.bytes, length, bufs);
        if !peek {
            if length == stream.bytes.len() {
                stream.bytes.clear();
            } else {
                stream.bytes.drain(..length);
            }
            stream.arrived -= length;
            if let Some(peer) = stream.peer
                && let Some(writer) = self.stream(peer)
            {
                let was_full = writer.unread >= writer.window;
                writer.unread -= length;
                if was_full {
                    self.touch(peer);
                }
            }
        }
        Ok(length)
    }

    #[inline(always)]
    pub(super) fn write(&mut self, key: Key, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        let socket = self.socket(key)?;
        let is_unix = socket.is_unix();
        if !is_unix {
            socket.check_error()?;
        }
        let (stream, peer) = match &socket.role {
            _ if socket.is_write_shut => return Err(io::ErrorKind::BrokenPipe.into()),
            Role::Stream(stream @ Stream { peer: Some(to), .. }) => (stream, *to),
            _ => return Err(io::ErrorKind::NotConnected.into()),
        };
        let wanted = crate::net::total_length(bufs);
        let (mut length, route) = (wanted.min(stream.window - stream.unread), stream.route);
        if length == 0 {
            return match wanted {
                0 => Ok(0),
                _ => Err(io::ErrorKind::WouldBlock.into()),
            };
        }

        let segment = |length: usize, number| Segment {
            to: peer,
            from: key,
            content: Content::Bytes {
                length: length as u32,
                number,
            },
        };
        let Some(receiver) = stream_of(self.sockets.get_mut(peer)) else {
            self.send_to_nobody(route.reversed(), segment(length, 0));
            return self.take_room(key, length);
        };
        let first = bufs.iter().find(|buf| !buf.is_empty()).expect("one is not");
        let part = receiver.short_writes;
        receiver.writes = receiver.writes.wrapping_add((part == 0).into());
        let packet = |kind, length: usize| Packet {
            length,
            bytes: &first[..length.min(first.len())],
            ..receiver.packet(kind, (receiver.writes, part))
        };
        if length > 1 {
            length = self.environment.length(&packet(Kind::Write, length));
        }
        let packet = packet(Kind::Segment, length);
        receiver.short_writes = if length < wanted { part + 1 } else { 0 };
        if is_unix {
            copy_in(&mut receiver.bytes, length, bufs);
            receiver.arrived += length;
            self.wake(peer, &packet);
        } else if receiver.is_reset_coming && !receiver.has_failed() {
            // An earlier write was lost to the fault below, so this one must not be read.
        } else if self.environment.suffers(&packet, Fault::Reset) {
            self.send_reset(peer, Payload::ForcedReset);
            self.send_reset(key, Payload::ForcedReset);
        } else {
            copy_in(&mut receiver.bytes, length, bufs);
            let arrives_at = receiver.schedule(&*self.environment, &packet, self.now);
            let payload = Payload::Segment(segment(length, packet.number));
            self.launch(route.reversed(), arrives_at, payload);
        }
        self.take_room(key, length)
    }

    /// Sends a segment whose receiver has gone. Only the answer can be seen, so only that can be late.
    pub(super) fn send_to_nobody(&mut self, route: Route, segment: Segment) {
        let arrives_at = self.now + LATENCY;
        self.launch(route, arrives_at, Payload::Segment(segment));
    }

    /// Sends `to` a segment from its peer that has no bytes.
    pub(super) fn send_control(&mut self, to: Key, packet: &Packet<'_>, content: Content) {
        let stream = stream_of(self.sockets.get_mut(to)).expect("its caller has found it");
        let (route, from) = (stream.route, stream.peer.expect("it has been admitted"));
        let arrives_at = stream.schedule(&*self.environment, packet, self.now);
        let segment = Segment { to, from, content };
        self.launch(route, arrives_at, Payload::Segment(segment));
    }

    /// Takes `length` bytes of a writer's room, until they are read.
    #[inline(always)]
    fn take_room(&mut self, writer: Key, length: usize) -> io::Result<usize> {
        self.stream(writer).expect("it has just written").unread += length;
        Ok(length)
    }

    #[inline(always)]
    pub(super) fn receive_segment(&mut self, Segment { to, from, content }: Segment) {
        match content {
            Content::Accept => self.receive_acceptance(to),
            Content::Bytes { length, .. } => self.receive_bytes(to, from, length as usize),
            Content::End => self.receive_end(to, from),
        }
    }

    #[inline(always)]
    fn receive_bytes(&mut self, to: Key, from: Key, length: usize) {
        // Linux also resets a connection that gets data after it was shut down both ways.
        if let Some(socket) = self.sockets.get_mut(to)
            && !(socket.is_read_shut && socket.is_write_shut)
            && let Role::Stream(stream) = &mut socket.role
            && stream.is_open()
        {
            stream.arrived += length;
            self.touch(to);
        } else {
            self.refuse_bytes(to, from);
        }
    }

    #[cold]
    fn refuse_bytes(&mut self, to: Key, from: Key) {
        self.fail_stream(to, io::ErrorKind::ConnectionReset);
        self.answer_with_reset(from);
    }
}

#[inline(always)]
fn copy_in(bytes: &mut VecDeque<u8>, mut length: usize, bufs: &[IoSlice<'_>]) {
    for buf in bufs {
        let part = &buf[..length.min(buf.len())];
        bytes.extend(part);
        length -= part.len();
    }
}

#[inline(always)]
fn copy_out(bytes: &VecDeque<u8>, mut length: usize, bufs: &mut [IoSliceMut<'_>]) {
    let (mut front, mut back) = bytes.as_slices();
    for buf in bufs {
        let part = length.min(buf.len());
        length -= part;
        let (first, second) = buf[..part].split_at_mut(part.min(front.len()));
        first.copy_from_slice(&front[..first.len()]);
        front = &front[first.len()..];
        if !second.is_empty() {
            second.copy_from_slice(&back[..second.len()]);
            back = &back[second.len()..];
        }
    }
}
