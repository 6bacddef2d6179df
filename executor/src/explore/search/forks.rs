//! Where other runs could part from one: at its choices, and where a delay would change its order.
//!
//! The ends of the delays that a search varies are its *variables*. Every other time in a run is a
//! fixed distance after one of them, or after the run's start, which counts as variable 0. So moving
//! a variable changes nothing until one of its times meets one of another's.
//!
//! A deadline is only a number, and does not say what it counts from. So the run is made again with
//! a variable moved by a nanosecond, which shows the times that move with it.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::collections::BTreeMap;

use super::Stop;
use super::zone::{Border, Time, Zone};
use crate::explore::run::{Choice, Entry, Options};

pub(super) enum Fork<'a> {
    /// With the zone in which the run gets this far. For a delay, with the times of its range's
    /// `start` and `earliest`.
    Choice(Choice, &'a Zone, [Time; 2]),
    /// Delays with which the run goes otherwise, though not before the choice of this number.
    Delays(Zone, usize),
}

/// Why the forks of a run are not all known.
pub(super) enum Unknown {
    Stopped(Stop),
    /// This time is no fixed distance after any variable, as with a timeout of twice a round trip.
    OddTime(u64),
}

/// The same run with some variables a nanosecond away, which holds while they are in the zone.
struct Neighbour {
    values: Vec<u64>,
    /// It lies on this, and the run itself just below.
    border: Border,
    timeline: Vec<Entry>,
}

/// Gives the timeline of the run with other values.
type TimelineWith<'a> = &'a mut dyn FnMut(&[u64]) -> Result<Vec<Entry>, Stop>;

/// Goes through the timeline of one run.
pub(super) struct Reader<'a> {
    /// The delays with which the run is the same as far as it has been read.
    zone: Zone,
    values: &'a [u64],
    make_run: TimelineWith<'a>,
    add_fork: &'a mut dyn FnMut(Fork<'_>),
    neighbours: Vec<Neighbour>,
    next_choice: usize,
    now: Time,
    /// For each variable so far, how many events are to come at each of its times.
    pending: Vec<BTreeMap<u64, u32>>,
    timers: BTreeMap<u32, Time>,
}

