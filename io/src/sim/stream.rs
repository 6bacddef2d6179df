//! The bytes of a connection, and its end.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::time::Duration;

use microtick_common::{Key, mix};

use super::network::{Network, Payload, Route};
use super::socket::{Role, SocketState};
use super::{Fault, Kind, Packet};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Connecting,
    Open,
    Reset,
}

/// One end of a connection. It has all that is known of the direction towards it, so that even a
/// reset from a peer that has gone keeps its place.
pub(super) struct Stream {
    stage: Stage,
    pub(super) peer: Option<Key>,
    /// How many bytes the peer has not read yet, and how many the two buffers hold.
    unread: usize,
    window: usize,

    route: Route,
    connection: u32,
    is_server: bool,
    id: u64,
    /// What has arrived, and then what is on its way.
    bytes: VecDeque<u8>,
    arrived: usize,
    has_ended: bool,
    latest_arrival: u64,
    is_reset_coming: bool,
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
            route,
            connection,
            is_server,
            id: mix(mix(route.id(), connection.into()), is_server.into()),
            bytes: VecDeque::new(),
            arrived: 0,
            has_ended: false,
            latest_arrival: 0,
            is_reset_coming: false,
            writes: 0,
            short_writes: 0,
            reads: (0, 0),
        }
    }

    pub(super) fn other_end(&self) -> Self {
        Self::new(self.route.reversed(), self.connection, !self.is_server)
    }

    pub(super) fn attach(&mut self, peer: Key, window: usize) {
        (self.peer, self.window) = (Some(peer), window);
    }

    pub(super) fn is_open(&self) -> bool {
        self.stage == Stage::Open
    }

    /// Whether it has data, whether it has room, and whether no more will come.
    #[inline]
    pub(super) fn readiness(&self) -> (bool, bool, bool) {
        let has_room = self.is_open() && self.unread < self.window;
        (self.arrived > 0, has_room, self.has_ended)
    }

    #[inline]
    fn packet(&self, kind: Kind, (number, part): (u32, u32)) -> Packet<'static> {
        let place = u64::from(number) << 32 | u64::from(part);
        Packet {
            connection: self.connection,
            number,
            ..self.route.packet(kind, mix(self.id, place))
        }
    }
}

#[inline]
fn stream_of(socket: Option<&mut SocketState>) -> Option<&mut Stream> {
    match &mut socket?.role {
        Role::Stream(stream) => Some(stream),
        _ => None,
    }
}

/// Reading and writing.
impl Network {
    #[inline]
    fn stream(&mut self, key: Key) -> Option<&mut Stream> {
        stream_of(self.sockets.get_mut(key))
    }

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
                Err(io::ErrorKind::WouldBlock.into())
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
        copy_out(&stream.bytes, length, bufs)?;
        if !peek {
            stream.bytes.drain(..length);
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

        let mut arrives_at = None;
        if let Some(receiver) = stream_of(self.sockets.get_mut(peer)) {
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
            let segment = packet(Kind::Segment, length);
            receiver.short_writes = if length < wanted { part + 1 } else { 0 };
            if receiver.is_reset_coming {
                return self.take_room(key, length);
            } else if !is_unix && self.environment.suffers(&segment, Fault::Reset) {
                self.send_reset(peer);
                self.send_reset(key);
                return self.take_room(key, length);
            }
            copy_in(&mut receiver.bytes, length, bufs);
            arrives_at = self.schedule(peer, &segment);
        }
        let arrives_at = arrives_at.unwrap_or_else(|| self.environment.now() + super::LATENCY);
        let (to, from) = (peer, key);
        self.launch(
            route.reversed(),
            arrives_at,
            Payload::Segment { to, from, length },
        );
        self.take_room(key, length)
    }

    /// Takes `length` bytes of a writer's room, until they are read.
    #[inline]
    fn take_room(&mut self, writer: Key, length: usize) -> io::Result<usize> {
        self.stream(writer).expect("it has just written").unread += length;
        Ok(length)
    }

