//! One run of a test: it follows and steers the loop, as its chooser and driver.

mod choices;
mod history;
mod limits;
mod order;
mod owners;
mod random;
mod story;
mod stuck;
mod timeline;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

pub(super) use choices::{
    ALL_BUT_ONE, Answer, Choice, Choices, DATE_ID, Deviation, Options, TimeRange, Turning,
};
#[allow(unused_imports, reason = "only Linux isolates runs")]
pub(super) use history::Step;
pub(super) use history::{History, Moment, Position, StepKind};
pub(super) use limits::Limits;
use microtick_common::AsyncContext;
use microtick_timers::Instant;
use microtick_timers::driver::{self as timers, TimerKey};
pub(super) use owners::Actor;
#[cfg(all(feature = "sim", not(loom)))]
pub(super) use owners::Life;
use owners::Owners;
pub(super) use random::Counts;
pub(super) use story::{Line, Story, is_worth_naming};
pub(super) use timeline::Entry;

#[cfg(all(feature = "sim", not(loom)))]
use super::sim::Simulation;
#[cfg(feature = "trace")]
use crate::inspect::{Recorder, Recording};
use crate::observe::View;
use crate::platform::{catch, discard, message};
use crate::report::{MachineName, OnStarvation};
use crate::scheduler::{self, Chooser, Driver, Event, Look, Loop, Macrotask, Microtask, Priority};
use crate::support::out_of_line;
use crate::work::{EventLoop, PollerDriver, run_test_at};

/// What to keep of a run, beside its deviations and how it ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Nothing,
    /// Its timeline and its moments, from which a search makes other runs.
    Forks,
    /// Those and each step, to show where another run parts from this one.
    Steps,
    /// The story and the recording. A replay gives the position that the run has to pass.
    Story(Option<Position>),
}

/// What is left of a run.
#[derive(Default)]
pub(super) struct Record {
    /// The panic's message.
    pub(super) failure: Option<String>,
    pub(super) taken: Vec<(Choice, Answer)>,
    /// The day on which an isolated run's wall clock began, counted from 1970.
    pub(super) date: Option<u32>,
    pub(super) timeline: Vec<Entry>,
    /// It was stopped for want of real time, and has neither passed nor failed.
    pub(super) is_cut_off: bool,
    pub(super) history: History,
    pub(super) story: Story,
    #[cfg(feature = "trace")]
    pub(super) recording: Option<Recording>,
    /// An isolated run has this in place of a recording.
    #[cfg(feature = "trace")]
    pub(super) page: Option<String>,
}

impl Record {
    /// The plan that makes this run again.
    pub(super) fn plan(&self) -> Vec<Deviation> {
        let deviation = |&(Choice { id, .. }, answer)| Deviation { id, answer };
        self.taken.iter().map(deviation).collect()
    }
}

/// A run that is under way. Its times are nanoseconds since `start`.
pub(super) struct Run {
    pub(super) limits: Limits,
    start: Instant,
    now: Cell<u64>,
    /// That of `limits`.
    pub(super) time_limit: u64,
    choices: RefCell<Choices>,
    history: RefCell<History>,
    /// Only a run from which others are made has one.
    timeline: Option<RefCell<Vec<Entry>>>,
    is_cut_off: Cell<bool>,
    pub(super) owners: RefCell<Owners>,
    /// The deadlines of late timers, and when the last timer with each fires instead.
    late: RefCell<BTreeMap<u64, u64>>,
    pub(super) story: Option<RefCell<Story>>,
    /// The time of the latest turn, and how many came before it at that time.
    latest_turn: Cell<(u64, u32)>,
    /// How many turns and polls had run when the loop last had nothing to do, and the real time.
    idle_since: Cell<Option<(u64, Instant)>>,
    poller: PollerDriver,
    #[cfg(all(feature = "sim", not(loom)))]
    pub(super) simulation: Simulation,
    #[cfg(feature = "trace")]
    pub(super) recorder: RefCell<Option<Recorder>>,
}

/// " on store", to follow the name of a task or callback that runs in `context`.
pub(super) fn on_machine(context: &AsyncContext) -> String {
    let name = context.get::<MachineName>();
    name.map_or(String::new(), |name| format!(" on {}", name.0))
}

