//! The macrotask queues, and the callbacks and wakers that their entries name.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::task::Waker;

pub(crate) use microtick_common::Key as ActionKey;
use microtick_common::{DynMap, Slab};
use microtick_timers::driver::{self as timers, TimerKey};

use super::{key_of, waker_of};
use crate::platform::io::{self, SourceKey};
use crate::support::{Callback, Queue, out_of_line};
use crate::task::TaskKey;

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

impl Priority {
    pub(crate) const HIGHEST_FIRST: [Self; 3] =
        [Self::UserBlocking, Self::UserVisible, Self::Background];
}

/// One event, which gets a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Macrotask {
    Timer(TimerKey),
    Source(SourceKey),
    /// A `set_immediate` or `post_task` callback, or a yield.
    Callback(ActionKey),
    /// A wake that `with_priority` or a guest has made a macrotask of.
    Wake(ActionKey),
    /// The oldest post or job's end that has come from the inbox.
    Post,

    // These are never queued: each has its own rule for when it runs.
    /// The first poll of the task with this index, which `block_on` was given.
    Root(u32),
    /// A host's handler, and where it was dispatched.
    Dispatch(&'static Location<'static>),
    Frame(ActionKey),
    Render(&'static Location<'static>),
    Idle(ActionKey),
    /// A batch of a guest's own tasks, and how many it has. Observers see it, but it is not a turn.
    #[allow(dead_code, reason = "only a guest needs it")]
    Guest(u32),
}

/// What a macrotask does. It can be cancelled until then.
pub(crate) enum Action {
    Call(Callback),
    Wake(Waker),
}

impl Action {
    /// Cloning a task's waker would be a call, to copy a number.
    #[inline]
    pub(crate) fn waking(waker: &Waker) -> Self {
        Self::Wake(key_of(waker).map_or_else(|| waker.clone(), waker_of))
    }
}

type Deferred = dyn DynMap<TaskKey, (Priority, ActionKey)>;

pub(crate) struct Macrotasks {
    /// One for each priority. An entry that was cancelled stays, and is skipped.
    queues: RefCell<[Queue<Macrotask>; 3]>,
    actions: RefCell<Slab<Action>>,
    /// For each waker of `with_priority`, the action that its next wake queues.
    deferred: RefCell<Option<Box<Deferred>>>,
    /// The action that gets the turn after this one, whatever else is ready.
    pub(crate) continuation: Cell<Option<ActionKey>>,
}

impl Macrotasks {
    pub(super) const fn new() -> Self {
        Self {
            queues: RefCell::new([const { Queue::new() }; 3]),
            actions: RefCell::new(Slab::new()),
            deferred: RefCell::new(None),
            continuation: Cell::new(None),
        }
    }

    /// Keeps an action until a macrotask that names it runs.
    #[inline]
    pub(crate) fn insert(&self, action: Action) -> ActionKey {
        // The action stays in registers only if a panic of the borrow need not drop it.
        let (action, mut actions) = (ManuallyDrop::new(action), self.actions.borrow_mut());
        actions.insert(ManuallyDrop::into_inner(action))
    }

    #[inline]
    pub(super) fn remove(&self, key: ActionKey) -> Option<Action> {
        self.actions.borrow_mut().remove(key)
    }

    /// Whether an action has neither started nor been cancelled.
    #[inline]
    pub(crate) fn contains(&self, key: ActionKey) -> bool {
        // A shared borrow would take twice the instructions.
        self.actions.borrow_mut().contains(key)
    }

    /// Has an action wake `waker` instead.
    #[cold]
    pub(crate) fn replace_waker(&self, key: ActionKey, waker: Waker) {
        let mut action = Action::Wake(waker);
        if let Some(stored) = self.actions.borrow_mut().get_mut(key) {
            std::mem::swap(stored, &mut action);
        }
    }

