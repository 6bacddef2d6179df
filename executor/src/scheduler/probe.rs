//! The seam through which the loop is watched.
//!
//! A wake and a poll pay nothing for it. While a probe is enabled, wakes take their slow path and
//! the checkpoint pauses at every microtask, and the events are sent from there.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::Waker;

use microtick_timers::Instant;
use microtick_timers::driver::{self as timers, TimerKey};

use super::{Loop, Macrotask, Microtask, Priority, Via};
use crate::platform::io;
use crate::task::{LoopId, TaskKey};

/// Something that the loop is doing. Every way of giving it work sends one.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    /// The next task to be queued is a new one.
    Spawning,
    MicrotaskQueued(Microtask),
    /// The task that had this many ahead of it in the queue waits for a macrotask instead.
    MicrotaskWithdrawn(usize),
    /// Something waits for the end of a checkpoint.
    CheckpointRequested,
    /// The tasks queued until the next `MicrotaskStarted` were woken by other threads.
    JoiningRemoteWakes,
    MicrotaskStarted(Microtask),
    MicrotaskFinished,
    /// The task with this index is about to be dropped, with no microtask of its own.
    Dropping(u32),
    /// With the moment at which it becomes ready.
    TimerArmed(TimerKey, Instant),
    ClockAdvanced,
    /// The loop's own next frame has been given a time.
    FrameScheduled,
    /// A source is awaited, or a callback has asked for a turn that no queue gives.
    Requested(Macrotask),
    MacrotaskQueued(Priority, Macrotask),
    /// A job is given as `Macrotask::Callback`, whatever it was waiting for.
    Cancelled(Macrotask),
    MacrotaskStarted(Macrotask),
    MacrotaskFinished,
    /// Also sent after a checkpoint that followed no macrotask.
    TurnFinished,
    /// The call that ran the loop is over, or a dialog opens. If a host's handler unwinds, its turn
    /// has no other end.
    Leaving,
    Marked(&'a str),
}

/// Something that watches the loop. Each call has nothing of the loop borrowed.
pub(crate) trait Probe {
    /// Gets every event while this probe or any other is enabled and listening.
    fn notice(&self, state: &Loop, event: Event<'_>);

    /// Asked before each turn, and by [`Loop::refresh_probes`].
    fn is_enabled(&self) -> bool {
        true
    }

    /// Asked with that. One that only needs polls and wakes spares the loop its events.
    fn is_listening(&self) -> bool {
        true
    }

    /// Must call `poll`, which polls a task, once.
    fn wrap_poll(&self, _state: &Loop, poll: &mut dyn FnMut()) {
        poll();
    }

    /// Gets each wake on this thread, whatever its loop. `true` means that it has seen to it.
    fn divert_wake(&self, _state: &Loop, _key: TaskKey) -> bool {
        false
    }

    /// Gives what to store in place of `waker`, which waits for `via`. That must wake it.
    fn wrap_waker(&self, _via: Via, waker: Waker) -> Waker {
        waker
    }

    /// What `macrotask` stands for, if this probe has made it. It is being queued, or about to run.
    fn via_of(&self, _state: &Loop, _macrotask: Macrotask) -> Option<Via> {
        None
    }

    /// The simulated machine of the code that has just started.
    fn machine(&self) -> Option<Rc<str>> {
        None
    }

    /// The loop is being dropped. Its tasks are still there, and no event follows.
    fn notice_end(&self, _state: &Loop) {}
}

/// Shared, so that a probe may come or go while an event is being sent.
type SharedList = Rc<[Rc<dyn Probe>]>;

pub(super) struct Probes {
    list: RefCell<Option<SharedList>>,
    has_any: Cell<bool>,
    is_watched: Cell<bool>,
    has_listeners: Cell<bool>,
    /// The loop's id while it is not watched, so that a wake tests both at once.
    fast_path_id: Cell<LoopId>,
    /// What the running code has said that its sources and yields stand for.
    awaited: Cell<Option<Via>>,
}

impl Probes {
    pub(super) const fn new() -> Self {
        Self {
            list: RefCell::new(None),
            has_any: Cell::new(false),
            is_watched: Cell::new(false),
            has_listeners: Cell::new(false),
            fast_path_id: Cell::new(LoopId::NONE),
            awaited: Cell::new(None),
        }
    }

    #[inline]
    pub(super) fn fast_path_id(&self) -> LoopId {
        self.fast_path_id.get()
    }

    /// Sends every wake down the slow path, until `update_is_watched`.
    pub(super) fn close_fast_path(&self) {
        self.fast_path_id.set(LoopId::NONE);
    }

    fn all(&self) -> Option<SharedList> {
        self.list.borrow().clone()
    }
}

impl Loop {
    pub(crate) fn attach_probe(&self, probe: Rc<dyn Probe>) {
        self.change_probes(|probes| probes.push(probe));
    }