pub(super) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Runs `test` on a new loop.
pub(super) fn run<F: IntoFuture<Output = ()>>(
    location: &'static Location<'static>,
    test: &mut impl FnMut() -> F,
    limits: Limits,
    choices: Choices,
    keep: Keep,
) -> Record {
    let mut run = None;
    let mut builder = EventLoop::builder().virtual_time();
    if limits.is_simulated {
        // Counts take the place of this limit, since they are the same on any machine.
        builder = builder.starvation(Duration::MAX, OnStarvation::Panic);
    }
    let outcome = catch(|| {
        run_test_at(location, builder, || {
            run = Some(Run::start(location, limits, choices, keep));
            test()
        });
    });
    let failure = outcome.err().map(|payload| {
        let message = message(&payload);
        discard(payload);
        message
    });
    let run = run.unwrap_or_else(|| panic!("{}", failure.as_deref().unwrap_or_default()));
    run.finish(failure)
}

impl Run {
    fn start(
        _location: &'static Location<'static>,
        limits: Limits,
        choices: Choices,
        keep: Keep,
    ) -> Rc<Self> {
        let (mut history, mut story) = (History::default(), None);
        match keep {
            Keep::Nothing | Keep::Forks => {}
            Keep::Steps => history.steps = Some(Vec::new()),
            Keep::Story(end) => (history.expected, story) = (end, Some(RefCell::default())),
        }
        let run = Rc::new(Self {
            limits,
            start: Instant::now(),
            now: Cell::new(0),
            time_limit: nanos(limits.time_limit()),
            choices: RefCell::new(choices),
            history: RefCell::new(history),
            timeline: matches!(keep, Keep::Forks | Keep::Steps).then(RefCell::default),
            is_cut_off: Cell::new(false),
            owners: RefCell::default(),
            late: RefCell::default(),
            story,
            latest_turn: Cell::default(),
            idle_since: Cell::default(),
            poller: PollerDriver::default(),
            #[cfg(all(feature = "sim", not(loom)))]
            simulation: Simulation::default(),
            #[cfg(feature = "trace")]
            recorder: RefCell::default(),
        });
        // A run fails if it passes that.
        run.add_event(run.time_limit);
        scheduler::with(|state| {
            state.seams().chooser.replace(Some(run.clone()));
            state.seams().driver.replace(Some(run.clone()));
            state.seams().refresh();
        });
        #[cfg(feature = "trace")]
        run.recorder
            .replace(run.story.is_some().then(Recorder::start));
        #[cfg(all(feature = "sim", not(loom)))]
        if limits.is_simulated {
            run.start_simulation(_location);
        }
        run
    }

    fn finish(&self, failure: Option<String>) -> Record {
        #[cfg(all(feature = "sim", not(loom)))]
        if self.limits.is_simulated {
            self.stop_simulation();
        }
        let timeline = self.timeline.as_ref().map(RefCell::take);
        Record {
            failure: failure.filter(|_| !self.is_cut_off.get()),
            taken: self.choices.take().taken,
            timeline: timeline.unwrap_or_default(),
            is_cut_off: self.is_cut_off.get(),
            history: self.history.take(),
            story: self.story.as_ref().map(RefCell::take).unwrap_or_default(),
            #[cfg(feature = "trace")]
            recording: self.recorder.take().map(Recorder::finish),
            ..Record::default()
        }
    }

    #[inline]
    pub(super) fn now(&self) -> u64 {
        self.now.get()
    }

    #[inline]
    pub(super) fn time_of(&self, instant: Instant) -> u64 {
        timers::nanos_between(self.start, instant)
    }

    #[cfg(all(feature = "sim", not(loom)))]
    pub(super) fn has_timeline(&self) -> bool {
        self.timeline.is_some()
    }

    #[inline(always)]
    fn note(&self, entry: Entry) {
        if let Some(timeline) = &self.timeline {
            out_of_line(|| entry.add_to(&mut timeline.borrow_mut()));
        }
    }

