//! Following bytes and connections from the call that sent them to the call that took them.

use std::collections::{HashMap, HashSet, VecDeque};

use microtick_common::Key;
use microtick_io::sim::calls::{Call, Usage, Verb};

use super::FixedKeys;
use super::recording::SocketCall;
use super::run::{RunId, Timestamp};
use super::text::clip;

/// What has been sent to one end of a stream, and not read yet. Calls go by their steps.
#[derive(Default)]
struct Unread {
    /// Each write, and how many of its bytes are left.
    writes: VecDeque<(u64, usize)>,
    /// The call that ended the stream.
    end: Option<u64>,
}

impl Unread {
    /// The writes that the next `length` bytes are from.
    fn writes_of(&self, mut length: usize) -> Vec<u64> {
        let reached = self.writes.iter().map_while(|&(write, left)| {
            let is_reached = length > 0;
            length = length.saturating_sub(left);
            is_reached.then_some(write)
        });
        reached.collect()
    }

    fn consume(&mut self, mut length: usize) {
        while let Some((_, left)) = self.writes.front_mut() {
            if *left > length {
                *left -= length;
                return;
            }
            length -= *left;
            self.writes.pop_front();
        }
    }
}

#[derive(Default)]
pub(super) struct Traffic {
    /// When the latest call began.
    pub(super) began: Option<Timestamp>,
    /// By the socket that reads.
    unread: HashMap<Key, Unread, FixedKeys>,
    /// The `connect` of each client that has not been accepted.
    connects: HashMap<Key, u64, FixedKeys>,
    /// The clients that have yet to learn how their `connect` went.
    connecting: HashSet<Key, FixedKeys>,
}

impl Traffic {
    /// Ends the latest call at `ended`, and gives what to keep of it.
    pub(super) fn end_call(
        &mut self,
        call: &Call,
        peer_machine: Option<&str>,
        run: Option<RunId>,
        ended: Timestamp,
    ) -> Option<SocketCall> {
        let began = self.began?;
        let verb = self.name_verb(call)?;
        let (usage, connection) = match call.usage {
            Usage::Unconnected => ("unconnected", None),
            Usage::Listener => ("listener", None),
            Usage::Client(number) => ("client", Some(number)),
            Usage::Server(number) => ("server", Some(number)),
            Usage::Datagram => ("datagram", None),
        };
        let peer = call.peer.as_ref().and_then(|peer| peer.address.as_socket());
        let peer_name = match peer_machine {
            Some(name) => Some(clip(name)),
            None => peer.map(|address| address.ip().to_string()),
        };
        Some(SocketCall {
            began,
            ended,
            run,
            verb,
            descriptor: call.descriptor,
            accepted: call.accepted,
            usage,
            connection,
            port: call.local.as_socket().map(|address| address.port()),
            peer: peer_name,
            peer_port: peer.map(|address| address.port()),
            length: call.length,
            bytes: call.bytes.clone(),
            error: call.error,
            is_unwinding: std::thread::panicking(),
            sources: self.follow(call, began.step.get()),
        })
    }

    /// A call that would tell the reader nothing has no name.
    fn name_verb(&mut self, call: &Call) -> Option<&'static str> {
        let is_unbound = call.local.as_socket().is_some_and(|it| it.port() == 0);
        let is_idle = (call.usage == Usage::Unconnected || is_unbound) && call.error.is_none();
        Some(match call.verb {
            Verb::Bind | Verb::Close if is_idle => return None,
            Verb::TakeError if !self.connecting.remove(&call.socket) => return None,
            Verb::TakeError => "connected",
            Verb::Bind => "bind",
            Verb::Listen => "listen",
            Verb::Connect => "connect",
            Verb::Accept => "accept",
            Verb::Write => "write",
            Verb::Read => "read",
            Verb::Peek => "peek",
            Verb::StopReading => "stop reading",
            Verb::StopWriting => "stop writing",
            Verb::Close if call.is_shared => "close copy",
            Verb::Close => "close",
        })
    }

    /// Notes what the call at `step` sends, and gives the calls that sent what it takes.
    fn follow(&mut self, call: &Call, step: u64) -> Vec<u64> {
        let (socket, is_ok) = (call.socket, call.error.is_none());
        if call.verb == Verb::Connect && matches!(call.usage, Usage::Client(_)) && is_ok {
            self.connects.insert(socket, step);
            self.connecting.insert(socket);
        }
        let Some(peer) = call.peer_socket else {
            return Vec::from_iter(call.sent_by);
        };
        match call.verb {
            Verb::Accept => return Vec::from_iter(self.connects.remove(&peer)),
            Verb::Read | Verb::Peek => {
                let unread = self.unread.entry(socket).or_default();
                if call.length == 0 {
                    return Vec::from_iter(unread.end);
                }
                let writes = unread.writes_of(call.length);
                if call.verb == Verb::Read {
                    unread.consume(call.length);
                }
                return writes;
            }
            Verb::Write if call.length > 0 => {
                let unread = self.unread.entry(peer).or_default();
                unread.writes.push_back((step, call.length));
            }
            Verb::StopWriting if is_ok => self.end_stream(peer, step),
            Verb::Close if !call.is_shared => {
                self.unread.remove(&socket);
                self.end_stream(peer, step);
            }
            _ => {}
        }
        Vec::new()
    }

    fn end_stream(&mut self, reader: Key, step: u64) {
        let unread = self.unread.entry(reader).or_default();
        unread.end.get_or_insert(step);
    }
}
