//! Partitions, blocks and machines with no power, and what becomes of a packet that meets one.

use std::collections::BTreeSet;
use std::mem;

use super::Cut;
use super::network::{Flight, Network, Payload, Route};

#[derive(Default)]
pub(super) struct Cuts {
    /// The lower machine comes first.
    partitions: BTreeSet<[u32; 2]>,
    /// The sending machine comes first.
    blocks: BTreeSet<[u32; 2]>,
    unpowered: BTreeSet<u32>,
    /// What has run into a partition, in order.
    pub(super) held: Vec<Flight>,
}

impl Cuts {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.partitions.is_empty() && self.blocks.is_empty() && self.unpowered.is_empty()
    }

    #[inline]
    pub(super) fn blocks(&self, route: Route) -> bool {
        !self.blocks.is_empty() && self.blocks.contains(&[route.from, route.to])
    }

    pub(super) fn drops(&self, route: Route) -> bool {
        self.blocks(route) || self.unpowered.contains(&route.to)
    }

    pub(super) fn holds(&self, route: Route) -> bool {
        self.partitions.contains(&pair(route.from, route.to))
    }
}

fn pair(one: u32, other: u32) -> [u32; 2] {
    [one.min(other), one.max(other)]
}

impl Network {
    pub(super) fn partition(&mut self, one: u32, other: u32) -> bool {
        self.catch_up();
        let is_new = self.cuts.partitions.insert(pair(one, other));
        self.probe_between(one, other);
        is_new
    }

    pub(super) fn block(&mut self, from: u32, to: u32) -> bool {
        self.catch_up();
        let is_new = self.cuts.blocks.insert([from, to]);
        self.probe_between(from, to);
        is_new
    }

    /// A writer whose peer is full keeps asking for room, and so notices a cut either way.
    fn probe_between(&mut self, one: u32, other: u32) {
        for key in self.streams_on(|route| pair(route.from, route.to) == pair(one, other)) {
            self.probe_if_waiting(key);
        }
    }

    pub(super) fn heal(&mut self, one: u32, other: u32) -> Option<Cut> {
        self.catch_up();
        let blocks = &mut self.cuts.blocks;
        let was_blocked = blocks.remove(&[one, other]) | blocks.remove(&[other, one]);
        if !self.cuts.partitions.remove(&pair(one, other)) {
            return was_blocked.then_some(Cut::Block);
        }
        let is_healed = |route: Route| pair(route.from, route.to) == pair(one, other);
        // Held packets keep their times, which are past, and so stay ahead of all that followed them.
        for flight in mem::take(&mut self.cuts.held) {
            if is_healed(flight.route) {
                self.enqueue(flight)
            } else {
                self.cuts.held.push(flight)
            }
        }
        for sender in self.stalled_on(is_healed) {
            self.retry_now(sender);
        }
        Some(Cut::Partition)
    }

    pub(super) fn power_cut(&mut self, machine: u32) {
        self.catch_up();
        self.cuts.unpowered.insert(machine);
        for key in Vec::from_iter(self.sockets.keys_where(|it| it.machine == machine)) {
            self.touch(key);
            self.remove_socket(key);
        }
        // This includes the peers of sockets that were closed earlier, and are still sending.
        for peer in self.streams_on(|route| route.from == machine) {
            self.abandon(peer);
            self.probe_if_waiting(peer);
        }
        for sender in self.stalled_on(|route| route.from == machine) {
            self.end_stall(sender);
        }
    }

    pub(super) fn power_on(&mut self, machine: u32) {
        self.catch_up();
        self.cuts.unpowered.remove(&machine);
    }

    /// Holds, drops or delivers a flight that is due while something is cut or stalled.
    #[cold]
    pub(super) fn land_among_cuts(&mut self, mut flight: Flight) {
        let route = flight.route;
        let is_immune = matches!(
            flight.payload,
            Payload::Retry(_) | Payload::Wake(_) | Payload::ForcedReset(_)
        );
        if !is_immune && self.cuts.holds(route) {
            match flight.payload {
                Payload::Connect(client) => self.await_answer(client),
                Payload::Segment(segment) => _ = self.await_acknowledgement(route, segment),
                Payload::Reset(to) => self.probe_if_waiting(to),
                _ => {}
            }
            flight.is_lost |= self.cuts.blocks(route);
            return self.cuts.held.push(flight);
        }
        self.environment.note_arrival();
        let is_lost = !is_immune && (flight.is_lost || self.cuts.drops(route));
        match flight.payload {
            Payload::Segment(segment) => self.land_segment(route, segment, is_lost),
            payload if !is_lost => self.land(route, payload),
            Payload::Connect(client) => self.await_answer(client),
            Payload::Reset(to) => self.miss_reset(to),
            _ => {}
        }
    }
}