    /// Something happens at `time`, so its order against other events may depend on a delay.
    #[inline]
    pub(super) fn add_event(&self, time: u64) {
        self.note(Entry::Event(time));
    }

    #[inline]
    pub(super) fn jump_to(&self, time: u64) {
        timers::jump_to(timers::add_nanos(self.start, time));
        self.set_now(time.max(self.now()));
    }

    /// Call it whenever the virtual clock has moved.
    #[inline]
    fn set_now(&self, now: u64) {
        self.note(Entry::Jump(now));
        self.now.set(now);
        #[cfg(all(feature = "sim", not(loom)))]
        microtick_io::sim::set_now(now);
    }

    pub(super) fn actor(&self) -> Actor {
        self.owners.borrow().current
    }

    /// An id for the next choice about `subject`.
    pub(super) fn next_id(&self, subject: u64) -> u64 {
        self.choices.borrow_mut().next_id(subject)
    }

    /// `None` is the plain answer. Only a plan deviates where the choice is not open.
    #[inline(always)]
    pub(super) fn choose(&self, id: u64, options: Options, is_open: bool) -> Option<Answer> {
        self.choose_with(|| id, options, is_open, |answer| answer)
    }

    /// As [`Self::choose`], and hands a deviation to `deviate`. Nearly all of a random search's
    /// choices are plain, and pay for neither closure.
    #[inline(always)]
    pub(super) fn choose_with<R>(
        &self,
        id: impl FnOnce() -> u64,
        options: Options,
        is_open: bool,
        deviate: impl FnOnce(Answer) -> R,
    ) -> Option<R> {
        let is_plain = self.choices.borrow_mut().draw_plain(options, is_open);
        if is_plain && self.timeline.is_none() {
            return None;
        }
        out_of_line(move || {
            self.choose_in_full(id(), options, is_open, is_plain)
                .map(deviate)
        })
    }

    fn choose_in_full(
        &self,
        id: u64,
        options: Options,
        is_open: bool,
        is_plain: bool,
    ) -> Option<Answer> {
        let mut choices = self.choices.borrow_mut();
        let choice = Choice {
            number: choices.met,
            id,
            options,
            position: self.history.borrow().position,
        };
        choices.choose(choice, is_open, is_plain, |entry| self.note(entry))
    }

    #[cfg(all(feature = "sim", not(loom)))]
    pub(super) fn calm(&self) {
        self.choices.borrow_mut().is_calm = true;
    }

    #[inline(always)]
    pub(super) fn step(&self, kind: StepKind) {
        let location = self.actor().location;
        self.history.borrow_mut().step(self.now(), kind, location);
    }

    #[inline]
    pub(super) fn note_moment(&self, timer: Option<TimerKey>) {
        if self.timeline.is_some() {
            out_of_line(|| {
                let kind = timer.and_then(|key| self.owners.borrow().kind_of_timer(key));
                self.history.borrow_mut().note_moment(self.now(), kind);
            });
        }
    }

    /// Lends the story to `f`, in the one run that has one.
    #[inline(always)]
    fn with_story(&self, f: impl FnOnce(&RefCell<Story>)) {
        if let Some(story) = &self.story {
            out_of_line(|| f(story));
        }
    }
}

impl Chooser for Run {
    fn before_turn(&self, state: &Loop, priority: Priority) {
        let (now, (then, earlier)) = (self.now(), self.latest_turn.get());
        let turns = if now == then { earlier + 1 } else { 0 };
        self.latest_turn.set((now, turns));
        if now > self.time_limit {
            return self.pass_time_limit(state);
        }
        if let Some(cut_off) = self.limits.cut_off {
            self.check_real_time(state, cut_off);
        }
        #[cfg(all(feature = "sim", not(loom)))]
        if self.limits.is_simulated {
            self.before_simulated_turn(state, turns);
        }
        if !self.limits.is_simulated {
            self.choose_source(state, priority);
        }
        if !self.late.borrow().is_empty() {
            self.catch_up(state, turns);
        }
    }

