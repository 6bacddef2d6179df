//! Whose code is running, and who made each task, timer and callback.

use std::collections::VecDeque;
use std::panic::Location;

use microtick_common::mix;
use microtick_timers::driver::TimerKey;

use crate::scheduler::{CallbackKey, CallbackQueue, Loop, Macrotask, Microtask, Origin};

/// One life of a machine, from a start to a crash. The test's is 0.
pub(in crate::explore) type Life = u32;

/// The code that is running.
#[derive(Clone, Copy, Default)]
pub(in crate::explore) struct Actor {
    pub(in crate::explore) life: Life,
    /// Where its task was spawned, or its callback handed over.
    pub(in crate::explore) location: Option<&'static Location<'static>>,
    /// Tells it from most others, by what stays the same when lines are added to its file.
    column: u32,
}

impl Actor {
    fn new(life: Life, location: Option<&'static Location<'static>>) -> Self {
        Self {
            life,
            location,
            column: location.map_or(0, Location::column),
        }
    }

    pub(in crate::explore) fn id(self) -> u64 {
        mix(self.life.into(), self.column.into())
    }
}

#[derive(Clone, Copy, Default)]
pub(in crate::explore) struct Task {
    pub(in crate::explore) actor: Actor,
    /// In order of spawning.
    pub(super) number: u64,
}

#[derive(Clone, Copy)]
pub(in crate::explore) struct Timer {
    #[cfg_attr(not(all(feature = "sim", not(loom))), expect(dead_code))]
    pub(in crate::explore) key: TimerKey,
    pub(in crate::explore) actor: Actor,
    pub(super) duration: u64,
}

impl Timer {
    pub(super) fn kind(self) -> u64 {
        let line = self.actor.location.map_or(0, Location::line);
        mix(self.actor.id() ^ u64::from(line), self.duration)
    }
}

/// Each table is by the loop's own index, and keeps an entry until that is used again.
#[derive(Default)]
pub(in crate::explore) struct Owners {
    pub(in crate::explore) current: Actor,
    pub(in crate::explore) tasks: Vec<Option<Task>>,
    pub(in crate::explore) timers: Vec<Option<Timer>>,
    pub(in crate::explore) callbacks: Vec<Option<(CallbackKey, Life)>>,
    /// In step with each [`CallbackQueue`].
    pub(in crate::explore) queues: [VecDeque<Life>; 3],
    is_spawning: bool,
    spawned: u64,
}

fn put<T>(table: &mut Vec<Option<T>>, index: u32, value: T) {
    if table.len() <= index as usize {
        table.resize_with(index as usize + 1, || None);
    }
    table[index as usize] = Some(value);
}

fn get<T: Copy>(table: &[Option<T>], index: u32) -> Option<T> {
    *table.get(index as usize)?
}

impl Owners {
    pub(in crate::explore) fn task(&self, index: u32) -> Task {
        get(&self.tasks, index).unwrap_or_default()
    }

    pub(super) fn timer(&self, key: TimerKey) -> Option<Timer> {
        get(&self.timers, key.index())
    }

    pub(super) fn note_spawning(&mut self) {
        self.is_spawning = true;
    }

    fn add_task(&mut self, state: &Loop, index: u32, is_root: bool) {
        let location = state.tasks().info(index).map(|info| info.location());
        let (life, number) = (self.current.life, self.spawned);
        self.spawned += 1;
        let mut actor = Actor::new(life, location);
        if is_root {
            // Its location is that of the search, and a replay is called from elsewhere.
            actor.column = 0;
        }
        put(&mut self.tasks, index, Task { actor, number });
    }

    pub(super) fn add_timer(&mut self, key: TimerKey, duration: u64) {
        let actor = self.current;
        let timer = Timer {
            key,
            actor,
            duration,
        };
        put(&mut self.timers, key.index(), timer);
    }

    #[inline]
    pub(super) fn add_microtask(&mut self, state: &Loop, microtask: Microtask) {
        match microtask {
            Microtask::Task(index) if self.is_spawning => {
                self.is_spawning = false;
                self.add_task(state, index, false);
            }
            Microtask::Task(_) => {}
            Microtask::Callback(_) => self.push(CallbackQueue::Microtasks),
            Microtask::NextTick(_) => self.push(CallbackQueue::NextTicks),
        }
    }

    #[inline]
    pub(super) fn add_macrotask(&mut self, macrotask: Macrotask) {
        match macrotask {
            Macrotask::Callback(key) | Macrotask::Frame(key) | Macrotask::Idle(key) => {
                self.add_callback(key);
            }
            Macrotask::Post => self.push(CallbackQueue::Posts),
            _ => {}
        }
    }

    /// One that was requested earlier is queued by nobody in particular.
    fn add_callback(&mut self, key: CallbackKey) {
        if get(&self.callbacks, key.index()).is_none_or(|(known, _)| known != key) {
            put(&mut self.callbacks, key.index(), (key, self.current.life));
        }
    }

    fn push(&mut self, queue: CallbackQueue) {
        self.queues[queue as usize].push_back(self.current.life);
    }

    fn pop(&mut self, queue: CallbackQueue) -> Life {
        self.queues[queue as usize].pop_front().unwrap_or_default()
    }

    #[inline]
    pub(super) fn start_microtask(&mut self, microtask: Microtask) {
        let (life, location) = match microtask {
            Microtask::Task(index) => return self.current = self.task(index).actor,
            Microtask::Callback(at) => (self.pop(CallbackQueue::Microtasks), Some(at)),
            Microtask::NextTick(at) => (self.pop(CallbackQueue::NextTicks), Some(at)),
        };
        self.current = Actor::new(life, location);
    }

    #[inline]
    pub(super) fn start_macrotask(&mut self, state: &Loop, macrotask: Macrotask) {
        let life = match macrotask {
            Macrotask::Source(_) | Macrotask::Wake(_) => return,
            Macrotask::Root(index) => {
                self.add_task(state, index, true);
                return self.current = self.task(index).actor;
            }
            Macrotask::Timer(key) => self.timer(key).map_or(0, |timer| timer.actor.life),
            Macrotask::Callback(key) | Macrotask::Frame(key) | Macrotask::Idle(key) => {
                get(&self.callbacks, key.index()).map_or(0, |(_, life)| life)
            }
            Macrotask::Post => self.pop(CallbackQueue::Posts),
            Macrotask::Dispatch(_) | Macrotask::Render => 0,
        };
        let location = match state.origin_of_macrotask(macrotask) {
            Some(Origin::Callback(location)) => Some(location),
            _ => None,
        };
        self.current = Actor::new(life, location);
    }
}
