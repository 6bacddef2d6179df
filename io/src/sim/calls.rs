//! Telling a [`Witness`] of the program's calls on its sockets. Only a recorded run has one.

use std::io;
use std::net::Shutdown;
use std::ops::Deref;

use microtick_common::Key;
use socket2::SockAddr;

use super::Socket;
use super::address::Address;
use super::network::Network;
use super::socket::Role;

/// How many of a call's bytes a witness gets.
const SHOWN: usize = 48;
pub(super) const NO_BYTES: &[&[u8]] = &[];

/// Hears of the calls on sockets, one at a time. No method may call into the network.
pub trait Witness {
    /// A call begins. One that would block, or has nothing to tell, is never ended.
    fn begin_call(&self);

    /// The number of the call that began last.
    fn latest_call(&self) -> u64;

    /// The call that began last has returned.
    fn end_call(&self, call: Call);
}

/// What a [`Call`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Gives a socket its address.
    Bind,
    /// Starts to listen.
    Listen,
    /// Starts to connect, or sets a datagram socket's peer.
    Connect,
    /// Takes a socket's error, which is how `connect` learns its outcome.
    TakeError,
    /// Takes a connection from a listener.
    Accept,
    /// Writes to a stream, or sends a datagram.
    Write,
    /// Reads from a stream, or receives a datagram.
    Read,
    /// Reads, and leaves the bytes where they are.
    Peek,
    /// Ends a stream's reading only.
    StopReading,
    /// Ends a stream's writing, and perhaps its reading.
    StopWriting,
    /// Closes a descriptor.
    Close,
}

impl From<Shutdown> for Verb {
    fn from(how: Shutdown) -> Self {
        match how {
            Shutdown::Read => Self::StopReading,
            Shutdown::Write | Shutdown::Both => Self::StopWriting,
        }
    }
}

/// What a socket is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// A stream socket that neither listens nor connects.
    Unconnected,
    /// A listener.
    Listener,
    /// The end that connected, with the connection's [number](super::Packet::connection).
    Client(u32),
    /// The end that was accepted, with the same.
    Server(u32),
    /// A datagram socket.
    Datagram,
}

/// The other end of a [`Call`].
#[derive(Clone, Debug)]
pub struct Peer {
    /// A group's address has none, nor one that cannot be reached.
    pub machine: Option<u32>,
    /// Its address.
    pub address: SockAddr,
}

/// A call on a socket that has returned.
#[derive(Debug)]
pub struct Call {
    /// What it does.
    pub verb: Verb,
    /// The descriptor that it was made on.
    pub descriptor: u32,
    /// The descriptor that an `Accept` gave. The fields below are then about that socket.
    pub accepted: Option<u32>,
    /// Names the socket for the whole run, which a descriptor does not.
    pub socket: Key,
    /// Whether the socket has other descriptors too.
    pub is_shared: bool,
    /// What the socket is used for.
    pub usage: Usage,
    /// The socket's address.
    pub local: SockAddr,
    /// Where the bytes or the connection go to, or come from. A `Bind` that fails has the address
    /// that it asked for.
    pub peer: Option<Peer>,
    /// The socket at a stream's other end.
    pub peer_socket: Option<Key>,
    /// The number of the call that sent the datagram which was read.
    pub sent_by: Option<u64>,
    /// How many bytes were moved.
    pub length: usize,
    /// The first of them.
    pub bytes: Vec<u8>,
    /// Why it failed.
    pub error: Option<io::ErrorKind>,
}

/// What a successful call returns.
pub(super) trait Outcome {
    fn add_to(&self, _call: &mut Call) {}
}

impl Outcome for () {}
impl Outcome for bool {}

impl Outcome for usize {
    fn add_to(&self, call: &mut Call) {
        call.length = *self;
    }
}

impl Outcome for (usize, SockAddr) {
    fn add_to(&self, call: &mut Call) {
        call.length = self.0;
    }
}

impl Outcome for (Socket, SockAddr) {
    fn add_to(&self, call: &mut Call) {
        call.accepted = Some(self.0.descriptor().number);
    }
}

impl Outcome for Option<io::Error> {
    fn add_to(&self, call: &mut Call) {
        call.error = self.as_ref().map(io::Error::kind);
    }
}

/// Each of these is [`Socket::with`], for a call that a witness hears of.
impl Socket {
    #[inline]
    pub(super) fn call<R: Outcome>(
        &self,
        verb: Verb,
        f: impl FnOnce(&mut Network, Key) -> io::Result<R>,
    ) -> io::Result<R> {
        self.call_to(verb, None, NO_BYTES, f)
    }

    /// For a call that has an address, or bytes to send.
    #[inline(always)]
    pub(super) fn call_to<B: Deref<Target = [u8]>, R: Outcome>(
        &self,
        verb: Verb,
        address: Option<&SockAddr>,
        bufs: &[B],
        f: impl FnOnce(&mut Network, Key) -> io::Result<R>,
    ) -> io::Result<R> {
        self.with(
            #[inline(always)]
            |network, key| {
                let call = network.begin_call(verb, self.descriptor().number, address);
                let result = f(network, key);
                if let Some(call) = call {
                    network.end_call(*call, &result, bufs);
                }
                result
            },
        )
    }

