//! TCP sends again what is not acknowledged, and in the end gives up.
//!
//! An acknowledgement is not a packet here: it gets back if the way back is open. So a sender has a
//! timer only while it is stalled, and then only one.

use std::collections::VecDeque;
use std::io;

use microtick_common::Key;

use super::network::{Content, Network, Payload, Route, Segment, Slot};

/// When a sender tries again, in milliseconds since the first loss. At the last, it gives up.
type Schedule = &'static [u64];

/// One second, doubled each time, for `tcp_syn_retries` = 6.
const CONNECTING: Schedule = &[1_000, 3_000, 7_000, 15_000, 31_000, 63_000, 127_000];
/// The least timeout of 200 ms, doubled each time up to two minutes, for `tcp_retries2` = 15.
const SENDING: Schedule = &[
    200, 600, 1_400, 3_000, 6_200, 12_600, 25_400, 51_000, 102_200, 204_600, 324_600, 444_600,
    564_600, 684_600, 804_600, 924_600,
];
/// A socket that has been closed tries 8 times.
const CLOSED: Schedule = SENDING.split_at(9).0;
/// Nothing gets through a partition, and healing needs no timer. So a sender behind one skips the
/// tries before the first at which any schedule gives up.
const FIRST_BEHIND_PARTITION: u64 = CLOSED[CLOSED.len() - 1];
const MILLISECOND: u64 = 1_000_000;

/// A sender that waits for an answer. It outlives a socket that is closed in order.
pub(super) struct Stall {
    /// It leads away from the sender.
    route: Route,
    receiver: Option<Key>,
    since: u64,
    timer: Slot,
    /// What has not arrived, in order.
    lost: VecDeque<Segment>,
    /// Once its timer has fired, it sends only its oldest segment until that is acknowledged.
    has_retried: bool,
    /// Only the acknowledgement of that segment is missing.
    has_oldest_arrived: bool,
}

impl Stall {
    pub(super) fn has_lost_any(&self) -> bool {
        !self.lost.is_empty()
    }
}

impl Network {
    /// Starts the timer of a socket that is connecting or open, unless that is running.
    pub(super) fn await_answer(&mut self, sender: Key) {
        if let Some(stream) = self.stream(sender).filter(|it| !it.has_failed()) {
            let (route, receiver) = (stream.route.reversed(), stream.peer);
            self.stall(sender, route, receiver);
        }
    }

    /// Starts the timer of a segment's sender, unless nobody is left to send it again.
    pub(super) fn await_acknowledgement(
        &mut self,
        route: Route,
        Segment { to, from, content }: Segment,
    ) -> Option<&mut Stall> {
        if content == Content::Accept {
            self.await_answer(to);
        }
        let is_kept = match self.stream(from) {
            Some(sender) => !sender.has_failed(),
            None => self.stream(to).is_some_and(|it| !it.is_abandoned),
        };
        is_kept.then(|| self.stall(from, route, Some(to)))
    }

    fn stall(&mut self, sender: Key, route: Route, receiver: Option<Key>) -> &mut Stall {
        if !self.stalls.contains_key(&sender) {
            let since = self.now;
            let stall = Stall {
                route,
                receiver,
                since,
                timer: self.set_timer(sender, route, since),
                lost: VecDeque::new(),
                has_retried: false,
                has_oldest_arrived: false,
            };
            self.stalls.insert(sender, stall);
        }
        self.stalls.get_mut(&sender).expect("it is there by now")
    }

    pub(super) fn end_stall(&mut self, sender: Key) -> Option<Stall> {
        if self.stalls.is_empty() {
            return None;
        }
        let stall = self.stalls.remove(&sender)?;
        self.cancel(stall.timer);
        Some(stall)
    }

    /// The stalled senders whose routes pass `test`, in the order of their timers.
    pub(super) fn stalled_on(&self, test: impl Fn(Route) -> bool) -> Vec<Key> {
        let mut stalls = Vec::from_iter(self.stalls.iter().filter(|it| test(it.1.route)));
        stalls.sort_by_key(|(_, stall)| stall.timer);
        stalls.into_iter().map(|(&sender, _)| sender).collect()
    }

