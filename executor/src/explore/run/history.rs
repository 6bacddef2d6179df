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

/// What a run did in one step.
///
/// A fingerprint has no line numbers, so that a token survives a `println!`. Nor has it the bytes
/// sent or their count, which TLS varies.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(all(feature = "sim", not(loom))),
    expect(dead_code, reason = "only a simulation has some of them")
)]
pub(in crate::explore) enum StepKind {
    /// With a number for the kind of macrotask.
    Turn(u64),
    /// With the number of the task, in order of spawning.
    Poll(u64),
    Microtask,
    /// With its duration.
    SetTimer(u64),
    /// With the packet's id.
    Send(u64),
    /// With a number for the kind of call, if it is one of `fs`.
    StartJob(u64),
    /// With the number of options.
    Choose(u64),
}

#[derive(Clone, Copy)]
pub(in crate::explore) struct Step {
    at: u64,
    kind: StepKind,
    /// Where the task or callback that took the step was made.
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
        match self.kind {
            StepKind::Turn(_) => write!(f, "{who} began a turn"),
            StepKind::Poll(number) => write!(f, "{who} was polled, as task {number}"),
            StepKind::Microtask => write!(f, "{who} ran as a microtask"),
            StepKind::SetTimer(nanos) => {
                write!(f, "{who} set a timer for {:?}", Duration::from_nanos(nanos))
            }
            StepKind::Send(_) => write!(f, "{who} sent"),
            StepKind::StartJob(_) => write!(f, "{who} started"),
            StepKind::Choose(options) => write!(f, "{who} chose among {options}"),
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
    /// Kept only for a run that others are compared with.
    pub(in crate::explore) steps: Option<Vec<Step>>,
    /// The packets of those steps.
    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) sent: crate::explore::sim::Sent,
    /// For each job among those steps, its call of `fs` in words, if it is one.
    #[cfg(all(feature = "sim", not(loom)))]
    pub(in crate::explore) calls: Vec<Option<String>>,
    pub(in crate::explore) moments: Vec<Moment>,
    /// Turns have taken time, so that how many moments there are depends on a delay.
    pub(in crate::explore) was_busy: bool,
    /// A position that the run should pass, until it has.
    pub(in crate::explore) expected: Option<Position>,
}

impl History {
    #[inline(always)]
    pub(super) fn step(
        &mut self,
        at: u64,
        kind: StepKind,
        location: Option<&'static Location<'static>>,
    ) {
        let (tag, detail) = match kind {
            StepKind::Turn(detail) => (1, detail),
            StepKind::Poll(detail) => (2, detail),
            StepKind::Microtask => (3, 0),
            StepKind::SetTimer(detail) => (4, detail),
            StepKind::Send(detail) => (5, detail),
            StepKind::StartJob(detail) => (6, detail),
            StepKind::Choose(detail) => (7, detail),
        };
        let fingerprint = mix(self.position.fingerprint ^ (at << 3 | tag), detail);
        let steps = self.position.steps + 1;
        (self.position, self.end) = (Position { steps, fingerprint }, at);
        if self.expected.is_some() || self.steps.is_some() {
            self.keep_step(kind, location);
        }
    }

    #[inline(never)]
    fn keep_step(&mut self, kind: StepKind, location: Option<&'static Location<'static>>) {
        let (at, fingerprint) = (self.end, self.position.fingerprint);
        self.expected.take_if(|expected| *expected == self.position);
        if let Some(steps) = &mut self.steps
            && steps.len() < MOST_STEPS_KEPT
        {
            steps.push(Step {
                at,
                kind,
                location,
                fingerprint,
            });
        }
    }

    pub(super) fn note_moment(&mut self, at: u64, timer: Option<u64>) {
        if timer.is_some() || self.moments.last().is_none_or(|last| last.at != at) {
            self.moments.push(Moment { at, timer });
        }
    }

    fn steps(&self) -> &[Step] {
        self.steps.as_deref().unwrap_or_default()
    }

    /// Whether a run at `position` has taken other steps than this one, as far as those were kept.
    pub(in crate::explore) fn contradicts(&self, position: Position) -> bool {
        let last = position.steps.checked_sub(1);
        let step = last.and_then(|last| self.steps().get(last as usize));
        position.steps > self.position.steps
            || step.is_some_and(|step| step.fingerprint != position.fingerprint)
    }

    /// Where two runs that kept their steps part.
    pub(in crate::explore) fn difference(&self, other: &Self) -> String {
        let (ours, theirs) = (self.steps(), other.steps());
        let is_alike = |(a, b): &(&Step, &Step)| a.fingerprint == b.fingerprint;
        let alike = ours.iter().zip(theirs).take_while(is_alike).count();
        if alike == MOST_STEPS_KEPT {
            return format!("They part after more than {alike} steps.");
        }
        let last = alike.checked_sub(1).map(|last| self.describe(last));
        format!(
            "  In both: {}\n  Then in one: {}\n  But in the other: {}",
            last.as_deref().unwrap_or("nothing yet"),
            self.describe(alike),
            other.describe(alike),
        )
    }

    fn describe(&self, index: usize) -> String {
        let Some(step) = self.steps().get(index) else {
            return "it was over".to_owned();
        };
        #[cfg(all(feature = "sim", not(loom)))]
        if let StepKind::Send(id) = step.kind
            && let Some(packet) = self.sent.name(id)
        {
            return format!("{step} {packet}");
        }
        #[cfg(all(feature = "sim", not(loom)))]
        if let StepKind::StartJob(_) = step.kind {
            let is_job = |it: &&Step| matches!(it.kind, StepKind::StartJob(_));
            let call = &self.calls[self.steps()[..index].iter().filter(is_job).count()];
            let job = call.as_deref().unwrap_or("a blocking job");
            return format!("{step} {job}");
        }
        step.to_string()
    }
}

#[cfg(all(feature = "sim", not(loom)))]
impl super::Run {
    pub(in crate::explore) fn note_busy(&self) {
        self.history.borrow_mut().was_busy = true;
    }

    /// `call` is that of `fs`, in words which start with its name. Its paths may differ between runs.
    pub(in crate::explore) fn step_job(&self, call: Option<&str>) {
        let history = &mut *self.history.borrow_mut();
        if matches!(&history.steps, Some(steps) if steps.len() < MOST_STEPS_KEPT) {
            history.calls.push(call.map(str::to_owned));
        }
        let name = call.and_then(|it| it.split(' ').next()).unwrap_or_default();
        let kind = name.bytes().fold(0, |hash, byte| mix(hash, byte.into()));
        history.step(self.now(), StepKind::StartJob(kind), self.actor().location);
    }

    #[inline]
    pub(in crate::explore) fn step_send(&self, packet: &microtick_io::sim::Packet<'_>) {
        let (now, location) = (self.now(), self.actor().location);
        let history = &mut *self.history.borrow_mut();
        if matches!(&history.steps, Some(steps) if steps.len() < MOST_STEPS_KEPT) {
            crate::support::out_of_line(|| history.sent.push(packet, self));
        }
        history.step(now, StepKind::Send(packet.id), location);
    }
}