    fn before_macrotask(&self, state: &Loop, macrotask: Macrotask) {
        let view = View::of(state);
        self.owners.borrow_mut().start_macrotask(view, macrotask);
        let (kind, timer) = match macrotask {
            Macrotask::Timer(key) => (1, Some(key)),
            Macrotask::Source(_) => (2, None),
            Macrotask::Post => (3, None),
            _ => (0, None),
        };
        self.step(StepKind::Turn(kind));
        #[cfg(all(feature = "sim", not(loom)))]
        if let Some(process) = self.limits.process {
            view.inherited(macrotask)
                .inspect(|&life| process.begin_callback(life));
        }
        self.note_moment(timer);
        self.with_story(|story| {
            let origin = view.origin_of_macrotask(macrotask);
            story.borrow_mut().start(origin, view.inherited(macrotask));
        });
    }

    fn before_microtask(&self, state: &Loop, microtask: Microtask) {
        let view = View::of(state);
        let task = self.owners.borrow_mut().start_microtask(view, microtask);
        #[cfg(all(feature = "sim", not(loom)))]
        if let Some(process) = self.limits.process.filter(|_| task.is_none()) {
            process.begin_callback(Life::current());
        }
        self.step(task.map_or(StepKind::Microtask, StepKind::Poll));
        self.with_story(|story| {
            let origin = view.origin_of_microtask(microtask);
            let machine = AsyncContext::current().get().cloned();
            story.borrow_mut().start(origin, machine);
        });
    }

    fn notice(&self, state: &Loop, event: Event<'_>) {
        match event {
            Event::Spawned(index) => self.owners.borrow_mut().add_task(View::of(state), index),
            Event::TimerArmed(key, due) => {
                // The duration of a timer that never fires would depend on when the run began.
                let duration = if due == timers::NEVER {
                    u64::MAX
                } else {
                    self.time_of(due) - self.now()
                };
                self.owners.borrow_mut().add_timer(key, duration);
                self.step(StepKind::SetTimer(duration));
                self.note(Entry::Timer(key.index(), self.time_of(due)));
            }
            Event::Cancelled(Macrotask::Timer(key)) => self.note(Entry::Cancel(key.index())),
            Event::Advanced => {
                let now = self.time_of(Instant::now());
                self.add_event(now);
                self.set_now(now);
            }
            #[cfg(all(feature = "sim", not(loom)))]
            Event::Ending => self.simulation.is_over.set(true),
            _ => {}
        }
    }

    fn lateness(&self, deadline: Instant) -> Duration {
        self.choose_lateness(deadline)
    }

    fn note_point(&self, point: Instant) {
        self.note(Entry::Check(self.time_of(point)));
        self.add_event(self.time_of(point));
    }

    fn after_code(&self, state: &Loop) {
        #[cfg(all(feature = "sim", not(loom)))]
        if self.limits.is_simulated {
            self.after_simulated_code(state);
        }
        self.with_story(|story| {
            if state.reporter().is_halted() {
                self.tell_ending(self.now());
            }
            story.borrow_mut().start(None, None);
        });
        self.owners.borrow_mut().current = Actor::default();
    }

    #[cfg(all(feature = "sim", not(loom)))]
    fn hold_job(&self, job: crate::platform::HeldJob) {
        self.hold(job);
    }
}

impl Driver for Run {
    fn look(&self, state: &Loop, look: Look) {
        self.poller.look(state, look);
    }

    fn park(&self, state: &Loop, timeout: Option<Duration>) {
        // A simulated poller cannot wait.
        if self.limits.is_simulated {
            return self.poller.park_thread(state, timeout);
        }
        self.poller.park(state, timeout);
    }

    fn jump(&self, _: &Loop, deadline: Instant) {
        self.jump_to(self.time_of(deadline));
    }

    /// A run that would never end has to fail instead, or nobody would learn how to replay it.
    fn before_wait(&self, state: &Loop) -> Option<Duration> {
        #[cfg(all(feature = "sim", not(loom)))]
        if self.limits.is_simulated && self.pass_simulated_time(state) {
            return Some(Duration::ZERO);
        }
        let awaits_job = !self.limits.is_simulated && state.inbox().has_jobs();
        (!awaits_job && state.next_deadline().is_none()).then(|| self.patience_left(state))
    }
}
