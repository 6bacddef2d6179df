//! The choices of one run, and their answers.

use std::collections::BTreeMap;

use microtick_common::mix;

use super::history::Position;
use super::random::{Counts, Random};
use super::timeline::Entry;

/// How a choice is decided. What the number means depends on the choice's [`Options`].
pub(in crate::explore) type Answer = u128;

/// A short length that means the same in each run, though TLS varies the whole by a byte or two.
pub(in crate::explore) const ALL_BUT_ONE: Answer = u32::MAX as Answer;

/// The ids of what an isolated run is given as it begins: the seed of its entropy, and its date.
const ENTROPY_ID: u64 = 1;
pub(in crate::explore) const DATE_ID: u64 = 0;

/// An answer that is not the plain one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::explore) struct Deviation {
    /// Made from what the choice is about, and not from its place in the run. So it means the same
    /// when earlier deviations are left out.
    pub(in crate::explore) id: u64,
    pub(in crate::explore) answer: Answer,
}

/// How an exhaustive search turns off the plain path at one choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::explore) enum Turning {
    Answer(Answer),
    /// A delay ends at this time, which is one of the search's variables.
    End(u64),
}

/// The answers that a choice has, beside the plain one.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(
    not(all(feature = "sim", not(loom))),
    expect(dead_code, reason = "only a simulation has some of them")
)]
pub(in crate::explore) enum Options {
    /// How long a packet or job takes.
    Delay(TimeRange),
    /// How late a timer is.
    Lateness(TimeRange),
    /// A length below this. One that is not, such as [`ALL_BUT_ONE`], leaves out the last byte.
    Short(usize),
    /// 1, for the fault.
    Fault,
    /// A number below this.
    Number(u32),
    /// The present moment, for `any_moment` to end before the coming turn. An earlier moment counts
    /// as the present one.
    Moment(Answer),
    /// Which of this many sources goes next.
    Source(u32),
    /// 1, for the coming turn to last until an overdue timer fires.
    CatchUp,
}

/// When something can happen. An answer counts from `start`.
#[derive(Clone, Copy, Debug)]
pub(in crate::explore) struct TimeRange {
    pub(in crate::explore) start: u64,
    /// When it happens in the plain run.
    pub(in crate::explore) earliest: u64,
    pub(in crate::explore) latest: u64,
}

impl Options {
    pub(in crate::explore) fn range(self) -> Option<TimeRange> {
        match self {
            Self::Delay(range) | Self::Lateness(range) => Some(range),
            _ => None,
        }
    }

    /// What an answer that was given in another run comes to here, unless that is the plain one.
    fn admit(self, answer: Answer) -> Option<Answer> {
        match self {
            Self::Delay(range) | Self::Lateness(range) => {
                let end = range.start.checked_add(answer.try_into().ok()?)?;
                (end > range.earliest && end < i64::MAX as u64).then_some(answer)
            }
            Self::Short(length) => (length > 1 && answer > 0).then_some(answer),
            Self::Number(count) | Self::Source(count) => {
                (1..count.into()).contains(&answer).then_some(answer)
            }
            Self::Moment(now) => (answer <= now).then_some(now),
            Self::Fault | Self::CatchUp => Some(1),
        }
    }
}

/// A choice that a run met.
#[derive(Clone, Copy, Debug)]
pub(in crate::explore) struct Choice {
    /// How many choices came before it. Unlike the id, that stays the same when earlier delays change.
    pub(in crate::explore) number: usize,
    pub(in crate::explore) id: u64,
    pub(in crate::explore) options: Options,
    pub(in crate::explore) position: Position,
}

/// Where a run gets its answers, and which it has given.
#[derive(Default)]
pub(in crate::explore) struct Choices {
    /// The answers that are fixed beforehand, by the ids of their choices.
    plan: BTreeMap<u64, Answer>,
    /// The id of the one delay in `plan` that is a variable.
    varied: Option<u64>,
    /// An exhaustive search's answers, the last first, by the numbers of their choices.
    numbered: Vec<(usize, Turning)>,
    pub(super) met: usize,
    random: Option<Random>,
    pub(in crate::explore) taken: Vec<(Choice, Answer)>,
    counts: BTreeMap<u64, u64>,
    /// Every choice from now on gets its plain answer.
    pub(super) is_calm: bool,
}

