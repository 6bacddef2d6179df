//! One run of a test: it watches the loop as a probe, and steers it as its chooser.

mod choices;
mod history;
mod limits;
mod order;
mod owners;
mod random;
mod story;
mod stuck;

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use choices::Choices;
pub(super) use choices::{ALL_BUT_ONE, Answer, Answers, Choice, Deviation, Options, Window};
pub(super) use history::{Action, History, Moment, Position};
pub(super) use limits::Limits;
use microtick_timers::Instant;
use microtick_timers::driver as timers;
use order::Order;
use owners::Owners;
pub(super) use owners::{Actor, Life};
pub(super) use random::{Census, Random};
pub(super) use story::Story;

#[cfg(all(feature = "sim", not(loom)))]
use super::sim::Simulation;
#[cfg(feature = "trace")]
use crate::inspect::{Recorder, Recording};
use crate::platform::{catch, discard, message};
use crate::scheduler::{self, Chooser, Event, Loop, Macrotask, Microtask, Priority, Probe};
use crate::work::{EventLoop, run_test_at};

/// What to keep of a run, beside its deviations and how it ended.
#[derive(Clone, Copy, Default)]
pub(super) struct Keep {
    pub(super) choices: bool,
    pub(super) moments: bool,
    pub(super) steps: bool,
    pub(super) story: bool,
    /// See [`History::expected`].
    pub(super) expected: Option<Position>,
}

/// What is left of a run.
pub(super) struct Record {
    /// The panic's message.
    pub(super) failure: Option<String>,
    pub(super) taken: Vec<(Choice, Answer)>,
    pub(super) choices: Vec<Choice>,
    pub(super) history: History,
    pub(super) story: Story,
    #[cfg(feature = "trace")]
    pub(super) recording: Option<Recording>,
}

impl Record {
    /// The plan that makes this run again.
    pub(super) fn plan(&self) -> Vec<Deviation> {
        let deviation = |&(Choice { id, .. }, answer)| Deviation { id, answer };
        self.taken.iter().map(deviation).collect()
    }
}

/// Times are nanoseconds since `start`.
pub(super) struct Run {
    pub(super) limits: Limits,
    start: Instant,
    pub(super) time_limit: u64,
    choices: RefCell<Choices>,
    history: RefCell<History>,
    pub(super) owners: RefCell<Owners>,
    order: RefCell<Order>,
    story: Option<RefCell<Story>>,
    /// The time of the latest turn, and how many came before it at that time.
    latest_turn: Cell<(u64, u32)>,
    /// How many turns and polls had run when the loop last had nothing to do, and the real time.
    idle_since: Cell<Option<(u64, Instant)>>,
    #[cfg(all(feature = "sim", not(loom)))]
    pub(super) simulation: Simulation,
    #[cfg(feature = "trace")]
    recorder: RefCell<Option<Recorder>>,
}

