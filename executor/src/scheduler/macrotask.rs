//! Rule 4: the macrotask queues, and what each kind of macrotask does.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::{array, hint};

use microtick_timers::driver::{self as timers, TimerKey};

use super::waker::key_of;
use super::{CallbackKey, Event, Loop, Origin};
use crate::platform::io::{self, SourceKey};
use crate::support::Queue;

/// Which macrotasks go first: the highest priority that has any queued. The more urgent compares
/// greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Ahead of everything but a due frame.
    UserBlocking = 2,
    /// Timers, I/O, posts and all else that states no priority.
    #[default]
    UserVisible = 1,
    /// Only when nothing above is queued, but ahead of idle callbacks.
    Background = 0,
}

const HIGHEST_FIRST: [Priority; 3] = [
    Priority::UserBlocking,
    Priority::UserVisible,
    Priority::Background,
];

/// One event, which gets a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Macrotask {
    Timer(TimerKey),
    Source(SourceKey),
    /// A `set_immediate` or `post_task` callback, or a yield.
    Callback(CallbackKey),
    /// A wake that was deferred.
    Wake(CallbackKey),
    /// The oldest post or job's end that has come from the inbox.
    Post,

    // These are never queued: each has its own rule for when it runs.
    /// The first poll of the task with this index, which `block_on` was given.
    Root(u32),
    /// A host's handler, and where it was dispatched.
    Dispatch(&'static Location<'static>),
    Frame(CallbackKey),
    Render,
    Idle(CallbackKey),
}

pub(super) struct Macrotasks {
    /// One for each priority. An entry that was cancelled stays, and is skipped.
    queues: RefCell<[Queue<Macrotask>; 3]>,
    /// The callback that gets the turn after this one, whatever else is ready.
    continuation: Cell<Option<CallbackKey>>,
}

impl Macrotasks {
    pub(super) const fn new() -> Self {
        Self {
            queues: RefCell::new([const { Queue::new() }; 3]),
            continuation: Cell::new(None),
        }
    }

    pub(super) fn reset(&self) {
        self.queues.replace([const { Queue::new() }; 3]);
        self.continuation.take();
    }

    pub(super) fn shrink_to_fit(&self) {
        (self.queues.borrow_mut().iter_mut()).for_each(Queue::shrink_to_fit);
    }

    pub(super) fn continue_with(&self, key: CallbackKey) {
        self.continuation.set(Some(key));
    }
}

impl Loop {
    /// Queues a macrotask whose place in time `gather.rs` has seen to.
    #[inline(always)]
    pub(super) fn push_macrotask(&self, priority: Priority, macrotask: Macrotask) {
        let mut queues = self.macrotasks.queues.borrow_mut();
        queues[priority as usize].push_and_retain(macrotask, |&queued| self.is_live(queued));
        drop(queues);
        self.announce(|| Event::MacrotaskQueued(priority, macrotask));
    }

    /// It may have been cancelled.
    #[inline(always)]
    fn pop_macrotask(&self) -> Option<Macrotask> {
        let [low, middle, high] = &mut *self.macrotasks.queues.borrow_mut();
        high.pop().or_else(|| middle.pop()).or_else(|| low.pop())
    }

    fn push_front(&self, macrotask: Macrotask) {
        self.macrotasks.queues.borrow_mut()[Priority::UserVisible as usize].push_front(macrotask);
    }

    /// Whether the default priority's queue starts with one that will run.
    #[inline(always)]
    pub(super) fn has_macrotask_ahead_of_timers(&self) -> bool {
        let queue = &self.macrotasks.queues.borrow()[Priority::UserVisible as usize];
        queue.first().is_some_and(|front| self.is_live(front))
    }

    pub(crate) fn has_queued_macrotask(&self) -> bool {
        self.macrotasks.queues.borrow_mut().iter_mut().any(|queue| {
            while queue.first().is_some_and(|front| !self.is_live(front)) {
                queue.pop();
            }
            !queue.is_empty()
        })
    }

    /// Every queued macrotask, in the order in which they would run.
    pub(crate) fn queued_macrotasks(&self) -> Vec<(Priority, Macrotask)> {
        let queues = self.macrotasks.queues.borrow();
        let all = HIGHEST_FIRST.into_iter().flat_map(|priority| {
            (queues[priority as usize].as_slice().iter())
                .map(move |&macrotask| (priority, macrotask))
        });
        all.filter(|&(_, queued)| self.is_live(queued)).collect()
    }

    /// Reads the tasks that a batch of `N` timers will wake. Among many tasks each read misses the
    /// cache, and here the processor waits for them all together. That saves about a sixth of the
    /// benchmark `timer-fire`.
    pub(super) fn prefetch_sleepers<const N: usize>(&self) {
        let queues = self.macrotasks.queues.borrow();
        let queue = queues[Priority::UserVisible as usize].as_slice();
        if queue.len() == N {
            let keys: [_; N] = array::from_fn(|place| match queue[place] {
                Macrotask::Timer(timer) => timers::read_waker(timer, key_of),
                _ => None,
            });
            let tasks = self.tasks();
            hint::black_box(keys.map(|key| key.is_some_and(|key| tasks.is_running(key.index()))));
        }
    }

