//! A simulated network, which stands where the system's sockets and poller do.
//!
//! It follows Linux. It has no clock and makes no choice: it is told the time, and asks its [`Environment`].
//! Not a public API: `microtick` pins this crate's exact version.

mod address;
pub mod calls;
mod connection;
mod cuts;
mod datagram;
mod ending;
mod epoll;
mod handle;
mod network;
mod options;
mod paths;
pub(crate) mod poller;
mod retries;
mod socket;
mod stream;

use std::cell::RefCell;
use std::io;
use std::mem::ManuallyDrop;
use std::net::IpAddr;
use std::rc::Rc;

use microtick_common::per_thread;

pub(crate) use address::resolve;
pub use epoll::Epoll;
pub use handle::Socket;
use network::Network;

/// How long a packet takes unless it is delayed, in nanoseconds, as every time here is.
pub const LATENCY: u64 = 1_000_000;

/// What the network asks of the run that it is part of. No method may call into the network.
pub trait Environment {
    /// The machine whose code is running, unless that has crashed.
    fn machine(&self) -> Option<u32>;

    /// How long `packet` takes, unless it arrives at the time `earliest` as usual. It cannot arrive
    /// before that, whatever the answer.
    fn delay(&self, packet: &Packet<'_>, earliest: u64) -> Option<u64>;

    /// Whether it wants the two calls below. It is asked once.
    fn notes_times(&self) -> bool;

    /// Something has been queued, to happen at `arrives_at`.
    fn note_departure(&self, arrives_at: u64);

    /// A packet has just arrived or been dropped, or a sender's timer has fired.
    fn note_arrival(&self);

    /// Whether `fault` befalls `packet`.
    fn suffers(&self, packet: &Packet<'_>, fault: Fault) -> bool;

    /// How much of a read or write of two bytes or more goes through.
    fn length(&self, transfer: &Packet<'_>) -> usize;

    /// Who hears of each call on a socket, if the run is being recorded.
    fn witness(&self) -> Option<&dyn calls::Witness> {
        None
    }
}

/// Something that is sent, read or written.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    /// Tells it from all others, and stays the same when other connections fare differently.
    pub id: u64,
    /// What it is.
    pub kind: Kind,
    /// The sending machine.
    pub from: u32,
    /// The receiving machine.
    pub to: u32,
    /// The listener's or receiver's port, or 0 for a Unix socket.
    pub port: u16,
    /// Counts the connections between these machines and to this port, from 1. A datagram has 0.
    pub connection: u32,
    /// Counts the writes in this direction, or the datagrams, from 1.
    pub number: u32,
    /// How many bytes it has.
    pub length: usize,
    /// The first of them.
    pub bytes: &'a [u8],
}

/// What a [`Packet`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A request to connect.
    Connect,
    /// The answer that lets `connect` succeed.
    Accept,
    /// The bytes of one write.
    Segment,
    /// The end of a stream.
    End,
    /// A reset, or a refusal.
    Reset,
    /// A datagram.
    Datagram,
    /// The second copy of a datagram.
    Duplicate,
    /// A read from a stream.
    Read,
    /// A write to a stream.
    Write,
    /// The bytes of a stream that do not fit in the receiver's buffer.
    Rest,
}

/// What can go wrong with a [`Packet`], beyond being late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A datagram never arrives.
    Loss,
    /// A datagram arrives twice.
    Duplication,
    /// A segment never arrives, and its connection is reset.
    Reset,
    /// A segment that was on its way when its connection was cut off never arrives, nor do those
    /// behind it.
    Unsent,
    /// As `Unsent`, but the first half of it arrives.
    HalfSent,
    /// [The rest](Kind::Rest) of a stream had been sent when its connection was cut off.
    Sent,
}

/// What keeps two machines apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// From [`partition`].
    Partition,
    /// From [`block`].
    Block,
}

per_thread! {
    static NETWORK: ManuallyDrop<RefCell<Option<Network>>> = ManuallyDrop::new(RefCell::new(None));
}

#[inline]
fn with<R>(f: impl FnOnce(&mut Network) -> R) -> Option<R> {
    NETWORK.with(|network| network.borrow_mut().as_mut().map(f))
}

/// Simulates every socket that this thread makes from now on. Call it before the loop has a poller.
pub fn start(environment: Rc<dyn Environment>) {
    NETWORK.with(|network| network.replace(Some(Network::new(environment))));
}

/// Undoes [`start`]. Calls on the sockets that are left fail.
pub fn stop() {
    NETWORK.with(|network| network.take());
}

/// Whether this thread's sockets are simulated.
#[inline]
pub fn is_on() -> bool {
    with(|_| ()).is_some()
}

/// The error of something that needs the real system.
pub fn unsupported(what: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::Unsupported,
        format!(
            "{what} cannot be simulated: make sockets with `microtick::net`'s own `bind`, \
             `connect` and `pair`, put a stand-in in its place, or test it without `simulate`"
        ),
    )
}

/// Adds the next machine. They count from 0.
pub fn add_machine(name: &str) {
    with(|network| network.add_machine(name));
}

/// A machine's IPv4 and IPv6 addresses.
pub fn ips_of(machine: u32) -> [IpAddr; 2] {
    [false, true].map(|is_v6| address::ip_of(machine, is_v6))
}

/// Closes a machine's sockets, as the system does for a process that is killed.
pub fn crash(machine: u32) {
    with(|network| network.crash(machine));
}

/// Takes a machine's sockets away, and tells their peers nothing. Until [`power_on`], what is sent
/// to it is dropped.
pub fn power_cut(machine: u32) {
    with(|network| network.power_cut(machine));
}

/// Lets a machine answer again, if it has had a [`power_cut`].
pub fn power_on(machine: u32) {
    with(|network| network.power_on(machine));
}

/// Holds the traffic between two machines. Says whether that is new.
pub fn partition(one: u32, other: u32) -> bool {
    with(|network| network.partition(one, other)) == Some(true)
}

/// Drops what one machine sends to another. Says whether that is new.
pub fn block(from: u32, to: u32) -> bool {
    with(|network| network.block(from, to)) == Some(true)
}

/// Ends the partition and the blocks between two machines. Says which there was: of both, the
/// partition.
pub fn heal(one: u32, other: u32) -> Option<Cut> {
    with(|network| network.heal(one, other)).flatten()
}

/// The time since the run began has become `now`.
#[inline]
pub fn set_now(now: u64) {
    with(|network| network.now = now);
}

/// When the next packet arrives, or a sender's timer fires.
#[inline]
pub fn next_arrival() -> Option<u64> {
    with(|network| network.next_arrival()).flatten()
}

/// Lets the packets that are due arrive, and says whether the poller has anything to report.
#[inline]
pub fn is_any_ready() -> bool {
    with(Network::is_any_ready) == Some(true)
}
