//! The macrotask queues, and what each kind of macrotask does: rule 4.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::Location;

use microtick_timers::driver::{self as timers, TimerKey};

use crate::callback::{CallbackKey, make_room};
use crate::diagnostic::Origin;
use crate::priority::Priority;
use crate::probe::Event;
use crate::state::Loop;
use crate::sys::io::{self, SourceKey};
use crate::task::Word;

/// One event, which gets a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Macrotask {
    Timer(TimerKey),
    Source(SourceKey),
    /// A `set_immediate` or `post_task` callback, or a yield.
    Callback(CallbackKey),
    /// A wake of a `with_priority` future.
    Relay(Word),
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

pub(crate) struct Macrotasks {
    /// One for each priority, highest first. An entry that was cancelled stays, and is skipped.
    pub(crate) queues: RefCell<[VecDeque<Macrotask>; 3]>,
}

impl Macrotasks {
    pub(crate) const fn new() -> Self {
        Self {
            queues: RefCell::new([const { VecDeque::new() }; 3]),
        }
    }
}

impl Loop {
    /// Queues a macrotask that becomes ready now, behind the posts and timers that already are.
    #[inline(always)]
    pub(crate) fn queue_macrotask(&self, priority: Priority, macrotask: Macrotask) {
        self.queue_posts_and_due_timers();
        let mut queues = self.macrotasks.queues.borrow_mut();
        let queue = &mut queues[priority.rank()];
        make_room(queue, |queued| self.is_live(*queued));
        queue.push_back(macrotask);
        drop(queues);
        self.probe(|| Event::MacrotaskQueued(priority, macrotask));
        self.host.notice_work();
    }

    /// Queues a macrotask whose place in time the caller has seen to.
    pub(crate) fn append_macrotask(&self, macrotask: Macrotask) {
        let priority = Priority::UserVisible;
        self.macrotasks.queues.borrow_mut()[priority.rank()].push_back(macrotask);
        self.probe(|| Event::MacrotaskQueued(priority, macrotask));
    }

    /// The macrotask that goes next, and the rank of its queue.
    #[inline(always)]
    pub(crate) fn peek_macrotask(&self) -> Option<(usize, Macrotask)> {
        let mut queues = self.macrotasks.queues.borrow_mut();
        for (rank, queue) in queues.iter_mut().enumerate() {
            while let Some(&front) = queue.front() {
                if self.is_live(front) {
                    return Some((rank, front));
                }
                queue.pop_front();
            }
        }
        None
    }

    #[inline(always)]
    pub(crate) fn is_live(&self, macrotask: Macrotask) -> bool {
        match macrotask {
            Macrotask::Timer(key) => timers::is_live(key),
            Macrotask::Source(key) => io::is_live(key),
            Macrotask::Callback(key) | Macrotask::Frame(key) | Macrotask::Idle(key) => {
                self.callbacks.borrow().contains(key)
            }
            Macrotask::Relay(word) => self.relays.borrow().contains_key(&word),
            Macrotask::Post | Macrotask::Root(_) | Macrotask::Dispatch(_) | Macrotask::Render => {
                true
            }
        }
    }

    /// Runs a macrotask that has left its queue, without its checkpoint.
    #[inline(always)]
    pub(crate) fn run_macrotask(&self, macrotask: Macrotask) {
        match macrotask {
            Macrotask::Timer(key) => {
                let origin = timers::location(key).map_or(Origin::Foreign, Origin::Callback);
                self.call(origin, || timers::fire(key));
            }
            Macrotask::Source(key) => io::fire(key, |waker| self.wake_foreign(waker)),
            Macrotask::Callback(key) | Macrotask::Frame(key) | Macrotask::Idle(key) => {
                self.run_callback_at(key);
            }
            Macrotask::Relay(word) => self.run_relay(word),
            Macrotask::Post => self.run_post(),
            Macrotask::Render => self.run_render_callback(),
            Macrotask::Root(_) | Macrotask::Dispatch(_) => unreachable!("their callers run them"),
        }
    }

    /// Where the callback that a macrotask will call was handed over. One that only wakes has none.
    pub(crate) fn location_of(&self, macrotask: Macrotask) -> Option<&'static Location<'static>> {
        match macrotask {
            Macrotask::Timer(key) => timers::location(key),
            Macrotask::Callback(key) | Macrotask::Frame(key) | Macrotask::Idle(key) => {
                self.callbacks.borrow().location(key)
            }
            Macrotask::Post => self.remote.next_post_location(),
            Macrotask::Dispatch(location) => Some(location),
            Macrotask::Render => self.frames.render_location.get(),
            _ => None,
        }
    }
}
