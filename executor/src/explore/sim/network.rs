//! The network's questions, as choices.

use std::rc::Rc;
use std::time::Duration;

use microtick_common::{AsyncContext, mix};
use microtick_io::sim::{Environment, Fault, Kind, Packet};

use crate::explore::run::{Answer, Options, Run, TimeRange, nanos};

/// How many of a packet's bytes a story shows.
const SHOWN: usize = 32;
const DEFAULT_MAX_DELAY: u64 = 5_000_000_000;

/// The deviations that are tried.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::explore) struct Faults {
    pub(in crate::explore) max_delay: Option<Duration>,
    /// No read or write is short.
    pub(in crate::explore) whole_io: bool,
    pub(in crate::explore) loss: bool,
    pub(in crate::explore) duplication: bool,
    pub(in crate::explore) resets: bool,
}

impl Run {
    /// How long something that starts now takes, unless it ends at `earliest` as usual.
    #[inline(always)]
    pub(super) fn choose_delay(&self, id: u64, earliest: u64) -> Option<u64> {
        let start = self.now();
        let latest = start
            + self
                .limits
                .network
                .max_delay
                .map_or(DEFAULT_MAX_DELAY, nanos);
        let range = TimeRange {
            start,
            earliest,
            latest,
        };
        let answer = self.choose(id, Options::Delay(range), latest > earliest)?;
        Some(answer as u64)
    }

    fn tell_fault(&self, packet: &Packet<'_>, fault: Fault) {
        // The code that is running when a connection is cut off need not be the sender's.
        let (by, fate) = match fault {
            Fault::Loss => ("sent by", "was lost"),
            Fault::Duplication => ("sent by", "was doubled"),
            Fault::Reset => ("sent by", "was lost, and the connection reset"),
            Fault::Unsent => ("", "was lost as its connection was cut off"),
            Fault::HalfSent => ("", "was only half sent as its connection was cut off"),
            Fault::Sent => ("", "had been sent before its connection was cut off"),
        };
        self.tell_deviation(by, || format!("{} {fate}", self.describe(packet)));
    }

    fn describe(&self, packet: &Packet<'_>) -> String {
        let name = name(packet, &self.name_of(packet.from), &self.name_of(packet.to));
        let shown = &packet.bytes[..packet.bytes.len().min(SHOWN)];
        let bytes = match (packet.length, shown.escape_ascii()) {
            (0, _) => String::new(),
            (length, text) if length == shown.len() => format!(" \"{text}\","),
            (length, text) => format!(" {length} bytes from \"{text}\" on,"),
        };
        format!("{name},{bytes}")
    }
}

fn name(packet: &Packet<'_>, from: &str, to: &str) -> String {
    let Packet { number, .. } = packet;
    let what = match packet.kind {
        Kind::Connect => "the request to connect".to_owned(),
        Kind::Accept => "the acceptance".to_owned(),
        Kind::End => "the end of the stream".to_owned(),
        Kind::Reset => "the reset".to_owned(),
        Kind::Segment | Kind::Write => format!("write {number}"),
        Kind::Read => "a read of what came".to_owned(),
        Kind::Rest => "what the receiver had no room for".to_owned(),
        Kind::Datagram => format!("datagram {number}"),
        Kind::Duplicate => format!("the copy of datagram {number}"),
    };
    let route = match (packet.connection, packet.port) {
        (0, 0) => "on a Unix socket".to_owned(),
        (0, port) => format!("port {port}"),
        (connection, 0) => format!("on Unix connection {connection}"),
        (connection, port) => format!("on connection {connection} to port {port}"),
    };
    format!("{what} from {from} to {to}, {route}")
}

/// The packets of a run that keeps its steps. They are put into words only if it does not repeat.
#[derive(Default)]
pub(in crate::explore) struct Sent {
    pub(in crate::explore) machines: Vec<Rc<str>>,
    pub(in crate::explore) packets: Vec<Packet<'static>>,
}

impl Sent {
    pub(in crate::explore) fn push(&mut self, packet: &Packet<'_>, run: &Run) {
        for machine in self.machines.len() as u32..=packet.from.max(packet.to) {
            self.machines.push(run.name_of(machine));
        }
        self.packets.push(Packet {
            bytes: &[],
            ..*packet
        });
    }

    pub(in crate::explore) fn name(&self, id: u64) -> Option<String> {
        let packet = self.packets.iter().find(|it| it.id == id)?;
        let [from, to] = [packet.from, packet.to].map(|it| &self.machines[it as usize]);
        Some(name(packet, from, to))
    }
}

impl Environment for Run {
    fn machine(&self) -> Option<u32> {
        let is_up = !AsyncContext::current().is_cancelled();
        is_up.then(|| self.simulation.machines.borrow().current())
    }

    fn delay(&self, packet: &Packet<'_>, earliest: u64) -> Option<u64> {
        if self.simulation.is_over.get() {
            return None;
        }
        self.step_send(packet);
        if self.limits.has_tokio && self.story.is_some() && packet.kind == Kind::Segment {
            self.tell_request(packet);
        }
        let Some(delay) = self.choose_delay(packet.id, earliest) else {
            // It may wait for an earlier packet, which it would pass if it were sent later.
            self.add_event(self.now() + microtick_io::sim::LATENCY);
            return None;
        };
        self.tell_deviation("sent by", || {
            let (packet, delay) = (self.describe(packet), Duration::from_nanos(delay));
            format!("{packet} took {delay:?}")
        });
        Some(delay)
    }

    fn notes_times(&self) -> bool {
        self.has_timeline()
    }

    fn note_departure(&self, arrives_at: u64) {
        self.add_event(arrives_at);
    }

    fn note_arrival(&self) {
        self.note_moment(None);
    }

    fn suffers(&self, packet: &Packet<'_>, fault: Fault) -> bool {
        let faults = &self.limits.network;
        let is_open = match fault {
            Fault::Loss => faults.loss,
            Fault::Duplication => faults.duplication,
            Fault::Reset => faults.resets,
            Fault::Unsent | Fault::HalfSent | Fault::Sent => true,
        };
        let id = || mix(!packet.id, fault as u64);
        let tell = |_| self.tell_fault(packet, fault);
        !self.simulation.is_over.get()
            && self
                .choose_with(id, Options::Fault, is_open, tell)
                .is_some()
    }

    fn length(&self, transfer: &Packet<'_>) -> usize {
        if self.simulation.is_over.get() {
            return transfer.length;
        }
        let (options, is_open) = (
            Options::Short(transfer.length),
            !self.limits.network.whole_io,
        );
        let shorten = |length: Answer| {
            let length = length.min(transfer.length as u128 - 1);
            self.tell_deviation("in", || {
                let (transfer, whole) = (self.describe(transfer), transfer.length);
                format!("{transfer} was short: {length} of {whole} bytes")
            });
            length as usize
        };
        (self.choose_with(|| transfer.id, options, is_open, shorten)).unwrap_or(transfer.length)
    }

    #[cfg(feature = "trace")]
    fn witness(&self) -> Option<&dyn microtick_io::sim::calls::Witness> {
        self.as_witness()
    }
}