    /// The actions that wait, to read. No user code may run meanwhile.
    pub(crate) fn actions(&self) -> Ref<'_, Slab<Action>> {
        self.actions.borrow()
    }

    pub(crate) fn defer(&self, key: TaskKey, priority: Priority, action: ActionKey) {
        let mut deferred = self.deferred.borrow_mut();
        let deferred = deferred.get_or_insert_with(|| Box::new(BTreeMap::new()));
        deferred.insert(key, (priority, action));
    }

    pub(crate) fn take_deferred(&self, key: TaskKey) -> Option<(Priority, ActionKey)> {
        self.deferred.borrow_mut().as_mut()?.remove(&key)
    }

    /// Whether any action waits for its turn, not counting those that wait for a wake first.
    pub(crate) fn has_actions(&self) -> bool {
        self.actions.borrow().len() > self.deferred.borrow().as_ref().map_or(0, |it| it.count())
    }

    /// Whether a macrotask that was queued has neither run nor been cancelled.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub(super) fn is_live(&self, macrotask: Macrotask) -> bool {
        match macrotask {
            Macrotask::Callback(key) | Macrotask::Wake(key) => self.contains(key),
            Macrotask::Timer(key) => timers::is_live(key),
            Macrotask::Source(key) => io::is_live(key),
            _ => true,
        }
    }

    #[inline(always)]
    pub(crate) fn push(&self, priority: Priority, macrotask: Macrotask) {
        let queue = &mut self.queues.borrow_mut()[priority as usize];
        queue.push_and_retain(macrotask, |&queued| self.is_live(queued));
    }

    /// Takes the oldest macrotask of the highest priority.
    #[inline(always)]
    pub(super) fn pop(&self) -> Option<Macrotask> {
        let pop = || {
            self.queues
                .borrow_mut()
                .iter_mut()
                .rev()
                .find_map(Queue::pop)
        };
        match pop()? {
            next if self.is_live(next) => Some(next),
            _ => out_of_line(|| self.next_priority()).and_then(|_| pop()),
        }
    }

    /// The oldest `N` entries of `priority`, cancelled or not, if it has so many.
    pub(super) fn peek<const N: usize>(&self, priority: Priority) -> Option<[Macrotask; N]> {
        let queue = &self.queues.borrow()[priority as usize];
        queue.as_slice().first_chunk().copied()
    }

    /// Undoes the [`Self::pop`] of a post.
    pub(super) fn put_post_back(&self) {
        self.queues.borrow_mut()[Priority::UserVisible as usize].push_front(Macrotask::Post);
    }

    pub(crate) fn move_to_front(&self, priority: Priority, macrotask: Macrotask) {
        self.queues.borrow_mut()[priority as usize].move_to_front(macrotask);
    }

    /// The highest priority that has a macrotask to run. Cancelled ones ahead of that are dropped.
    pub(crate) fn next_priority(&self) -> Option<Priority> {
        let queues = &mut *self.queues.borrow_mut();
        Priority::HIGHEST_FIRST.into_iter().find(|&priority| {
            let queue = &mut queues[priority as usize];
            while queue.first().is_some_and(|front| !self.is_live(front)) {
                queue.pop();
            }
            !queue.is_empty()
        })
    }

    pub(crate) fn has_queued(&self) -> bool {
        self.next_priority().is_some()
    }

    /// Shows `f` up to `limit` macrotasks of `priority`, the oldest first. It must not call the loop.
    #[inline(always)]
    pub(crate) fn for_each(
        &self,
        priority: Priority,
        mut limit: usize,
        mut f: impl FnMut(Macrotask),
    ) {
        let queue = &self.queues.borrow()[priority as usize];
        let mut all = queue.as_slice().iter();
        while limit > 0
            && let Some(&macrotask) = all.next()
        {
            if self.is_live(macrotask) {
                limit -= 1;
                f(macrotask);
            }
        }
    }

    pub(super) fn shrink_to_fit(&self) {
        self.actions.borrow_mut().shrink_to_fit();
        let mut queues = self.queues.borrow_mut();
        queues.iter_mut().for_each(Queue::shrink_to_fit);
    }

    pub(super) fn take_all(&self) -> impl Iterator<Item = Action> + use<> {
        self.queues.replace([const { Queue::new() }; 3]);
        self.deferred.take();
        self.continuation.take();
        self.actions.take().into_values()
    }
}