    /// For a call that fills `bufs`.
    #[inline(always)]
    pub(super) fn call_into<B: Deref<Target = [u8]>, R: Outcome>(
        &self,
        bufs: &mut [B],
        peek: bool,
        f: impl FnOnce(&mut Network, Key, &mut [B]) -> io::Result<R>,
    ) -> io::Result<R> {
        let verb = if peek { Verb::Peek } else { Verb::Read };
        self.with(
            #[inline(always)]
            |network, key| {
                let call = network.begin_call(verb, self.descriptor().number, None);
                let result = f(network, key, bufs);
                // A read with no room gives 0, which is not the end of the stream.
                if let Some(call) = call.filter(|_| bufs.iter().any(|buf| !buf.is_empty())) {
                    network.end_call(*call, &result, bufs);
                }
                result
            },
        )
    }
}

impl Network {
    /// The number of the call that is under way, for a datagram to carry.
    pub(super) fn call_underway(&self) -> Option<u64> {
        self.environment.witness().map(Witness::latest_call)
    }

    #[inline]
    fn begin_call(&self, verb: Verb, descriptor: u32, to: Option<&SockAddr>) -> Option<Box<Call>> {
        self.is_recorded
            .then(|| self.begin_recorded_call(verb, descriptor, to))?
    }

    #[cold]
    fn begin_recorded_call(
        &self,
        verb: Verb,
        descriptor: u32,
        to: Option<&SockAddr>,
    ) -> Option<Box<Call>> {
        self.environment.witness()?.begin_call();
        self.describe_call(verb, descriptor, to).map(Box::new)
    }

    /// What is known of a call from its socket alone. A crashed machine's has nothing to tell.
    #[cold]
    fn describe_call(&self, verb: Verb, descriptor: u32, to: Option<&SockAddr>) -> Option<Call> {
        let key = self.handles.socket_of(descriptor);
        let socket = self.sockets.get(key)?;
        let (mut remote, mut peer_socket, mut sent_by) = (socket.remote.clone(), None, None);
        let usage = match &socket.role {
            Role::Epoll(_) => return None,
            Role::Unconnected => Usage::Unconnected,
            Role::Listener(_) => Usage::Listener,
            Role::Stream(stream) => {
                peer_socket = stream.peer;
                if stream.is_server {
                    Usage::Server(stream.connection)
                } else {
                    Usage::Client(stream.connection)
                }
            }
            Role::Datagram(mailbox) => {
                if let (Verb::Read | Verb::Peek, Some(next)) = (verb, mailbox.next_sender()) {
                    (remote, sent_by) = next;
                }
                Usage::Datagram
            }
        };
        if let Some(to) = to {
            remote = Address::from_raw(to, socket.family).ok();
        }
        let raw = |address: Option<&Address>| match address {
            Some(Address::Ip(ip)) => Some((*ip).into()),
            _ => Address::to_raw(address, socket.family).ok(),
        };
        let peer = remote.and_then(|remote| {
            let machine = match remote.ip() {
                Some(address) => self.machine_at(address.ip(), socket.machine),
                None => Some(socket.machine),
            };
            raw(Some(&remote)).map(|address| Peer { machine, address })
        });
        Some(Call {
            verb,
            descriptor,
            accepted: None,
            socket: key,
            is_shared: socket.handles.len() > 1,
            usage,
            local: raw(socket.local.as_ref())?,
            peer,
            peer_socket,
            sent_by,
            length: 0,
            bytes: Vec::new(),
            error: None,
        })
    }

    #[cold]
    fn end_call<B: Deref<Target = [u8]>>(
        &self,
        mut call: Call,
        result: &io::Result<impl Outcome>,
        bufs: &[B],
    ) {
        match result {
            Ok(outcome) => outcome.add_to(&mut call),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
            Err(error) => (call.error, call.sent_by) = (Some(error.kind()), None),
        }
        let bytes = bufs.iter().flat_map(|buf| buf.iter().copied());
        call.bytes = bytes.take(call.length.min(SHOWN)).collect();

        // These calls make the socket what it is, so it is described as they leave it.
        let opens = matches!(
            call.verb,
            Verb::Bind | Verb::Listen | Verb::Connect | Verb::Accept
        );
        if opens
            && result.is_ok()
            && let subject = call.accepted.unwrap_or(call.descriptor)
            && let Some(opened) = self.describe_call(call.verb, subject, None)
        {
            call = Call {
                descriptor: call.descriptor,
                accepted: call.accepted,
                ..opened
            };
        }
        if let Some(witness) = self.environment.witness() {
            witness.end_call(call);
        }
    }
}
