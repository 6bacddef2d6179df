//! The choices of one run, and their answers.

use std::collections::BTreeMap;

use microtick_common::mix;

use super::history::Position;
use super::random::Random;

/// What it means depends on the [`Options`].
pub(in crate::explore) type Answer = u128;

/// A short length that means the same in each run, though TLS varies the whole by a byte or two.
pub(in crate::explore) const ALL_BUT_ONE: Answer = u32::MAX as Answer;

/// An answer that is not the plain one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::explore) struct Deviation {
    /// Made from what the choice is about, and not from its place in the run. So it means the same
    /// when earlier deviations are left out.
    pub(in crate::explore) id: u64,
    pub(in crate::explore) answer: Answer,
}

/// The answers that a choice has, beside the plain one.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(
    not(all(feature = "sim", not(loom))),
    expect(dead_code, reason = "only a simulation has some of them")
)]
pub(in crate::explore) enum Options {
    /// How long a packet or job takes.
    Delay(Window),
    /// How late a timer is.
    Lateness(Window),
    /// A length below this. One that is not, such as [`ALL_BUT_ONE`], leaves out the last byte.
    Short(usize),
    /// 1, for the fault.
    Fault,
    /// A number below this.
    Number(u32),
    /// This, for `any_moment` to end before the coming turn. An earlier one counts as this.
    Moment(Answer),
    /// Which of this many sources goes next.
    Source(u32),
    /// 1, for the coming turn to last until an overdue timer fires.
    CatchUp,
}

/// When something can happen. An answer counts from `start`.
#[derive(Clone, Copy, Debug)]
pub(in crate::explore) struct Window {
    pub(in crate::explore) start: u64,
    /// When it happens in the plain run.
    pub(in crate::explore) earliest: u64,
    pub(in crate::explore) latest: u64,
}

impl Options {
    pub(in crate::explore) fn window(self) -> Option<Window> {
        match self {
            Self::Delay(window) | Self::Lateness(window) => Some(window),
            _ => None,
        }
    }

    /// What an answer that was given in another run comes to here, unless that is the plain one.
    fn admit(self, answer: Answer) -> Option<Answer> {
        match self {
            Self::Delay(window) | Self::Lateness(window) => {
                let end = window.start.checked_add(answer.try_into().ok()?)?;
                (end > window.earliest && end < i64::MAX as u64).then_some(answer)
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
    pub(in crate::explore) id: u64,
    pub(in crate::explore) options: Options,
    pub(in crate::explore) position: Position,
}

/// Where a run gets its answers.
pub(in crate::explore) enum Answers<'a> {
    Planned(&'a [Deviation]),
    Random(Random),
}

#[derive(Default)]
pub(super) struct Choices {
    /// By id.
    plan: Vec<Deviation>,
    random: Option<Random>,
    /// `None` if nobody wants them.
    pub(super) met: Option<Vec<Choice>>,
    pub(super) taken: Vec<(Choice, Answer)>,
    counts: BTreeMap<u64, u64>,
}

impl Choices {
    pub(super) fn new(answers: Answers<'_>, keeps_choices: bool) -> Self {
        let (mut plan, random) = match answers {
            Answers::Planned(plan) => (plan.to_vec(), None),
            Answers::Random(random) => (Vec::new(), Some(random)),
        };
        plan.sort_unstable_by_key(|deviation| deviation.id);
        Self {
            plan,
            random,
            met: keeps_choices.then(Vec::new),
            ..Self::default()
        }
    }

    pub(super) fn has_plan(&self) -> bool {
        !self.plan.is_empty()
    }

    /// An id for the next choice about `subject`.
    pub(super) fn next_id(&mut self, subject: u64) -> u64 {
        let count = self.counts.entry(subject).or_default();
        *count += 1;
        mix(subject, *count)
    }

    /// `None` is the plain answer. A plan holds even for a choice that the settings do not open, so
    /// that a token needs no settings.
    #[inline]
    pub(super) fn choose(&mut self, choice: Choice, is_open: bool) -> Option<Answer> {
        if is_open && let Some(met) = &mut self.met {
            met.push(choice);
        }
        let answer = match &mut self.random {
            Some(random) if is_open => random.answer(choice.options)?,
            _ if self.plan.is_empty() => return None,
            _ => {
                let found = self.plan.binary_search_by_key(&choice.id, |it| it.id);
                self.plan[found.ok()?].answer
            }
        };
        let answer = choice.options.admit(answer)?;
        self.taken.push((choice, answer));
        Some(answer)
    }
}