impl Choices {
    pub(in crate::explore) fn planned(plan: &[Deviation]) -> Self {
        Self {
            plan: plan.iter().map(|it| (it.id, it.answer)).collect(),
            ..Self::default()
        }
    }

    /// As [`Self::planned`], with the delay at `place` as the one variable.
    pub(in crate::explore) fn varying(plan: &[Deviation], place: usize) -> Self {
        let varied = Some(plan[place].id);
        Self {
            varied,
            ..Self::planned(plan)
        }
    }

    pub(in crate::explore) fn numbered(plan: &[(usize, Turning)]) -> Self {
        let numbered = plan.iter().rev().copied().collect();
        Self {
            numbered,
            ..Self::default()
        }
    }

    /// Only a simulation has the choices of its `plain` run, by which to set its chances.
    pub(in crate::explore) fn random(seed: u64, plain: Option<Counts>) -> Self {
        Self {
            random: Some(Random::new(seed, plain)),
            ..Self::default()
        }
    }

    pub(super) fn has_plan(&self) -> bool {
        !self.plan.is_empty()
    }

    pub(super) fn is_random(&self) -> bool {
        self.random.is_some()
    }

    /// The answer that a plan has for the choice `id`.
    pub(in crate::explore) fn planned_answer(&self, id: u64) -> Option<Answer> {
        self.plan.get(&id).copied()
    }

    /// The seed of an isolated run's entropy. Every random run deviates here, and no exhaustive one.
    #[allow(dead_code, reason = "only Linux isolates runs")]
    pub(in crate::explore) fn choose_entropy(&mut self) -> u32 {
        let (id, options) = (ENTROPY_ID, Options::Number(u32::MAX));
        let drawn = self.random.as_mut().map(Random::seed);
        let Some(seed) = drawn.or(self.planned_answer(id).and_then(|it| options.admit(it))) else {
            return 0;
        };
        let (number, position) = Default::default();
        self.taken.push((
            Choice {
                number,
                id,
                options,
                position,
            },
            seed,
        ));
        seed as u32
    }

    /// An id for the next choice about `subject`.
    pub(super) fn next_id(&mut self, subject: u64) -> u64 {
        let count = self.counts.entry(subject).or_default();
        *count += 1;
        mix(subject, *count)
    }

    /// Whether this is a random run that gives the next choice its plain answer.
    #[inline(always)]
    pub(super) fn draw_plain(&mut self, options: Options, is_open: bool) -> bool {
        let is_plain = |random: &mut Random| !is_open || random.draw_plain(options);
        self.random.as_mut().is_some_and(is_plain)
    }

    /// `None` is the plain answer. A plan holds even for a choice that the settings do not open, so
    /// that a token needs no settings. `is_plain` is from [`Self::draw_plain`].
    pub(super) fn choose(
        &mut self,
        choice: Choice,
        is_open: bool,
        is_plain: bool,
        mut note: impl FnMut(Entry),
    ) -> Option<Answer> {
        if self.is_calm {
            return None;
        }
        let range = choice.options.range();
        let turning = self.numbered.pop_if(|(number, _)| *number == choice.number);
        self.met += 1;
        let (answer, is_varied) = match (turning, &mut self.random) {
            (Some((_, Turning::Answer(answer))), _) => (Some(answer), false),
            (Some((_, Turning::End(end))), _) => {
                (range.map(|it| end.saturating_sub(it.start).into()), true)
            }
            (None, Some(random)) if !is_plain => (random.answer(choice.options), false),
            (None, _) => (
                self.planned_answer(choice.id),
                self.varied == Some(choice.id),
            ),
        };
        if is_open {
            note(Entry::Choice(choice));
        }
        if let Some((range, delay)) = range.zip(answer).filter(|_| is_varied) {
            note(Entry::Variable(range.start + delay as u64));
        }
        let answer = choice.options.admit(answer?)?;
        self.taken.push((choice, answer));
        Some(answer)
    }
}