    pub(super) fn highest_queued_priority(&self) -> Option<Priority> {
        let queues = self.macrotasks.queues.borrow();
        let has_live =
            |priority| (queues[priority as usize].as_slice().iter()).any(|&it| self.is_live(it));
        HIGHEST_FIRST
            .into_iter()
            .find(|&priority| has_live(priority))
    }

    /// Shows `f` each queued macrotask of `priority`, the oldest first. It must not call the loop.
    pub(crate) fn for_each_queued(&self, priority: Priority, f: impl FnMut(Macrotask)) {
        let queue = &self.macrotasks.queues.borrow()[priority as usize];
        (queue
            .as_slice()
            .iter()
            .copied()
            .filter(|&queued| self.is_live(queued)))
        .for_each(f);
    }

    pub(crate) fn move_to_front(&self, priority: Priority, macrotask: Macrotask) {
        self.macrotasks.queues.borrow_mut()[priority as usize].move_to_front(macrotask);
    }

    /// Runs the turn of the first queued macrotask, or returns `false` if there is none.
    #[inline(always)]
    pub(super) fn run_queued_macrotask(&self) -> bool {
        self.consult_chooser();
        loop {
            match self.pop_macrotask() {
                None => return false,
                // A copy of the turn for each of the two cheapest kinds saves a call and a jump table.
                Some(next @ Macrotask::Callback(key)) => match self.take_yield(key) {
                    Some(task) => self.run_turn(
                        next,
                        #[inline(always)]
                        || self.resume(task),
                    ),
                    None if self.is_waiting(key) => self.run_turn_of(next),
                    None => continue,
                },
                Some(next @ Macrotask::Timer(key)) if timers::is_live(key) => self.run_turn(
                    next,
                    #[inline(always)]
                    || self.run_timer(key),
                ),
                Some(Macrotask::Post) if self.must_join_wakes_before_post() => {
                    self.push_front(Macrotask::Post);
                    self.checkpoint_without_macrotask();
                }
                Some(next) if self.is_live(next) => self.run_turn_of(next),
                Some(_) => continue,
            }
            break;
        }
        while let Some(key) = self.macrotasks.continuation.get() {
            self.run_continuation(key);
        }
        true
    }

    #[cold]
    fn run_continuation(&self, key: CallbackKey) {
        self.macrotasks.continuation.set(None);
        if self.is_halted() {
            // A panic is leaving the loop. This gets its turn if the loop runs again.
            self.queue_macrotask(Priority::UserVisible, Macrotask::Callback(key));
        } else {
            self.run_turn_of(Macrotask::Callback(key));
        }
    }

    pub(super) fn run_turn_of(&self, macrotask: Macrotask) {
        self.run_turn(macrotask, || self.run_macrotask(macrotask));
    }

    /// For one that is queued.
    #[inline(always)]
    pub(super) fn is_live(&self, macrotask: Macrotask) -> bool {
        match macrotask {
            Macrotask::Callback(key) | Macrotask::Wake(key) => self.is_waiting(key),
            Macrotask::Timer(key) => timers::is_live(key),
            Macrotask::Source(key) => io::is_live(key),
            _ => true,
        }
    }

    /// Runs a macrotask that has left its queue, without its checkpoint.
    #[inline(always)]
    fn run_macrotask(&self, macrotask: Macrotask) {
        use Macrotask::*;
        match macrotask {
            Timer(key) => self.run_timer(key),
            Source(key) => self.run_source(key),
            Callback(key) | Wake(key) | Frame(key) | Idle(key) => self.run_job(key),
            Post => self.run_post(),
            Render => self.run_render_callback(),
            Root(_) | Dispatch(_) => unreachable!("their callers run them"),
        }
    }

    #[inline(always)]
    fn run_timer(&self, key: TimerKey) {
        if let Some(waker) = timers::finish_sleep(key) {
            self.wake_as_macrotask(waker);
        } else if let Some(location) = timers::location(key) {
            self.call_macrotask(location, || timers::run_callback(key));
        }
    }

    /// Calls the callback that a macrotask consists of.
    pub(super) fn call_macrotask(&self, location: &'static Location<'static>, f: impl FnOnce()) {
        self.call(Origin::Callback(location), f);
        self.time_macrotask(|| Origin::Callback(location));
    }

    /// The code that `macrotask` is about to run. One that only wakes has none.
    pub(crate) fn origin_of_macrotask(&self, macrotask: Macrotask) -> Option<Origin> {
        use Macrotask::*;
        let location = match macrotask {
            Timer(key) => timers::location(key),
            Callback(key) | Frame(key) | Idle(key) => self.location_of_job(key),
            Post => self.next_post().map(|(location, _)| location),
            Dispatch(location) => Some(location),
            Render => self.frames.borrow().render_location(),
            Root(index) => return self.tasks().info(index).map(Origin::Task),
            Source(_) | Wake(_) => None,
        };
        location.map(Origin::Callback)
    }
}
