//! The timers of this thread's loop.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::task::Waker;

use microtick_common::{Key, SentKey, per_thread, seams};

use crate::Instant;
use crate::callback::Callback;
use crate::driver::Scheduler;
use crate::queue::Queue;

// Neither has a destructor, so both still work while the thread's other locals are destroyed.
per_thread! {
    static TIMERS: ManuallyDrop<RefCell<Timers>> = ManuallyDrop::new(RefCell::new(Timers::new()));
}
per_thread! {
    static SCHEDULER: Cell<Option<&'static dyn Scheduler>> = Cell::new(None);
}

/// Names one timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TimerKey(Key);

pub(crate) enum Action {
    Wake(Waker),
    Call(Box<Callback>),
}

pub(crate) struct Timers {
    queue: Queue<Action>,
    /// How many callbacks keep `run` going.
    pub(crate) referenced: usize,
    pub(crate) virtual_start: Option<Instant>,
}

/// Borrows the timers. `f` must not call, clone or drop a waker or a callback.
#[inline]
pub(crate) fn with<R>(f: impl FnOnce(&mut Timers) -> R) -> R {
    TIMERS.with(|timers| f(&mut timers.borrow_mut()))
}

/// Only a thread that has a loop has timers, or a virtual clock.
#[inline]
pub(crate) fn scheduler() -> &'static dyn Scheduler {
    try_scheduler().expect("the thread has a loop")
}

#[inline]
pub(crate) fn try_scheduler() -> Option<&'static dyn Scheduler> {
    SCHEDULER.with(Cell::get)
}

pub(crate) fn set_scheduler(scheduler: Option<&'static dyn Scheduler>) {
    SCHEDULER.with(|cell| cell.set(scheduler));
}

/// Panics at the caller's line unless this thread has a loop.
#[inline]
#[track_caller]
pub(crate) fn require_loop(what: &str) {
    if SCHEDULER.with(Cell::get).is_none() {
        no_loop(what);
    }
}

#[cfg(not(target_family = "wasm"))]
#[cold]
#[track_caller]
fn no_loop(what: &str) -> ! {
    panic!(
        "{what} needs an event loop, and this thread has none: do it inside \
         `microtick::block_on` or a GUI app's event handler, or create an `EventLoop` first"
    )
}

/// A panic would print nothing, since it is the first loop that installs the hook for that.
#[cfg(target_family = "wasm")]
#[cold]
#[track_caller]
fn no_loop(what: &str) -> ! {
    wasm_bindgen::throw_str(&format!(
        "{what} at {} needs an event loop, and this thread has none: call \
         `microtick_web::attach` first",
        std::panic::Location::caller()
    ))
}

/// Makes a timer and arms it.
#[inline]
pub(crate) fn set(deadline: Instant, action: Action) -> TimerKey {
    arm_with(deadline, |timers| TimerKey(timers.queue.insert(action)))
}

/// Arms a timer that is neither armed nor queued.
pub(crate) fn arm(key: TimerKey, deadline: Instant) {
    arm_with(deadline, |_| key);
}

#[inline(always)]
fn arm_with(deadline: Instant, timer: impl FnOnce(&mut Timers) -> TimerKey) -> TimerKey {
    let goes_last = with(|timers| timers.queue.goes_last(deadline.to_nanos()));
    let ready_at = scheduler().ready_at(deadline, goes_last);
    let key = with(|timers| {
        let key = timer(timers);
        if ready_at != Instant::NEVER {
            timers.queue.schedule(key.0, ready_at.reading_to_nanos());
        }
        key
    });
    if seams::is_any_active() {
        scheduler().after_arming(key, ready_at);
    }
    key
}

/// Removes a timer that has not fired, and hands its action over to be dropped.
#[inline]
pub(crate) fn cancel(key: TimerKey) -> Option<Action> {
    let action = with(|timers| timers.remove(key))?;
    if seams::is_any_active() {
        scheduler().after_cancelling(key);
    }
    Some(action)
}

impl TimerKey {
    /// A small number that no other live timer has.
    #[inline]
    pub fn index(self) -> u32 {
        self.0.index()
    }

    #[inline]
    pub(crate) fn to_sent(self) -> SentKey {
        self.0.into()
    }

    #[inline]
    pub(crate) fn from_sent(key: SentKey) -> Self {
        Self(key.into())
    }
}

impl Timers {
    const fn new() -> Self {
        Self {
            queue: Queue::new(),
            referenced: 0,
            virtual_start: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.queue.capacity()
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.queue.shrink_to_fit();
    }

    #[inline]
    pub(crate) fn any_armed(&self) -> bool {
        self.queue.has_scheduled()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: TimerKey) -> Option<&mut Action> {
        self.queue.get_mut(key.0)
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: TimerKey) -> Option<Action> {
        let action = self.queue.remove(key.0)?;
        if let Action::Call(callback) = &action {
            self.referenced -= usize::from(callback.referenced);
        }
        Some(action)
    }

    #[inline]
    pub(crate) fn remove_sleep(&mut self, key: TimerKey) -> Option<Waker> {
        if let Action::Wake(_) = self.get_mut(key)?
            && let Action::Wake(waker) = self.queue.remove_unscheduled(key.0)?
        {
            return Some(waker);
        }
        None
    }

    #[inline]
    pub(crate) fn may_be_due(&self, by: Instant) -> bool {
        self.queue.may_be_due(by.reading_to_nanos())
    }

    #[inline]
    pub(crate) fn pop_due(&mut self, by: Instant) -> Option<(TimerKey, Instant)> {
        let (key, ready_at) = self.queue.pop_due(by.to_nanos())?;
        Some((TimerKey(key), Instant::from_nanos(ready_at)))
    }

    pub(crate) fn exact_deadline_before(&mut self, limit: Instant) -> Option<Instant> {
        (self.queue.exact_time_below(limit.to_nanos())).map(Instant::from_nanos)
    }

    pub(crate) fn next_deadline(&mut self) -> Option<Instant> {
        self.queue.next_time().map(Instant::from_nanos)
    }

    pub(crate) fn drain(&mut self) -> Vec<Action> {
        self.referenced = 0;
        let timers = std::mem::replace(&mut self.queue, Queue::new()).into_values();
        timers.collect()
    }
}