    /// Does nothing if `probe` is not attached, as after its loop has gone.
    pub(crate) fn detach_probe(&self, probe: &dyn Probe) {
        self.change_probes(|probes| probes.retain(|p| !std::ptr::addr_eq(Rc::as_ptr(p), probe)));
    }

    pub(super) fn detach_all_probes(&self) {
        if let Some(probes) = self.probes.all() {
            probes.iter().for_each(|probe| probe.notice_end(self));
        }
        self.change_probes(Vec::clear);
    }

    fn change_probes(&self, change: impl FnOnce(&mut Vec<Rc<dyn Probe>>)) {
        let mut probes = (self.probes.all().as_deref()).map_or_else(Vec::new, <[_]>::to_vec);
        change(&mut probes);
        let has_any = !probes.is_empty();
        self.probes.has_any.set(has_any);
        let _replaced = self.probes.list.replace(has_any.then(|| probes.into()));
        self.update_is_watched();
    }

    /// Asks the probes whether they are enabled.
    #[inline(always)]
    pub(crate) fn refresh_probes(&self) {
        if self.probes.has_any.get() {
            self.update_is_watched();
        }
    }

    #[cold]
    pub(super) fn update_is_watched(&self) {
        let (mut is_watched, mut has_listeners) = (false, false);
        for probe in self.probes.all().as_deref().unwrap_or_default() {
            if probe.is_enabled() {
                (is_watched, has_listeners) = (true, has_listeners || probe.is_listening());
            }
        }
        self.probes.has_listeners.set(has_listeners);
        let fast_path_id = match is_watched {
            true => LoopId::NONE,
            false => self.id.get(),
        };
        self.probes.fast_path_id.set(fast_path_id);
        if self.probes.is_watched.replace(is_watched) != is_watched {
            self.microtasks.pause_before_next();
            follow_timers_and_sources(is_watched);
        }
    }

    #[inline]
    pub(crate) fn is_watched(&self) -> bool {
        self.probes.is_watched.get()
    }

    #[inline]
    pub(crate) fn announce<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if self.probes.has_listeners.get() {
            self.send_to_probes(event());
        }
    }

    #[cold]
    fn send_to_probes(&self, event: Event<'_>) {
        if let Some(probes) = self.probes.all() {
            probes.iter().for_each(|probe| probe.notice(self, event));
        }
    }

    #[cold]
    pub(super) fn poll_within_probes(&self, poll: &mut dyn FnMut()) {
        fn nest(state: &Loop, probes: &[Rc<dyn Probe>], poll: &mut dyn FnMut()) {
            match probes.split_first() {
                Some((outer, rest)) => outer.wrap_poll(state, &mut || nest(state, rest, poll)),
                None => poll(),
            }
        }
        nest(self, self.probes.all().as_deref().unwrap_or_default(), poll);
    }

    #[cold]
    pub(super) fn is_wake_diverted(&self, key: TaskKey) -> bool {
        (self.probes.all()).is_some_and(|all| all.iter().any(|probe| probe.divert_wake(self, key)))
    }

    pub(super) fn let_probes_wrap(&self, via: Via, waker: Waker) -> Waker {
        let via = self.awaited().unwrap_or(via);
        let probes = self.probes.all();
        (probes.iter().flat_map(|all| all.iter()))
            .fold(waker, |it, probe| probe.wrap_waker(via, it))
    }

    /// The first answer that a probe has to `question`.
    pub(crate) fn ask_probes<T>(&self, question: impl Fn(&dyn Probe) -> Option<T>) -> Option<T> {
        (self.probes.all()?.iter()).find_map(|probe| question(&**probe))
    }

    pub(crate) fn awaited(&self) -> Option<Via> {
        self.probes.awaited.get()
    }

    pub(super) fn replace_awaited(&self, via: Option<Via>) -> Option<Via> {
        self.probes.awaited.replace(via)
    }
}

fn follow_timers_and_sources(follows: bool) {
    fn send(event: Event<'_>) {
        super::with(|state| state.announce(|| event));
    }
    timers::change_hooks(|hooks| {
        hooks.on_event = follows.then_some(|event| match event {
            timers::Event::Armed(key, due) => send(Event::TimerArmed(key, due)),
            timers::Event::Cancelled(key) => send(Event::Cancelled(Macrotask::Timer(key))),
            timers::Event::ClockAdvanced => send(Event::ClockAdvanced),
        });
    });
    io::change_hooks(|hooks| {
        hooks.on_wait = follows.then_some(|key| send(Event::Requested(Macrotask::Source(key))));
        hooks.on_close = follows.then_some(|key| send(Event::Cancelled(Macrotask::Source(key))));
    });
}
