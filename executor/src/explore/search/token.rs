//! A run as text: `mt1-STEPS.FINGERPRINT-ID.ANSWER-ID.ANSWER`, in hexadecimal.

use std::fmt;

use crate::explore::run::{DATE_ID, Deviation, Position, Record};

const PREFIX: &str = "mt1-";

pub(super) struct Token {
    /// Where the run failed. A replay that does not get there is of another test.
    pub(super) end: Position,
    /// The deviations, and for an isolated run the date as if it were one.
    pub(super) plan: Vec<Deviation>,
}

impl Token {
    pub(super) fn of(record: &Record) -> Self {
        let date = record.date.map(|date| Deviation {
            id: DATE_ID,
            answer: date.into(),
        });
        Self {
            end: record.history.position,
            plan: record.plan().into_iter().chain(date).collect(),
        }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut pairs = text.trim().strip_prefix(PREFIX)?.split('-').map(|pair| {
            let (first, second) = pair.split_once('.')?;
            let first = u64::from_str_radix(first, 16).ok()?;
            Some((first, u128::from_str_radix(second, 16).ok()?))
        });
        let (steps, fingerprint) = pairs.next()??;
        let fingerprint = fingerprint.try_into().ok()?;
        let plan = pairs.map(|pair| pair.map(|(id, answer)| Deviation { id, answer }));
        Some(Self {
            end: Position { steps, fingerprint },
            plan: plan.collect::<Option<_>>()?,
        })
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{:x}.{:x}", self.end.steps, self.end.fingerprint)?;
        let write = |Deviation { id, answer }: &_| write!(f, "-{id:x}.{answer:x}");
        self.plan.iter().try_for_each(write)
    }
}
