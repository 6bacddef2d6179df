//! Choices that the test itself makes.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::panic::Location;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use microtick_common::{AsyncContext, mix};
use microtick_timers::sleep;

use crate::explore::run::{Answer, Options, Run, StepKind, nanos, on_machine};
use crate::scheduler::{self, Loop, Macrotask, Priority};
use crate::work::queue_action;

/// A number below `options`. The plain answer is 0, and any other is a deviation.
///
/// # Panics
///
/// If `options` is 0, or outside a simulation.
#[track_caller]
pub fn choose(options: u32) -> u32 {
    assert!(options > 0, "`sim::choose` needs at least one option");
    let (run, location) = (super::current("`sim::choose`"), Location::caller());
    if options == 1 || run.simulation.is_over.get() {
        return 0;
    }
    run.step(StepKind::Choose(options.into()));
    let id = run.next_id(mix(run.subject_at(location), options.into()));
    let Some(answer) = run.choose(id, Options::Number(options), true) else {
        return 0;
    };
    run.tell_deviation("in", || {
        format!("`choose({options})` at {location} gave {answer}")
    });
    answer as u32
}

/// Gives every later choice of this run its plain answer, so that a test can check that the program
/// recovers once the faults stop.
///
/// What has been delayed already stays so, and partitions stay until they are healed.
///
/// # Panics
///
/// Outside a simulation.
#[track_caller]
pub fn calm() {
    super::current("`sim::calm`").calm();
}

/// Ends when `within` has passed since its first poll. As a deviation it ends sooner, just before
/// any one turn of any machine.
///
/// It picks the moment for a crash or a partition.
///
/// # Panics
///
/// Outside a simulation.
#[track_caller]
pub fn any_moment(within: Duration) -> impl Future<Output = ()> {
    let location = Location::caller();
    super::current("`sim::any_moment`");
    async move {
        let run = super::current("`sim::any_moment`");
        let window = Rc::new(OpenWindow {
            id: run.next_id(run.subject_at(location)),
            location,
            context: AsyncContext::current(),
            start: run.now(),
            length: nanos(within),
            first_turn: Cell::new(None),
            waker: RefCell::new(Waker::noop().clone()),
            has_ended: Cell::new(false),
        });
        run.simulation.windows.borrow_mut().push(window.clone());
        drop(run);
        let mut end = pin!(sleep(within));
        poll_fn(|cx| {
            window.waker.replace(cx.waker().clone());
            if window.has_ended.get() {
                return Poll::Ready(());
            }
            end.as_mut().poll(cx)
        })
        .await;
    }
}

/// An `any_moment` that is waiting, for as long as its future shares this.
pub(super) struct OpenWindow {
    id: u64,
    location: &'static Location<'static>,
    context: AsyncContext,
    start: u64,
    length: u64,
    /// How many turns had come at `start` before it began.
    first_turn: Cell<Option<u32>>,
    waker: RefCell<Waker>,
    has_ended: Cell<bool>,
}

impl Run {
    /// What a choice that the running code makes at `location` is about, for its id.
    pub(super) fn subject_at(&self, location: &Location<'_>) -> u64 {
        mix(self.actor().id(), location.column().into())
    }

    /// Lets a window end before the coming turn. `turns` have come before that at this moment.
    #[inline(never)]
    pub(super) fn choose_moments(&self, state: &Loop, turns: u32) {
        let mut windows = self.simulation.windows.take();
        let now = self.now();
        windows.retain(|window| Rc::strong_count(window) > 1 && now - window.start < window.length);
        // A moment is a time and a count of turns, which other deviations shift least.
        let chosen = windows.iter().position(|window| {
            let first_turn = window.first_turn.get().unwrap_or(turns);
            window.first_turn.set(Some(first_turn));
            let earlier = if now == window.start { first_turn } else { 0 };
            let moment = Answer::from(now - window.start) << 32 | Answer::from(turns - earlier);
            let answer = self.choose(window.id, Options::Moment(moment), true);
            answer.is_some()
        });
        let chosen = chosen.map(|place| windows.remove(place));
        self.simulation.windows.replace(windows);
        let Some(window) = chosen else { return };

        self.tell_deviation("", || {
            let (location, machine) = (window.location, on_machine(&window.context));
            let early = Duration::from_nanos(window.length - (now - window.start));
            format!("`any_moment` at {location}{machine} ended, {early:?} early")
        });
        window.has_ended.set(true);
        let wake = scheduler::Action::Wake(window.waker.borrow().clone());
        let key = queue_action(state, Priority::UserBlocking, wake);
        state
            .macrotasks()
            .move_to_front(Priority::UserBlocking, Macrotask::Callback(key));
    }
}
