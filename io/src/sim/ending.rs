//! How a connection ends: in order, by a reset, or in silence.

use std::time::Duration;
use std::{io, mem};

use microtick_common::Key;

use super::network::{Content, Network, Payload, Segment};
use super::socket::{Role, SocketState};
use super::stream::{Stage, Stream, stream_of};
use super::{Fault, Kind, Packet};

/// The bytes of TCP that fit in an Ethernet frame. A longer write can arrive in part.
const FRAME: usize = 1448;

impl SocketState {
    /// Whether each end of a TCP connection has had the end of the other's stream. An end that is
    /// behind more than the receiver's buffer holds has not really been sent yet.
    pub(super) fn is_finished(&self) -> bool {
        let Role::Stream(stream) = &self.role else {
            return false;
        };
        let is_all_here = stream.has_ended && stream.arrived <= self.options.recv_buffer_size;
        is_all_here && stream.has_end_arrived && !stream.has_unsent()
    }
}

impl Network {
    /// Ends the stream towards `to`, once.
    pub(super) fn send_end(&mut self, to: Key) {
        let is_unix = self.sockets.get(to).is_some_and(SocketState::is_unix);
        let Some(stream) = self.stream(to) else {
            return;
        };
        if mem::replace(&mut stream.is_end_sent, true) {
            return;
        }
        let packet = stream.packet(Kind::End, (0, 0));
        if is_unix {
            stream.has_ended = true;
            self.wake(to, &packet);
        } else if !stream.is_reset_coming || stream.has_failed() {
            self.send_control(to, &packet, Content::End);
        }
    }

    /// Ends the stream of `from`, which learns of it if its TCP peer has gone.
    pub(super) fn send_end_from(&mut self, from: Key, to: Key) {
        if self.sockets.contains(to) {
            return self.send_end(to);
        }
        // Only TCP gets here, since a Unix socket is shut down when its peer closes.
        if let Some(stream) = self.stream(from) {
            let (route, content) = (stream.route.reversed(), Content::End);
            self.send_to_nobody(route, Segment { to, from, content });
        }
    }

    pub(super) fn receive_end(&mut self, to: Key, from: Key) {
        if let Some(stream) = self.stream(to).filter(|it| !it.has_failed()) {
            stream.has_ended = true;
            self.touch(to);
        } else if self.stream(from).is_some_and(|it| it.is_abandoned) {
            // Only a socket that was closed in order is still there to acknowledge it.
            return self.answer_with_reset(from);
        }
        if let Some(sender) = self.stream(from) {
            sender.has_end_arrived = true;
        }
    }

    /// `payload` is one of the two kinds of reset.
    pub(super) fn send_reset(&mut self, to: Key, payload: fn(Key) -> Payload) {
        let Some(stream) = stream_of(self.sockets.get_mut(to)).filter(|it| !it.has_failed()) else {
            return;
        };
        if !mem::replace(&mut stream.is_reset_coming, true) {
            let packet = stream.packet(Kind::Reset, (0, stream.missed_resets));
            let route = stream.route;
            let arrives_at = stream.schedule(&*self.environment, &packet, self.now);
            self.launch(route, arrives_at, payload(to));
        }
    }

    /// What `sender` sent has found nobody to take it.
    pub(super) fn answer_with_reset(&mut self, sender: Key) {
        if let Some(stream) = self.stream(sender) {
            stream.is_unanswered = true;
            self.abandon(sender);
            self.send_reset(sender, Payload::Reset);
        }
    }

    /// A reset was dropped. It is sent again only in answer to another packet.
    pub(super) fn miss_reset(&mut self, to: Key) {
        if let Some(stream) = self.stream(to) {
            stream.is_reset_coming = false;
            stream.missed_resets += 1;
            self.probe_if_waiting(to);
        }
    }

    /// The peer is out of reach, or gone. A socket finds that out only if it has something to send.
    pub(super) fn probe_if_waiting(&mut self, key: Key) {
        let is_waiting = |stream: &mut Stream| stream.is_unanswered || stream.has_unsent();
        if self.stream(key).is_some_and(is_waiting) {
            self.await_answer(key);
        }
    }

    pub(super) fn receive_reset(&mut self, to: Key) {
        let Some(socket) = self.sockets.get(to).filter(|it| !it.is_finished()) else {
            return;
        };
        let is_write_shut = socket.is_write_shut;
        let error = match self.stream(to) {
            None => return,
            Some(stream) if stream.is_connecting() => io::ErrorKind::ConnectionRefused,
            Some(stream) if stream.has_ended && !is_write_shut => io::ErrorKind::BrokenPipe,
            Some(_) => io::ErrorKind::ConnectionReset,
        };
        self.fail_stream(to, error);
    }