    /// When `packet` reaches the stream `to`, behind all that is on its way there.
    #[inline]
    fn schedule(&mut self, to: Key, packet: &Packet<'_>) -> Option<u64> {
        let after = self.stream(to)?.latest_arrival;
        let arrives_at = self.arrival_of(packet, after);
        self.stream(to)?.latest_arrival = arrives_at;
        Some(arrives_at)
    }

    #[inline]
    pub(super) fn receive_segment(&mut self, to: Key, from: Key, length: usize) {
        match self.stream(to) {
            Some(stream) if stream.is_open() => {
                stream.arrived += length;
                self.touch(to);
            }
            _ => self.send_reset(from),
        }
    }
}

/// Opening and ending.
impl Network {
    /// Sends a packet that has no bytes, of a kind that a stream gets once.
    pub(super) fn send_signal(&mut self, to: Key, kind: Kind, payload: Payload) {
        if let Some(stream) = self.stream(to).filter(|stream| !stream.is_reset_coming) {
            stream.is_reset_coming = kind == Kind::Reset;
            let (route, packet) = (stream.route, stream.packet(kind, (0, 0)));
            let arrives_at = self.schedule(to, &packet).expect("it is open");
            self.launch(route, arrives_at, payload);
        }
    }

    pub(super) fn send_end(&mut self, to: Key) {
        self.send_signal(to, Kind::End, Payload::End(to));
    }

    pub(super) fn send_reset(&mut self, to: Key) {
        self.send_signal(to, Kind::Reset, Payload::Reset(to));
    }

    pub(super) fn receive_acceptance(&mut self, to: Key) {
        if let Some(stream) = self.stream(to) {
            stream.stage = Stage::Open;
            self.touch(to);
        }
    }

    pub(super) fn receive_end(&mut self, to: Key) {
        if let Some(stream) = self.stream(to) {
            stream.has_ended = true;
            self.touch(to);
        }
    }

    pub(super) fn receive_reset(&mut self, to: Key) {
        let Some(socket) = self.sockets.get_mut(to) else {
            return;
        };
        let is_unix = socket.is_unix();
        let Role::Stream(stream) = &mut socket.role else {
            return;
        };
        let error = match stream.stage {
            Stage::Connecting => io::ErrorKind::ConnectionRefused,
            _ if stream.has_ended && !is_unix => io::ErrorKind::BrokenPipe,
            _ => io::ErrorKind::ConnectionReset,
        };
        stream.stage = Stage::Reset;
        (socket.is_read_shut, socket.is_write_shut) = (true, true);
        self.fail(to, error);
    }

    /// A Unix stream learns at once that its peer reads no more.
    pub(super) fn stop_writes(&mut self, key: Key) {
        if let Some(socket) = self.sockets.get_mut(key) {
            socket.is_write_shut = true;
            self.touch(key);
        }
    }

    pub(super) fn close_stream(&mut self, socket: &SocketState, stream: &Stream, resets: bool) {
        let Some(peer) = stream.peer.filter(|_| stream.stage != Stage::Reset) else {
            return;
        };
        if socket.is_unix() {
            self.stop_writes(peer);
        }
        if resets || stream.arrived > 0 || socket.options.linger == Some(Duration::ZERO) {
            self.send_reset(peer);
        } else if !socket.is_write_shut || socket.is_unix() {
            self.send_end(peer);
        }
    }
}

#[inline]
fn copy_in(bytes: &mut VecDeque<u8>, mut length: usize, bufs: &[IoSlice<'_>]) {
    for buf in bufs {
        let part = &buf[..length.min(buf.len())];
        bytes.extend(part);
        length -= part.len();
    }
}

#[inline]
fn copy_out(bytes: &VecDeque<u8>, length: usize, bufs: &mut [IoSliceMut<'_>]) -> io::Result<()> {
    let (front, back) = bytes.as_slices();
    let mut left = front.chain(back).take(length as u64);
    bufs.iter_mut().try_for_each(|buf| {
        let part = buf.len().min(left.limit() as usize);
        left.read_exact(&mut buf[..part])
    })
}
