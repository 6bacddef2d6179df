//! The one seam through which the loop can be watched.
//!
//! A wake and a poll pay nothing for it. While a probe is attached, wakes take their slow path and
//! the checkpoint's countdown runs out at every microtask, and the events are sent from there.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use microtick_timers::Instant;
use microtick_timers::driver::{self as timers, TimerKey};

use crate::callback::CallbackKey;
use crate::macrotask::Macrotask;
use crate::microtask::Microtask;
use crate::priority::Priority;
use crate::state::{self, Loop};
use crate::sys::io::{self, SourceKey};
use crate::task::{CALLBACK, Word};

/// Something that the loop has just done, or with `…Started`, is about to do.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    /// The next task to be queued is a new one.
    Spawning,
    MicrotaskQueued(Microtask),
    /// The tasks queued until the next `MicrotaskStarted` were woken by other threads.
    JoiningRemoteWakes,
    MicrotaskStarted(Microtask),
    MicrotaskFinished,
    /// With the moment at which it becomes ready.
    TimerArmed(TimerKey, Instant),
    SourceAwaited(SourceKey),
    /// A frame callback or an idle callback was requested.
    Requested(Macrotask),
    MacrotaskQueued(Priority, Macrotask),
    TimerCancelled(TimerKey),
    SourceClosed(SourceKey),
    CallbackCancelled(CallbackKey),
    RelayDropped(Word),
    MacrotaskStarted(Macrotask),
    MacrotaskFinished,
    /// Also sent after a checkpoint that followed no macrotask.
    TurnFinished,
    /// The call that ran the loop is over. If a host's handler unwinds, its turn has no other end.
    Leaving,
    Marked(&'a str),
}

/// Something that watches the loop.
pub(crate) trait Probe {
    /// Gets each event with nothing of the loop borrowed.
    fn notice(&self, state: &Loop, event: Event<'_>);
}

/// Shared, so that a probe may come or go while an event is being sent.
type SharedList = Rc<[Rc<dyn Probe>]>;

pub(crate) struct Probes {
    is_attached: Cell<bool>,
    attached: RefCell<Option<SharedList>>,
    /// The probe that makes `tracing` spans, while a subscriber wants them.
    #[cfg(feature = "tracing")]
    pub(crate) spans: RefCell<Option<Rc<dyn Probe>>>,
}

impl Probes {
    pub(crate) const fn new() -> Self {
        Self {
            is_attached: Cell::new(false),
            attached: RefCell::new(None),
            #[cfg(feature = "tracing")]
            spans: RefCell::new(None),
        }
    }

    #[inline]
    pub(crate) fn is_attached(&self) -> bool {
        self.is_attached.get()
    }

    fn list(&self) -> Vec<Rc<dyn Probe>> {
        (self.attached.borrow().as_deref()).map_or_else(Vec::new, <[_]>::to_vec)
    }
}

impl Loop {
    pub(crate) fn attach_probe(&self, probe: Rc<dyn Probe>) {
        let mut probes = self.probes.list();
        probes.push(probe);
        self.set_probes(probes);
    }

    /// Does nothing if `probe` is not attached, as after its loop has gone.
    pub(crate) fn detach_probe(&self, probe: &dyn Probe) {
        let mut probes = self.probes.list();
        probes.retain(|other| !std::ptr::addr_eq(Rc::as_ptr(other), probe));
        self.set_probes(probes);
    }

    pub(crate) fn detach_probes(&self) {
        #[cfg(feature = "tracing")]
        let _spans = self.probes.spans.take();
        self.set_probes(Vec::new());
    }

    fn set_probes(&self, probes: Vec<Rc<dyn Probe>>) {
        let is_attached = !probes.is_empty();
        let _replaced = (self.probes.attached).replace(is_attached.then(|| probes.into()));
        if self.probes.is_attached.replace(is_attached) != is_attached {
            self.microtasks.countdown.set(0);
            self.update_fast_path();
            follow_timers_and_sources(is_attached);
        }
    }

    /// Call it before each turn. It starts or stops spans as the `tracing` subscriber wishes.
    #[inline]
    pub(crate) fn follow_subscriber(&self) {
        #[cfg(feature = "tracing")]
        crate::inspect::follow_subscriber(self);
    }

    #[inline]
    pub(crate) fn probe<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if self.probes.is_attached() {
            self.send_to_probes(event());
        }
    }

    #[cold]
    fn send_to_probes(&self, event: Event<'_>) {
        let probes = self.probes.attached.borrow().clone();
        for probe in probes.iter().flat_map(|probes| probes.iter()) {
            probe.notice(self, event);
        }
    }

    /// The events that would have filled the queues, for a probe that comes late.
    pub(crate) fn queued_so_far(&self) -> Vec<Event<'static>> {
        let next_ticks = self.microtasks.next_ticks.borrow();
        let next_ticks = (next_ticks.iter()).map(|callback| Microtask::NextTick(callback.location));

        let (tasks, callbacks) = (self.tasks.borrow(), self.microtasks.callbacks.borrow());
        let mut callbacks = callbacks.iter();
        let microtasks = tasks
            .queue
            .as_slice()
            .iter()
            .filter_map(|&index| match index {
                CALLBACK => Some(Microtask::Callback(callbacks.next()?.location)),
                index => Some(Microtask::Task(index)),
            });

        let queues = self.macrotasks.queues.borrow();
        let priorities = [
            Priority::UserBlocking,
            Priority::UserVisible,
            Priority::Background,
        ];
        let macrotasks = priorities.into_iter().flat_map(|priority| {
            let live = (queues[priority.rank()].iter()).filter(|queued| self.is_live(**queued));
            live.map(move |&macrotask| Event::MacrotaskQueued(priority, macrotask))
        });
        (next_ticks.chain(microtasks).map(Event::MicrotaskQueued))
            .chain(macrotasks)
            .collect()
    }
}

fn follow_timers_and_sources(follows: bool) {
    fn send(event: Event<'_>) {
        state::with(|state| state.probe(|| event));
    }
    timers::change_hooks(|hooks| {
        hooks.on_event = follows.then_some(|event| match event {
            timers::Event::Armed(key, due) => send(Event::TimerArmed(key, due)),
            timers::Event::Cancelled(key) => send(Event::TimerCancelled(key)),
            timers::Event::ClockAdvanced => {}
        });
    });
    io::change_hooks(|hooks| {
        hooks.on_wait = follows.then_some(|key| send(Event::SourceAwaited(key)));
        hooks.on_close = follows.then_some(|key| send(Event::SourceClosed(key)));
    });
}
