//! The network's questions, as choices.

use std::time::Duration;

use microtick_common::mix;
use microtick_io::sim::{Environment, Fault, Kind, LATENCY, Packet};

use crate::explore::run::{Action, Options, Run, Window, nanos};

/// How many of a packet's bytes a story shows.
const SHOWN: usize = 32;

/// The deviations that are tried.
#[derive(Clone, Copy, Debug)]
pub(in crate::explore) struct Faults {
    pub(in crate::explore) max_delay: Duration,
    pub(in crate::explore) short_io: bool,
    pub(in crate::explore) loss: bool,
    pub(in crate::explore) duplication: bool,
    pub(in crate::explore) resets: bool,
}

impl Faults {
    pub(in crate::explore) const DEFAULT: Self = Self {
        max_delay: Duration::from_secs(5),
        short_io: true,
        loss: false,
        duplication: false,
        resets: false,
    };
}

impl Run {
    /// How long something that starts now takes, unless it ends at `earliest` as usual.
    #[inline]
    pub(super) fn choose_delay(&self, id: u64, earliest: u64) -> Option<u64> {
        let start = self.now();
        let latest = start + nanos(self.limits.network.max_delay);
        let window = Window {
            start,
            earliest,
            latest,
        };
        let answer = self.choose(id, Options::Delay(window), latest > earliest)?;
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
    #[inline]
    fn now(&self) -> u64 {
        self.now()
    }

    fn machine(&self) -> Option<u32> {
        self.simulation
            .machines
            .borrow()
            .if_alive(self.actor().life)
    }

    fn delay(&self, packet: &Packet<'_>, earliest: u64) -> u64 {
        if self.simulation.is_over.get() {
            return LATENCY;
        }
        self.step(Action::Send(packet.id));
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
        let (options, is_open) = (
            Options::Short(transfer.length),
            self.limits.network.short_io,
        );
        if !self.simulation.is_over.get()
            && let Some(length) = self.choose(transfer.id, options, is_open)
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
