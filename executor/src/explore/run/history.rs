//! What a run did, to tell whether another did the same, and when.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use microtick_common::mix;

/// About 12 MB.
const MOST_STEPS_KEPT: usize = 1 << 18;

/// How far a run has come, and by which steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::explore) struct Position {
    pub(in crate::explore) steps: u64,
    pub(in crate::explore) fingerprint: u64,
}

/// One thing that a run did.
///
/// A fingerprint has no line numbers, so that a token survives a `println!`. Nor has it the bytes
/// sent or their count, which TLS varies.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(all(feature = "sim", not(loom))),
    expect(dead_code, reason = "only a simulation has some of them")
)]
pub(in crate::explore) enum Action {
    /// With a number for the kind of macrotask.
    Turn(u64),
    /// With the number of the task, in order of spawning.
    Poll(u64),
    Microtask,
    /// With its duration.
    SetTimer(u64),
    /// With the packet's id.
    Send(u64),
    StartJob,
    /// With the number of options.
    Choose(u64),
}

#[derive(Clone, Copy)]
pub(in crate::explore) struct Step {
    at: u64,
    action: Action,
    /// Of the task or callback that took it.
    location: Option<&'static Location<'static>>,
    fingerprint: u64,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {:?}, ", Duration::from_nanos(self.at))?;
        let who = match self.location {
            Some(location) => format!("the code from {location}"),
            None => "the loop".to_owned(),
        };
        match self.action {
            Action::Turn(_) => write!(f, "{who} began a turn"),
            Action::Poll(number) => write!(f, "{who} was polled, as task {number}"),
            Action::Microtask => write!(f, "{who} ran as a microtask"),
            Action::SetTimer(nanos) => {
                write!(f, "{who} set a timer for {:?}", Duration::from_nanos(nanos))
            }
            Action::Send(id) => write!(f, "{who} sent packet {:04x}", id as u16),
            Action::StartJob => write!(f, "{who} started a blocking job"),
            Action::Choose(options) => write!(f, "{who} chose among {options}"),
        }
    }
}

/// A time at which something happened. There is one for each timer that fired then.
#[derive(Clone, Copy)]
pub(in crate::explore) struct Moment {
    pub(in crate::explore) at: u64,
    /// The same for timers of one duration that the same code set on the same machine.
    pub(in crate::explore) timer: Option<u64>,
}

#[derive(Default)]
pub(in crate::explore) struct History {
    pub(in crate::explore) position: Position,
    /// The time of the last step.
    pub(in crate::explore) end: u64,
    /// These two are `None` if nobody wants them.
    pub(super) steps: Option<Vec<Step>>,
    pub(super) moments: Option<Vec<Moment>>,
    /// A position that the run should pass, until it has.
    pub(in crate::explore) expected: Option<Position>,
}

impl History {
    #[inline]
    pub(super) fn step(
        &mut self,
        at: u64,
        action: Action,
        location: Option<&'static Location<'static>>,
    ) {
        let (kind, detail) = match action {
            Action::Turn(detail) => (1, detail),
            Action::Poll(detail) => (2, detail),
            Action::Microtask => (3, 0),
            Action::SetTimer(detail) => (4, detail),
            Action::Send(detail) => (5, detail),
            Action::StartJob => (6, 0),
            Action::Choose(detail) => (7, detail),
        };
        let fingerprint = mix(self.position.fingerprint ^ (at << 3 | kind), detail);
        let steps = self.position.steps + 1;
        (self.position, self.end) = (Position { steps, fingerprint }, at);
        if self.expected == Some(self.position) {
            self.expected = None;
        }
        if let Some(steps) = &mut self.steps
            && steps.len() < MOST_STEPS_KEPT
        {
            steps.push(Step {
                at,
                action,
                location,
                fingerprint,
            });
        }
    }

    #[inline]
    pub(super) fn note_moment(&mut self, at: u64, timer: Option<u64>) {
        if let Some(moments) = &mut self.moments
            && (timer.is_some() || moments.last().is_none_or(|last| last.at != at))
        {
            moments.push(Moment { at, timer });
        }
    }

    pub(in crate::explore) fn moments(&self) -> &[Moment] {
        self.moments.as_deref().unwrap_or_default()
    }

    fn steps(&self) -> &[Step] {
        self.steps.as_deref().unwrap_or_default()
    }

    /// Whether a run at `position` has taken other steps than this one, as far as those were kept.
    pub(in crate::explore) fn contradicts(&self, position: Position) -> bool {
        let step = (position.steps.checked_sub(1)).and_then(|n| self.steps().get(n as usize));
        position.steps > self.position.steps
            || step.is_some_and(|step| step.fingerprint != position.fingerprint)
    }

    /// Where two runs that kept their steps part.
    pub(in crate::explore) fn difference(&self, other: &Self) -> String {
        let (ours, theirs) = (self.steps(), other.steps());
        let pairs = ours.iter().zip(theirs);
        let alike = (pairs.take_while(|(a, b)| a.fingerprint == b.fingerprint)).count();
        if alike == MOST_STEPS_KEPT {
            return format!("They part after more than {alike} steps.");
        }
        let text = |step: Option<&Step>| step.map_or("it was over".to_owned(), Step::to_string);
        let last = alike.checked_sub(1).map(|last| ours[last].to_string());
        format!(
            "  In both: {}\n  Then in one: {}\n  But in the other: {}",
            last.as_deref().unwrap_or("nothing yet"),
            text(ours.get(alike)),
            text(theirs.get(alike)),
        )
    }
}
