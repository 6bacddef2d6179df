//! Rule 4: the macrotask queues, and what each kind of macrotask does.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::Location;

use microtick_timers::driver::{self as timers, TimerKey};

use super::callback::make_room;
use super::{CallbackKey, Event, Loop, Origin};
use crate::platform::io::{self, SourceKey};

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
    queues: RefCell<[VecDeque<Macrotask>; 3]>,
    /// The callback that gets the turn after this one, whatever else is ready.
    continuation: Cell<Option<CallbackKey>>,
}

impl Macrotasks {
    pub(super) const fn new() -> Self {
        Self {
            queues: RefCell::new([const { VecDeque::new() }; 3]),
            continuation: Cell::new(None),
        }
    }

    pub(super) fn reset(&self) {
        self.queues.take();
        self.continuation.take();
    }

    pub(super) fn shrink_to_fit(&self) {
        (self.queues.borrow_mut().iter_mut()).for_each(VecDeque::shrink_to_fit);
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
        let queue = &mut queues[priority as usize];
        make_room(queue, |queued| self.is_live(*queued));
        queue.push_back(macrotask);
        drop(queues);
        self.announce(|| Event::MacrotaskQueued(priority, macrotask));
    }

    /// The macrotask that goes next.
    #[inline(always)]
    pub(super) fn peek_macrotask(&self) -> Option<(Priority, Macrotask)> {
        let mut queues = self.macrotasks.queues.borrow_mut();
        for priority in HIGHEST_FIRST {
            let queue = &mut queues[priority as usize];
            while let Some(&front) = queue.front() {
                if self.is_live(front) {
                    return Some((priority, front));
                }
                queue.pop_front();
            }
        }
        None
    }

    /// Whether one is queued at `priority` or above.
    pub(super) fn has_macrotask_at(&self, priority: Priority) -> bool {
        (self.peek_macrotask()).is_some_and(|(highest, _)| highest >= priority)
    }

    pub(crate) fn has_queued_macrotask(&self) -> bool {
        self.has_macrotask_at(Priority::Background)
    }

    /// Every queued macrotask, in the order in which they would run.
    pub(crate) fn queued_macrotasks(&self) -> Vec<(Priority, Macrotask)> {
        let queues = self.macrotasks.queues.borrow();
        let all = HIGHEST_FIRST.into_iter().flat_map(|priority| {
            (queues[priority as usize].iter()).map(move |&macrotask| (priority, macrotask))
        });
        all.filter(|&(_, queued)| self.is_live(queued)).collect()
    }

    pub(super) fn move_to_front(&self, priority: Priority, macrotask: Macrotask) {
        let queue = &mut self.macrotasks.queues.borrow_mut()[priority as usize];
        if let Some(place) = queue.iter().position(|&queued| queued == macrotask) {
            queue.remove(place);
            queue.push_front(macrotask);
        }
    }

    /// Runs the turn of the first queued macrotask, or returns `false` if there is none.
    #[inline(always)]
    pub(super) fn run_queued_macrotask(&self) -> bool {
        self.consult_chooser();
        let Some((priority, macrotask)) = self.peek_macrotask() else {
            return false;
        };
        if matches!(macrotask, Macrotask::Post) && self.run_wakes_before_post() {
            return true;
        }
        self.macrotasks.queues.borrow_mut()[priority as usize].pop_front();
        self.run_turn(
            macrotask,
            #[inline(always)]
            || self.run_macrotask(macrotask),
        );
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

    #[inline(always)]
    fn is_live(&self, macrotask: Macrotask) -> bool {
        use Macrotask::*;
        match macrotask {
            Timer(key) => timers::is_live(key),
            Source(key) => io::is_live(key),
            Callback(key) | Wake(key) | Frame(key) | Idle(key) => self.is_waiting(key),
            Post | Root(_) | Dispatch(_) | Render => true,
        }
    }

    /// Runs a macrotask that has left its queue, without its checkpoint.
    #[inline(always)]
    fn run_macrotask(&self, macrotask: Macrotask) {
        use Macrotask::*;
        match macrotask {
            Timer(key) => match timers::location(key) {
                Some(location) => self.call_macrotask(location, || timers::fire(key)),
                None => self.call(Origin::Foreign, || timers::fire(key)),
            },
            Source(key) => self.run_source(key),
            Callback(key) | Wake(key) | Frame(key) | Idle(key) => self.run_job(key),
            Post => self.run_post(),
            Render => self.run_render_callback(),
            Root(_) | Dispatch(_) => unreachable!("their callers run them"),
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