    /// Ends a TCP connection at this end, unless it has failed before. What has arrived can be read.
    pub(super) fn fail_stream(&mut self, key: Key, error: io::ErrorKind) {
        let Some(stream) = self.stream(key).filter(|it| !it.has_failed()) else {
            return;
        };
        stream.stage = Stage::Failed;
        if let Some(peer) = stream.peer {
            self.abandon(peer);
        }
        self.end_stall(key);
        if let Some(socket) = self.sockets.get_mut(key) {
            (socket.is_read_shut, socket.is_write_shut) = (true, true);
        }
        self.fail(key, error);
    }

    /// A Unix stream learns at once that its peer reads no more.
    pub(super) fn stop_writes(&mut self, key: Key) {
        if let Some(socket) = self.sockets.get_mut(key) {
            socket.is_write_shut = true;
            self.touch(key);
        }
    }

    /// `socket` has just been removed. With `resets`, it was never accepted.
    pub(super) fn close_stream(&mut self, key: Key, socket: &SocketState, resets: bool) {
        let Role::Stream(stream) = &socket.role else {
            return;
        };
        let peer = stream.peer.filter(|&it| self.sockets.contains(it));
        let Some(peer) = peer.filter(|_| !stream.has_failed()) else {
            self.end_stall(key);
            return;
        };
        let resets = resets || stream.arrived > 0;
        if socket.is_unix() {
            self.stop_writes(peer);
            self.send_end(peer);
            if resets {
                self.fail(peer, io::ErrorKind::ConnectionReset);
            }
        } else if stream.is_connecting() {
            self.end_stall(key);
            self.send_end(peer);
        } else if (resets || socket.options.linger == Some(Duration::ZERO)) && !socket.is_finished()
        {
            self.abandon(peer);
            self.send_reset(peer, Payload::Reset);
        } else {
            self.send_end(peer);
        }
    }

    /// The peer of `to` sends nothing from now on, not even what it had been given to send.
    ///
    /// What does not fit in the receiver's buffer had not left. What is on its way may not have,
    /// or may need sending again, so its fate is a choice.
    pub(super) fn abandon(&mut self, to: Key) {
        let Some(stream) = self.stream(to) else {
            return;
        };
        let (false, Some(from)) = (stream.is_abandoned, stream.peer) else {
            return;
        };
        stream.is_abandoned = true;
        let is_any_coming =
            stream.bytes.len() > stream.arrived || stream.is_end_sent != stream.has_ended;
        let has_gap = self.end_stall(from).is_some_and(|it| it.has_lost_any());
        let mut coming = Vec::new();
        if is_any_coming && !has_gap {
            self.retain_segments(to, |content| {
                coming.push(*content);
                true
            });
        }
        let (length, ends) = self.choose_what_was_sent(to, &coming);

        let stream = self.stream(to).expect("it was just there");
        stream.bytes.truncate(length);
        stream.arrived = stream.arrived.min(length);
        stream.has_ended &= ends;
        let mut left = length - stream.arrived;
        if is_any_coming {
            self.retain_segments(to, |content| match content {
                Content::Accept => true,
                Content::Bytes { length, .. } => {
                    *length = left.min(*length as usize) as u32;
                    left -= *length as usize;
                    *length > 0
                }
                Content::End => ends,
            });
        }
    }

    /// How many unread bytes `to` gets in all, and whether the end of the stream follows them.
    fn choose_what_was_sent(&mut self, to: Key, coming: &[Content]) -> (usize, bool) {
        let socket = self.sockets.get_mut(to).expect("its caller has found it");
        let mut room = socket.options.recv_buffer_size;
        let stream = &*stream_of(Some(socket)).expect("it is a stream");
        if stream.has_failed() {
            return (stream.arrived, stream.has_ended);
        }
        let suffers = |packet: Packet<'_>, fault| self.environment.suffers(&packet, fault);
        if stream.bytes.len() > room && suffers(stream.packet(Kind::Rest, (0, 0)), Fault::Sent) {
            room = usize::MAX;
        }
        let (mut sent, mut ends) = (stream.arrived, stream.has_ended);
        for (index, content) in coming.iter().enumerate() {
            match *content {
                _ if sent > room => break,
                Content::Accept => {}
                Content::End => ends = !suffers(stream.packet(Kind::End, (0, 0)), Fault::Unsent),
                Content::Bytes { length, number } => {
                    let length = length as usize;
                    let shown =
                        Vec::from_iter(stream.bytes.range(sent..).take(length.min(FRAME)).copied());
                    // The parts of a short write share its number.
                    let is_part = |it: &&Content| matches!(it, Content::Bytes { number: n, .. } if *n == number);
                    let part = coming[..index].iter().rev().take_while(is_part).count();
                    let packet = Packet {
                        length,
                        bytes: &shown,
                        ..stream.packet(Kind::Segment, (number, part as u32))
                    };
                    if suffers(packet, Fault::Unsent) {
                        break;
                    } else if length > FRAME && suffers(packet, Fault::HalfSent) {
                        sent += length / 2;
                        break;
                    }
                    sent += length;
                }
            }
        }
        (sent.min(room), ends && sent <= room)
    }
}