impl<'a> Reader<'a> {
    /// For the run that had these `values`, which are in `zone`.
    pub(super) fn new(
        zone: Zone,
        values: &'a [u64],
        make_run: TimelineWith<'a>,
        add_fork: &'a mut dyn FnMut(Fork<'_>),
    ) -> Self {
        Self {
            zone,
            values,
            make_run,
            add_fork,
            neighbours: Vec::new(),
            next_choice: 0,
            now: Time::default(),
            pending: vec![BTreeMap::new()],
            timers: BTreeMap::new(),
        }
    }

    /// Returns the part of the zone that the whole run stands for.
    pub(super) fn read(mut self, timeline: &[Entry]) -> Result<Zone, Unknown> {
        for (place, &entry) in timeline.iter().enumerate() {
            let time = match (entry, entry.time()) {
                (_, None) => self.now,
                (Entry::Variable(_), Some(at)) => {
                    self.pending.push(BTreeMap::new());
                    let variable = self.pending.len() - 1;
                    Time { at, variable }
                }
                (_, Some(at)) => self.identify(place, at)?,
            };
            match entry {
                Entry::Choice(choice) => {
                    let is_delay = matches!(choice.options, Options::Delay(_));
                    let start = if is_delay { self.now } else { time };
                    (self.add_fork)(Fork::Choice(choice, &self.zone, [start, time]));
                    self.next_choice = choice.number + 1;
                }
                // An earlier packet or timer may hold a delayed one back, but only until it passes that.
                Entry::Variable(_) | Entry::Event(_) => self.add_event(time),
                Entry::Timer(index, _) => {
                    self.add_event(time);
                    self.timers.insert(index, time);
                }
                Entry::Cancel(index) => self.cancel_timer(index),
                Entry::Check(_) => self.compare(time, self.now),
                Entry::Jump(at) => self.jump_to(at),
            }
        }
        Ok(self.zone)
    }

    /// Finds the variable that the time of the entry at `place` moves with. Of several that the zone
    /// ties together, any will do.
    fn identify(&mut self, place: usize, at: u64) -> Result<Time, Unknown> {
        let mut has_jumped = false;
        loop {
            let moves_with = |variable: usize, it: &Neighbour| {
                let shift = it.values[variable].wrapping_sub(self.values[variable]);
                it.timeline.get(place).and_then(|it| it.time()) == Some(at.wrapping_add(shift))
            };
            let fits = |variable, count| {
                (self.neighbours[..count].iter()).all(|it| moves_with(variable, it))
            };
            let (variables, count) = (0..self.pending.len(), self.neighbours.len());
            let mut fitting = variables.clone().filter(|&it| fits(it, count));
            let Some(variable) = fitting.next() else {
                // An interval's next tick, say, jumps as a delay passes the last. A time that does so
                // in both directions is not on a grid.
                if std::mem::replace(&mut has_jumped, true) {
                    return Err(Unknown::OddTime(at));
                }
                let is_last = |&last: &usize| !variables.clone().any(|it| fits(it, last + 1));
                let last = (0..count).find(is_last).expect("all together fit none");
                self.split(self.neighbours[last].border, Less);
                continue;
            };
            let Some(other) = fitting.find(|&it| !self.zone.ties(it, variable)) else {
                return Ok(Time { at, variable });
            };
            let (values, border) = self.zone.step_apart(self.values, other, variable);
            let timeline = (self.make_run)(&values).map_err(Unknown::Stopped)?;
            self.neighbours.push(Neighbour {
                values,
                border,
                timeline,
            });
        }
    }

    /// The order of two times matters.
    fn compare(&mut self, one: Time, other: Time) {
        if one.variable != other.variable {
            let mut times = [one, other];
            times.sort_by_key(|it| it.at);
            self.split(
                Border::of(times, self.values),
                times[0].at.cmp(&times[1].at),
            );
        }
    }

    /// Keeps the part of the zone that has the run's `own` order at `border`. The others are forks.
    fn split(&mut self, border: Border, own: Ordering) {
        for order in [Greater, Less, Equal] {
            if order != own && self.zone.allows(border, order) {
                let mut zone = self.zone.clone();
                zone.restrict(border, order);
                (self.add_fork)(Fork::Delays(zone, self.next_choice));
            }
        }
        self.zone.restrict(border, own);
        self.neighbours
            .retain(|it| border.order_of(&it.values) == own);
    }

    fn add_event(&mut self, time: Time) {
        if time.at <= self.now.at {
            return;
        }
        // A tie can matter before its time comes: timers with one deadline are late together.
        for variable in 0..self.pending.len() {
            if variable != time.variable && self.pending[variable].contains_key(&time.at) {
                self.compare(Time { variable, ..time }, time);
            }
        }
        *self.pending[time.variable].entry(time.at).or_default() += 1;
    }

    fn cancel_timer(&mut self, index: u32) {
        if let Some(Time { at, variable }) = self.timers.remove(&index)
            && let Some(count @ 2..) = self.pending[variable].remove(&at)
        {
            self.pending[variable].insert(at, count - 1);
        }
    }

    /// The first event to come of `variable`.
    fn head(&self, variable: usize) -> Option<Time> {
        let at = *self.pending[variable].first_key_value()?.0;
        Some(Time { at, variable })
    }

    fn jump_to(&mut self, at: u64) {
        let variables = 0..self.pending.len();
        while let Some(first) = (variables.clone().filter_map(|it| self.head(it)))
            .min_by_key(|it| it.at)
            .filter(|it| it.at <= at)
        {
            for variable in variables.clone() {
                if let Some(other) = self.head(variable) {
                    self.compare(first, other);
                }
            }
            self.pending[first.variable].pop_first();
            self.now = first;
        }
        self.now.at = self.now.at.max(at);
    }
}
