//! The network's questions, as choices.

use std::time::Duration;

use microtick_common::{AsyncContext, mix};
use microtick_io::sim::{Environment, Fault, Kind, LATENCY, Packet};

use crate::explore::run::{Options, Run, StepKind, TimeRange, nanos};

/// How many of a packet's bytes a story shows.
const SHOWN: usize = 32;
const DEFAULT_MAX_DELAY: Duration = Duration::from_secs(5);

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
    pub(super) fn choose_delay(&self, id: u64, earliest: u64) -> Option<u64> {
        let start = self.now();
        let latest = start + nanos(self.limits.network.max_delay.unwrap_or(DEFAULT_MAX_DELAY));
        let range = TimeRange {
            start,
            earliest,
            latest,
        };
        let answer = self.choose(id, Options::Delay(range), latest > earliest)?;
        Some(answer as u64)
    }

    fn describe(&self, packet: &Packet<'_>) -> String {
        let Packet { number, .. } = packet;
        let what = match packet.kind {
            Kind::Connect => "the request to connect".to_owned(),
            Kind::Accept => "the acceptance".to_owned(),
            Kind::End => "the end of the stream".to_owned(),
            Kind::Reset => "the reset".to_owned(),
            Kind::Segment | Kind::Write => format!("write {number}"),
            Kind::Read => "a read of what came".to_owned(),
            Kind::Datagram => format!("datagram {number}"),
            Kind::Duplicate => format!("the copy of datagram {number}"),
        };
        let (from, to) = (self.name_of(packet.from), self.name_of(packet.to));
        let route = match (packet.connection, packet.port) {
            (0, 0) => "on a Unix socket".to_owned(),
            (0, port) => format!("port {port}"),
            (connection, 0) => format!("on Unix connection {connection}"),
            (connection, port) => format!("on connection {connection} to port {port}"),
        };
        let shown = &packet.bytes[..packet.bytes.len().min(SHOWN)];
        let bytes = match (packet.length, shown.escape_ascii()) {
            (0, _) => String::new(),
            (length, text) if length == shown.len() => format!(" \"{text}\","),
            (length, text) => format!(" {length} bytes from \"{text}\" on,"),
        };
        format!("{what} from {from} to {to}, {route},{bytes}")
    }
}

impl Environment for Run {
    fn now(&self) -> u64 {
        self.now()
    }

    fn machine(&self) -> Option<u32> {
        let is_up = !AsyncContext::current().is_cancelled();
        is_up.then(|| self.simulation.machines.borrow().current())
    }

    fn delay(&self, packet: &Packet<'_>, earliest: u64) -> u64 {
        if self.simulation.is_over.get() {
            return LATENCY;
        }
        self.step(StepKind::Send(packet.id));
        let Some(delay) = self.choose_delay(packet.id, earliest) else {
            return LATENCY;
        };
        self.tell_deviation("sent by", || {
            let (packet, delay) = (self.describe(packet), Duration::from_nanos(delay));
            format!("{packet} took {delay:?}")
        });
        delay
    }

    fn note_arrival(&self) {
        self.note_moment(None);
    }

    fn suffers(&self, packet: &Packet<'_>, fault: Fault) -> bool {
        let faults = &self.limits.network;
        let (is_open, fate) = match fault {
            Fault::Loss => (faults.loss, "was lost"),
            Fault::Duplication => (faults.duplication, "was doubled"),
            Fault::Reset => (faults.resets, "was lost, and the connection reset"),
        };
        let id = mix(!packet.id, fault as u64);
        let suffers =
            !self.simulation.is_over.get() && self.choose(id, Options::Fault, is_open).is_some();
        if suffers {
            self.tell_deviation("sent by", || format!("{} {fate}", self.describe(packet)));
        }
        suffers
    }

    fn length(&self, transfer: &Packet<'_>) -> usize {
        let options = Options::Short(transfer.length);
        if !self.simulation.is_over.get()
            && let Some(length) = self.choose(transfer.id, options, !self.limits.network.whole_io)
        {
            let length = length.min(transfer.length as u128 - 1);
            self.tell_deviation("in", || {
                let (transfer, whole) = (self.describe(transfer), transfer.length);
                format!("{transfer} was short: {length} of {whole} bytes")
            });
            return length as usize;
        }
        transfer.length
    }
}