    /// The times in a sender's schedule that are still to come.
    fn times_left(&mut self, sender: Key, since: u64) -> Schedule {
        let schedule = match self.stream(sender) {
            Some(stream) if stream.is_connecting() => CONNECTING,
            Some(_) => SENDING,
            None => CLOSED,
        };
        let elapsed = self.now - since;
        &schedule[schedule.partition_point(|time| time * MILLISECOND <= elapsed)..]
    }

    fn set_timer(&mut self, sender: Key, route: Route, since: u64) -> Slot {
        let is_held = self.cuts.holds(route);
        let mut times = self.times_left(sender, since).iter();
        let time = times.find(|&&time| !is_held || time >= FIRST_BEHIND_PARTITION);
        let due = since + time.expect("it has not timed out") * MILLISECOND;
        self.launch(route, due, Payload::Retry(sender))
    }

    /// Has a stalled sender try again behind what is due already.
    pub(super) fn retry_now(&mut self, sender: Key) {
        if let Some(mut stall) = self.end_stall(sender) {
            let now = self.now;
            stall.timer = self.launch(stall.route, now, Payload::Retry(sender));
            self.stalls.insert(sender, stall);
        }
    }

    pub(super) fn land_segment(&mut self, route: Route, segment: Segment, is_lost: bool) {
        let stall = self.stalls.get(&segment.from);
        if is_lost || stall.is_some_and(|it| it.has_retried || it.has_lost_any()) {
            match self.await_acknowledgement(route, segment) {
                Some(stall) => stall.lost.push_back(segment),
                // Nobody will fill the gap, so nothing behind it can be read.
                None => self.retain_segments(segment.to, |_| false),
            }
            return;
        }
        if !self.cuts.drops(route.reversed()) {
            // This one's acknowledgement covers those before it.
            self.end_stall(segment.from);
        } else if let Some(stall) = self.await_acknowledgement(route, segment) {
            stall.has_oldest_arrived = true;
        }
        self.receive_segment(segment);
    }

    /// A stalled sender's timer has fired.
    pub(super) fn retry(&mut self, sender: Key) {
        let stall = self.stalls.get_mut(&sender).expect("it has a timer");
        stall.has_retried = true;
        let (route, receiver, since) = (stall.route, stall.receiver, stall.since);
        if self.times_left(sender, since).is_empty() {
            return self.time_out(sender, receiver);
        }
        if !self.cuts.drops(route) && !self.cuts.holds(route) {
            self.send_again(sender, route);
        }
        if self.stalls.contains_key(&sender) {
            let timer = self.set_timer(sender, route, since);
            self.stalls.entry(sender).and_modify(|it| it.timer = timer);
        }
    }

    fn send_again(&mut self, sender: Key, route: Route) {
        let is_connecting = self.stream(sender).is_some_and(|it| it.is_connecting());
        if self.cuts.drops(route.reversed()) {
            let stall = self.stalls.get_mut(&sender).expect("it has a timer");
            if !stall.has_oldest_arrived
                && let Some(oldest) = stall.lost.pop_front()
            {
                stall.has_oldest_arrived = true;
                self.receive_segment(oldest);
            }
            return;
        }
        if is_connecting {
            self.receive_request(route, sender);
        } else if let Some(stall) = self.end_stall(sender) {
            for segment in stall.lost {
                self.receive_segment(segment);
            }
        }
        if self.stream(sender).is_some_and(|it| it.is_abandoned) {
            self.answer_with_reset(sender);
        }
    }

    /// Linux tells the peer nothing.
    fn time_out(&mut self, sender: Key, receiver: Option<Key>) {
        self.end_stall(sender);
        if let Some(receiver) = receiver {
            self.retain_segments(receiver, |content| *content == Content::Accept);
            self.abandon(receiver);
        }
        self.fail_stream(sender, io::ErrorKind::TimedOut);
    }
}
