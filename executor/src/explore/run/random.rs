//! Seeded answers.

use fastrand::Rng;

use super::choices::{ALL_BUT_ONE, Answer, Options, TimeRange};
use super::timeline::Entry;

/// While a timer is overdue, one turn in this many lasts until it fires.
const TURNS_TO_CATCH_UP: u8 = 16;
/// How many deviations of one kind a simulated run aims for. Most bugs need one or two, and many
/// long delays only make every request time out.
const AIMS: [u32; 8] = [0, 0, 1, 1, 1, 2, 3, 8];
/// In a test with few choices, the plain answer must still come often.
const HIGHEST_CHANCE: f64 = 0.6;

/// The kinds of choice that a simulation has, each of which gets its own chance.
const KINDS: usize = 6;

#[inline]
fn kind_of(options: Options) -> Option<usize> {
    match options {
        Options::Delay(_) => Some(0),
        Options::Lateness(_) => Some(1),
        Options::Short(_) => Some(2),
        Options::Fault => Some(3),
        Options::Number(_) => Some(4),
        Options::Moment(_) => Some(5),
        Options::Source(_) | Options::CatchUp => None,
    }
}

/// How many choices of each kind a run has.
#[derive(Clone, Copy)]
pub(in crate::explore) struct Counts([u32; KINDS]);

impl Counts {
    pub(in crate::explore) fn of(timeline: &[Entry]) -> Self {
        let mut counts = [0; KINDS];
        let choices = timeline.iter().filter_map(Entry::choice);
        choices
            .filter_map(|it| kind_of(it.options))
            .for_each(|kind| counts[kind] += 1);
        Self(counts)
    }
}

pub(super) struct Random {
    rng: Rng,
    /// The chance of a deviation, for each kind of choice.
    chances: [f64; KINDS],
}

impl Random {
    pub(super) fn new(seed: u64, plain: Option<Counts>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let chances = match plain {
            // Some bugs need several late timers, and others one among many that are punctual.
            None => [1.0 / f64::from(2 << rng.u8(..3)); KINDS],
            Some(Counts(counts)) => counts.map(|count| {
                let aim = AIMS[rng.u64(..AIMS.len() as u64) as usize];
                (f64::from(aim) / f64::from(count + 1)).min(HIGHEST_CHANCE)
            }),
        };
        Self { rng, chances }
    }

    /// Whether a choice gets its plain answer by the chance of its kind.
    #[inline(always)]
    pub(super) fn draw_plain(&mut self, options: Options) -> bool {
        kind_of(options).is_some_and(|kind| self.rng.f64() >= self.chances[kind])
    }

    pub(super) fn seed(&mut self) -> Answer {
        self.rng.u32(1..u32::MAX).into()
    }

    /// For a choice that has not.
    pub(super) fn answer(&mut self, options: Options) -> Option<Answer> {
        let rng = &mut self.rng;
        Some(match options {
            Options::Delay(range) => delay(rng, range).into(),
            Options::Lateness(range) => lateness(rng, range.latest - range.start).into(),
            Options::Short(length) => match rng.u8(..4) {
                0 => 1,
                1 => ALL_BUT_ONE,
                _ => rng.u64(1..length as u64).into(),
            },
            Options::Fault => 1,
            Options::Number(count) => rng.u32(1..count).into(),
            Options::Moment(now) => now,
            Options::Source(count) => rng.u32(..count).into(),
            Options::CatchUp => (rng.u8(..TURNS_TO_CATCH_UP) == 0).then_some(1)?,
        })
    }
}

/// Races are between neighbours, or with timeouts of any size, so each power of two gets its share.
fn delay(rng: &mut Rng, range: TimeRange) -> u64 {
    const SHORTEST: u64 = 500_000;
    let most = range.latest - range.earliest;
    let extra = match rng.u8(..6) {
        0 => most,
        1 => rng.u64(1..=most),
        _ => {
            let scale = SHORTEST << rng.u32(..=(most / SHORTEST).max(1).ilog2());
            rng.u64(scale..scale * 2).min(most)
        }
    };
    range.earliest - range.start + extra
}

/// Slightly late timers swap with their neighbours. The latest reach the widest races.
fn lateness(rng: &mut Rng, most: u64) -> u64 {
    match rng.u8(..4) {
        0 => rng.u64(..=most / 16),
        1 => rng.u64(..=most),
        _ => most,
    }
}