pub(super) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Runs `test` on a new loop.
pub(super) fn run<F: IntoFuture<Output = ()>>(
    location: &'static Location<'static>,
    test: &mut impl FnMut() -> F,
    limits: Limits,
    answers: Answers<'_>,
    keep: Keep,
) -> Record {
    let mut run = None;
    let outcome = catch(|| {
        run_test_at(location, EventLoop::builder().virtual_time(), || {
            run = Some(Run::start(limits, answers, keep));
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
    fn start(limits: Limits, answers: Answers<'_>, keep: Keep) -> Rc<Self> {
        let history = History {
            steps: keep.steps.then(Vec::new),
            moments: keep.moments.then(Vec::new),
            expected: keep.expected,
            ..History::default()
        };
        let run = Rc::new(Self {
            limits,
            start: Instant::now(),
            time_limit: nanos(limits.time_limit()),
            choices: RefCell::new(Choices::new(answers, keep.choices)),
            history: RefCell::new(history),
            owners: RefCell::default(),
            order: RefCell::default(),
            story: keep.story.then(RefCell::default),
            latest_turn: Cell::default(),
            idle_since: Cell::default(),
            #[cfg(all(feature = "sim", not(loom)))]
            simulation: Simulation::default(),
            #[cfg(feature = "trace")]
            recorder: RefCell::default(),
        });
        scheduler::with(|state| {
            state.set_chooser(run.clone());
            state.attach_probe(run.clone());
            // After the run, which has to hear of a start before it can name the machine.
            #[cfg(feature = "trace")]
            run.recorder.replace(keep.story.then(Recorder::start));
            #[cfg(all(feature = "sim", not(loom)))]
            if limits.is_simulated {
                run.start_simulation(state);
            }
        });
        run
    }

    fn finish(&self, failure: Option<String>) -> Record {
        #[cfg(all(feature = "sim", not(loom)))]
        if self.limits.is_simulated {
            self.stop_simulation();
        }
        let choices = self.choices.take();
        Record {
            failure,
            taken: choices.taken,
            choices: choices.met.unwrap_or_default(),
            history: self.history.take(),
            story: self.story.as_ref().map(RefCell::take).unwrap_or_default(),
            #[cfg(feature = "trace")]
            recording: self.recorder.take().map(Recorder::finish),
        }
    }

    #[inline]
    pub(super) fn now(&self) -> u64 {
        timers::virtual_now().map_or(0, |now| timers::nanos_between(self.start, now))
    }

    pub(super) fn time_of(&self, instant: Instant) -> u64 {
        timers::nanos_between(self.start, instant)
    }

    pub(super) fn jump_to(&self, time: u64) {
        timers::jump_to(timers::add_nanos(self.start, time));
    }

    #[inline]
    pub(super) fn actor(&self) -> Actor {
        self.owners.borrow().current
    }

    /// An id for the next choice about `subject`.
    pub(super) fn next_id(&self, subject: u64) -> u64 {
        self.choices.borrow_mut().next_id(subject)
    }

    /// `None` is the plain answer. Only a plan deviates where the choice is not open.
    #[inline]
    pub(super) fn choose(&self, id: u64, options: Options, is_open: bool) -> Option<Answer> {
        let position = self.history.borrow().position;
        let choice = Choice {
            id,
            options,
            position,
        };
        self.choices.borrow_mut().choose(choice, is_open)
    }

    #[inline]
    pub(super) fn step(&self, action: Action) {
        (self.history.borrow_mut()).step(self.now(), action, self.actor().location);
    }

    #[inline]
    pub(super) fn note_moment(&self, timer: Option<u64>) {
        self.history.borrow_mut().note_moment(self.now(), timer);
    }

    #[cfg(not(all(feature = "sim", not(loom))))]
    fn on_machine(&self, _: Life) -> &'static str {
        ""
    }

    fn start_turn(&self, state: &Loop, macrotask: Macrotask) {
        self.owners.borrow_mut().start_macrotask(state, macrotask);
        let (kind, timer) = match macrotask {
            Macrotask::Timer(key) => (1, self.owners.borrow().timer(key)),
            Macrotask::Source(_) => (2, None),
            Macrotask::Post => (3, None),
            _ => (0, None),
        };
        self.step(Action::Turn(kind));
        self.note_moment(timer.map(owners::Timer::kind));
        if let Some(story) = &self.story {
            self.tell_start(story, state.origin_of_macrotask(macrotask));
        }
    }

    fn start_microtask(&self, state: &Loop, microtask: Microtask) {
        self.owners.borrow_mut().start_microtask(microtask);
        self.step(match microtask {
            Microtask::Task(index) => Action::Poll(self.owners.borrow().task(index).number),
            _ => Action::Microtask,
        });
        if let Some(story) = &self.story {
            self.tell_start(story, state.origin_of_microtask(microtask));
        }
    }

    fn finish_code(&self, state: &Loop) {
        #[cfg(all(feature = "sim", not(loom)))]
        if self.limits.is_simulated {
            self.after_simulated_code(state);
        }
        if let Some(story) = &self.story {
            if state.is_halted() {
                self.tell_ending();
            }
            story.borrow_mut().origin = None;
        }
        self.owners.borrow_mut().current = Actor::default();
    }
}

impl Probe for Run {
    fn notice(&self, state: &Loop, event: Event<'_>) {
        match event {
            Event::Spawning => self.owners.borrow_mut().note_spawning(),
            Event::MicrotaskQueued(it) => self.owners.borrow_mut().add_microtask(state, it),
            Event::MacrotaskQueued(_, it) | Event::Requested(it) => {
                self.owners.borrow_mut().add_macrotask(it);
            }
            Event::TimerArmed(key, due) => {
                // The time of one that never fires would depend on when the run began.
                let duration = match due == timers::NEVER {
                    true => u64::MAX,
                    false => self.time_of(due) - self.now(),
                };
                self.owners.borrow_mut().add_timer(key, duration);
                self.step(Action::SetTimer(duration));
            }
            Event::MacrotaskStarted(it) => self.start_turn(state, it),
            Event::MicrotaskStarted(it) => self.start_microtask(state, it),
            Event::MacrotaskFinished | Event::MicrotaskFinished => self.finish_code(state),
            _ => {}
        }
    }

    #[cfg(all(feature = "sim", not(loom)))]
    fn machine(&self) -> Option<Rc<str>> {
        self.machine_name(self.actor().life)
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
        #[cfg(all(feature = "sim", not(loom)))]
        if self.limits.is_simulated {
            self.before_simulated_turn(state, turns);
        }
        if !self.limits.is_simulated {
            self.choose_source(state, priority);
        }
        self.catch_up(state, turns);
    }

    fn lateness(&self, deadline: Instant) -> Duration {
        self.choose_lateness(deadline)
    }

    #[cfg(all(feature = "sim", not(loom)))]
    fn pass_time(&self, state: &Loop) -> bool {
        self.limits.is_simulated && self.pass_simulated_time(state)
    }

    #[cfg(all(feature = "sim", not(loom)))]
    fn jobs(&self) -> Option<&dyn scheduler::JobKeeper> {
        self.limits.is_simulated.then_some(self)
    }

    /// A run that would never end has to fail instead, or nobody would learn how to replay it.
    fn patience(&self, state: &Loop) -> Option<Duration> {
        (self.limits.is_simulated || !state.has_blocking_jobs()).then(|| self.patience_left(state))
    }
}
