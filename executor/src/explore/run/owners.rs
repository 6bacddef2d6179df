//! Which code is running, and which made each task and timer. Choices get their ids from that.

use std::panic::Location;

use microtick_common::{AsyncContext, mix};
use microtick_timers::driver::TimerKey;

use crate::observe::View;
use crate::report::Origin;
use crate::scheduler::{Macrotask, Microtask};

/// In a context, one life of a machine, from a start to a crash. The test's is 0.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::explore) struct Life(pub(in crate::explore) u32);

impl Life {
    pub(in crate::explore) fn current() -> Self {
        AsyncContext::current().get().copied().unwrap_or_default()
    }
}

/// A task or callback.
#[derive(Clone, Copy, Default)]
pub(in crate::explore) struct Actor {
    /// Where it was spawned or handed over.
    pub(in crate::explore) location: Option<&'static Location<'static>>,
    /// Tells it from most others, by what stays the same when lines are added to its file.
    column: u32,
}

impl Actor {
    fn of(origin: Option<Origin>) -> Self {
        let location = match origin {
            Some(Origin::Task(info)) => Some(info.location()),
            Some(Origin::Callback(location)) => Some(location),
            _ => None,
        };
        let column = location.map_or(0, Location::column);
        Self { location, column }
    }

    /// Tells the running code from most others, on any machine.
    pub(in crate::explore) fn id(self) -> u64 {
        mix(Life::current().0.into(), self.column.into())
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Task {
    actor: Actor,
    /// In order of spawning.
    pub(super) number: u64,
}

/// Each table is by the loop's own index, and keeps an entry until that is used again.
#[derive(Default)]
pub(in crate::explore) struct Owners {
    pub(super) current: Actor,
    tasks: Vec<Option<Task>>,
    /// With a number that is the same for timers of one duration from the same code and machine.
    pub(in crate::explore) timers: Vec<Option<(TimerKey, u64)>>,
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
    pub(super) fn task(&self, index: u32) -> Task {
        get(&self.tasks, index).unwrap_or_default()
    }

    pub(super) fn kind_of_timer(&self, key: TimerKey) -> Option<u64> {
        Some(get(&self.timers, key.index())?.1)
    }

    pub(super) fn add_task(&mut self, view: View<'_>, index: u32) {
        let mut actor = Actor::of(view.origin_of_microtask(Microtask::Task(index)));
        // A task that drives tokio for the test comes before the root, and has its location too.
        if self.spawned == 0 {
            actor.column = 0;
        }
        self.number_task(index, actor);
    }

    fn number_task(&mut self, index: u32, actor: Actor) {
        let number = self.spawned;
        self.spawned += 1;
        put(&mut self.tasks, index, Task { actor, number });
    }

    pub(super) fn add_timer(&mut self, key: TimerKey, duration: u64) {
        let line = self.current.location.map_or(0, Location::line);
        let kind = mix(self.current.id() ^ u64::from(line), duration);
        put(&mut self.timers, key.index(), (key, kind));
    }

    /// Returns the number of the task that it polls, if it does.
    #[inline]
    pub(super) fn start_microtask(&mut self, view: View<'_>, microtask: Microtask) -> Option<u64> {
        let Microtask::Task(index) = microtask else {
            self.current = Actor::of(view.origin_of_microtask(microtask));
            return None;
        };
        let Task { actor, number } = self.task(index);
        self.current = actor;
        Some(number)
    }

    #[inline]
    pub(super) fn start_macrotask(&mut self, view: View<'_>, macrotask: Macrotask) {
        // The commonest kind has no code of its own.
        if !matches!(macrotask, Macrotask::Source(_)) {
            self.start_code(view, macrotask);
        }
    }

    #[inline(never)]
    fn start_code(&mut self, view: View<'_>, macrotask: Macrotask) {
        self.current = Actor::of(view.origin_of_macrotask(macrotask));
        if let Macrotask::Root(index) = macrotask {
            // Its location is that of the search, and a replay is called from elsewhere.
            self.current.column = 0;
            self.number_task(index, self.current);
        }
    }
}
