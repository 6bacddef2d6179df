//! Each time that a run meets, in order. A search reads from that where other delays would change it.

use super::Choice;

/// Over a century. A timer that is set for ever lies beyond, by as much as depends on when the run began.
const FAR: u64 = 1 << 62;

/// Its times are nanoseconds since the run began.
#[derive(Clone, Copy, Debug)]
pub(in crate::explore) enum Entry {
    /// A choice that is open.
    Choice(Choice),
    /// A delay that the search varies ends then.
    Variable(u64),
    /// Something happens then, unless that has passed.
    Event(u64),
    /// As `Event`, until the timer with this index is cancelled.
    Timer(u32, u64),
    Cancel(u32),
    /// It matters whether that time has passed.
    Check(u64),
    /// The clock has moved on.
    Jump(u64),
}

impl Entry {
    pub(in crate::explore) fn choice(&self) -> Option<Choice> {
        match *self {
            Self::Choice(choice) => Some(choice),
            _ => None,
        }
    }

    /// The time that it brings into the run. For a delay, that is its plain end.
    pub(in crate::explore) fn time(self) -> Option<u64> {
        let at = match self {
            Self::Choice(choice) => choice.options.range()?.earliest,
            Self::Variable(at) | Self::Event(at) | Self::Timer(_, at) | Self::Check(at) => at,
            Self::Cancel(_) | Self::Jump(_) => return None,
        };
        Some(at.min(FAR))
    }

    pub(super) fn add_to(self, timeline: &mut Vec<Self>) {
        // The timer queue may stop on the way to a deadline, at times that no delay moves.
        timeline.pop_if(|last| matches!((*last, self), (Self::Jump(_), Self::Jump(_))));
        timeline.push(self);
    }
}
